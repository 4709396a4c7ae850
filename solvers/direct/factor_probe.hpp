#pragma once

#include <limits>
#include <numbers>

#include <krylith/algebra.hpp>

#include "solvers/direct/factorizer.hpp"

namespace krylith::detail {

/// Threshold pivoting allows as much.
inline constexpr double harmless_growth = 100;

/// A library may report success whatever it found, so its factors of an equilibrated A are tried on
/// a system with a known x.
template <Scalar T>
class FactorProbe {
    static constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();
    static constexpr int most_refinements = 16;

public:
    FactorProbe(const Operator<T>& A, Factorizer<T>& factors) {
        MultiVector<T> vectors(A.range(), 3);
        const View<T> wanted = vectors.column(0), b = vectors.column(1), x = vectors.column(2);
        Algebra<T>::fill_randomly(wanted);
        // Those numbers have few bits, which cancellation could restore exactly.
        scale(static_cast<Real<T>>(std::numbers::pi / 3), wanted);
        A.apply(wanted, b);
        const auto sizes = norm(vectors.columns(0, 2));
        const double rounding = epsilon * (sizes[0] + sizes[1]);
        is_stable = refine(A, factors, b, x, 32 * rounding, refinements) <= 1000 * rounding;
        // One system may miss the damage that growth does to a few rows.
        if (factors.growth() > harmless_growth) refinements = std::max(refinements, 1);
        axpby(-1, wanted, 1, x);
        // The part of a random x along a null vector is lost, and is seldom much less than 1.
        if (norm(x)[0] < 10 * std::sqrt(epsilon)) is_singular_ = false;
    }

    /// One step of inverse iteration gives the hardest b, whose true residual tells.
    bool is_singular(const Operator<T>& A, Factorizer<T>& factors) {
        if (is_singular_) return *is_singular_;
        MultiVector<T> b(A.range()), x(A.range());
        Algebra<T>::fill_randomly(x);
        factors.solve(x, b, false);
        scale(1 / norm(b)[0], b);
        int steps = 0;
        const double residual = refine(A, factors, b, x, 0.01, steps);
        return is_singular_.emplace(!(residual < 0.1 && epsilon * norm(x)[0] < 1));
    }

    /// Whether refinement reaches a backward error near rounding, and in how many steps.
    bool is_stable = false;
    int refinements = 0;

private:
    /// Refines for as long as each step halves the residual, and returns the least.
    static double refine(const Operator<T>& A, Factorizer<T>& factors, const View<const T>& b,
                         const View<T>& x, double goal, int& steps) {
        MultiVector<T> r = clone(b), step(A.range());
        fill(x, 0);
        double least = HUGE_VAL;
        for (int k = 0; k <= most_refinements && least > goal; ++k) {
            factors.solve(r, step, false);
            axpby(1, step, 1, x);
            copy(b, r);
            A.apply(-1, x, 1, r);
            const double residual = norm(r)[0];
            if (!(residual < least / 2)) break;
            least = residual;
            steps = k;
        }
        return least;
    }

    std::optional<bool> is_singular_;
};

}  // namespace krylith::detail
