#pragma once

#include <krylith/kernels/elements.hpp>

#include "device/primitives.hpp"
#include "device/warp.hpp"
#include "vectors/row_profile.hpp"

// b - A x with about twice a double's digits, for the verdict on a solve. A plain product is no
// judge of itself: along a long row, rounding errors of one sign add up.
namespace krylith::detail {

/// A sum that keeps what each step rounds away, and a bound on what is lost even so (Ogita, Rump
/// and Oishi, "Accurate sum and dot product", 2005).
struct CompensatedSum {
    double high, low, low_sizes;

    KRYLITH_FUNCTION void add(double term) {
        const double sum = high + term, taken = sum - high;
        add_small((high - (sum - taken)) + (term - taken));
        high = sum;
    }
    /// The factors hold values of the type R.
    template <class R>
    KRYLITH_FUNCTION void add_product(double a, double x) {
        if constexpr (sizeof(R) == sizeof(float)) {
            add(a * x);
        } else {
            // A compiler could fuse a plain product into the sums, and so spoil them.
            const double rounded = std::fma(a, x, 0.0);
            add(rounded);
            add_small(std::fma(a, x, -rounded));
        }
    }
    KRYLITH_FUNCTION void operator+=(const CompensatedSum& other) {
        add(other.high);
        add_small(other.low);
        low_sizes += other.low_sizes;
    }
    KRYLITH_FUNCTION void add_multiple(double factor, const CompensatedSum& other) {
        add_product<double>(factor, other.high);
        add_product<double>(factor, other.low);
        low_sizes += std::fabs(factor) * other.low_sizes;
    }
    /// Moved away from zero by all that may be lost, and zero only if the sum is.
    template <class R>
    KRYLITH_FUNCTION R overestimate() const {
        const double sum = high + low, bound = sum + std::copysign(low_sizes * DBL_EPSILON, sum);
        const R rounded = static_cast<R>(bound);
        return rounded == 0 && bound != 0 ? static_cast<R>(FLT_TRUE_MIN) : rounded;
    }

private:
    KRYLITH_FUNCTION void add_small(double term) {
        low += term;
        low_sizes += std::fabs(low);
    }
};

/// Minus the products of some entries of a row with x.
template <Scalar T>
struct RowSum {
    /// The real part, and the imaginary one if there is one.
    CompensatedSum parts[is_complex<T> ? 2 : 1];
    RowEntries<T> entries;

    KRYLITH_FUNCTION void subtract(kernels::Number<T> entry, kernels::Wide<T> x, bool is_diagonal) {
        using kernels::imag, kernels::real;
        entries.add(entry, x, is_diagonal);
        parts[0].template add_product<Real<T>>(-real(entry), real(x));
        if constexpr (is_complex<T>) {
            parts[0].template add_product<Real<T>>(imag(entry), imag(x));
            parts[1].template add_product<Real<T>>(-real(entry), imag(x));
            parts[1].template add_product<Real<T>>(-imag(entry), real(x));
        }
    }
    KRYLITH_FUNCTION RowSum times(kernels::Wide<T> factor) const {
        using kernels::imag, kernels::real;
        RowSum product{{}, entries.times(factor)};
        product.parts[0].add_multiple(real(factor), parts[0]);
        if constexpr (is_complex<T>) {
            product.parts[0].add_multiple(-imag(factor), parts[1]);
            product.parts[1].add_multiple(real(factor), parts[1]);
            product.parts[1].add_multiple(imag(factor), parts[0]);
        }
        return product;
    }
    KRYLITH_FUNCTION void operator+=(const RowSum& other) {
        parts[0] += other.parts[0];
        if constexpr (is_complex<T>) parts[1] += other.parts[1];
        entries += other.entries;
    }
    /// Adds the element of b, and gives the residual, which is never too low.
    template <class R>
    KRYLITH_FUNCTION auto residual(kernels::Wide<T> b) {
        parts[0].add(kernels::real(b));
        if constexpr (is_complex<T>) {
            parts[1].add(kernels::imag(b));
            return kernels::Complex<R>(parts[0].template overestimate<R>(),
                                       parts[1].template overestimate<R>());
        } else {
            return parts[0].template overestimate<R>();
        }
    }
};

/// A request for r = boost (b - factor op(A) x), as a pass holds it.
template <Scalar T>
struct Residual {
    kernels::Elements<const T> b{}, x{};
    kernels::Elements<T> r{};
    Index rows, columns;
    /// On the device, for each column: a power of two that keeps tiny terms from underflowing, or 0
    /// to leave the column out.
    const double* boosts;
    /// Rows x columns, or null.
    RowProfile* profiles = nullptr;
    /// Whether row i and column i belong together.
    bool has_diagonal = false;

    Op op = Op::none;
    kernels::Wide<T> factor = 1;
    /// In a sum of operators, each adds to the row sums of the `earlier` ones, and all but the last
    /// leave theirs for the `later` ones, in place of writing r. Both are rows x columns.
    const RowSum<T>* earlier = nullptr;
    RowSum<T>* later = nullptr;
    /// Over MPI, the ascending rows that reach other ranks' columns have a sum from those too.
    const Index* off_process_rows = nullptr;
    Index off_process_count = 0;
    const RowSum<T>* off_process_sums = nullptr;

    KRYLITH_FUNCTION bool wants(Index j) const { return boosts[j] != 0; }
    KRYLITH_FUNCTION void subtract(RowSum<T>& sum, kernels::Number<T> entry, Index i, Index column,
                                   Index j) const {
        sum.subtract(kernels::conj_if(op == Op::adjoint, entry),
                     kernels::widen(x(column, j)) * boosts[j], has_diagonal && i == column);
    }
    /// Takes the sum over all the entries of row i.
    KRYLITH_FUNCTION void finish(Index i, Index j, RowSum<T> sum) const {
        const Index k = IndexPointer{const_cast<Index*>(off_process_rows), true}.lower_bound(
            0, off_process_count, i);
        if (k < off_process_count && off_process_rows[k] == i)
            sum += off_process_sums[k + j * off_process_count];
        if (!(factor == kernels::Wide<T>(1))) sum = sum.times(factor);
        if (earlier != nullptr) sum += earlier[i + j * rows];
        if (later != nullptr) {
            later[i + j * rows] = sum;
            return;
        }
        if (profiles != nullptr) profiles[i + j * rows] = sum.entries.profile(boosts[j]);
        r(i, j) = sum.template residual<Real<T>>(kernels::widen(b(i, j)) * boosts[j]);
    }
};

/// An operator that may have entries, from which it can compute a `Residual`.
template <Scalar T>
class AccurateResiduals {
public:
    /// Null unless A has such a residual for this op.
    static AccurateResiduals* of(const Operator<T>& A, Op op) {
        auto* own = dynamic_cast<AccurateResiduals*>(&A.impl());
        return own != nullptr && own->has_residual(op) ? own : nullptr;
    }

    virtual ~AccurateResiduals() = default;
    virtual bool has_residual(Op op) const { return op == Op::none; }
    /// Allocates what is needed beyond prepared products.
    virtual void prepare_residual(Op /*op*/, Index /*columns*/) {}
    /// Replayable where products are.
    virtual void accurate_residual(const Residual<T>& residual) = 0;
};

/// The total of what `add(sum, k)` adds for 0 <= k < count, by a whole warp, in its leader.
template <class Sum, class Add>
KRYLITH_FUNCTION Sum sum_by_warp(Index count, Add add) {
    Sum sum{};
    spread_over_lanes(count, [&](Index k) { add(sum, k); });
#ifdef __CUDA_ARCH__
    sum = warp_sum(sum);
#endif
    return sum;
}

}  // namespace krylith::detail
