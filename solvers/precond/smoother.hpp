#pragma once

#include <krylith/composite.hpp>

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// Relaxations with one operator: in the pass of its product where its format can, else after it.
template <Scalar T>
class Relaxer {
public:
    explicit Relaxer(Operator<T> A);

    const Operator<T>& matrix() const { return A_; }
    void prepare(Index columns);
    /// `relaxation` without its b and x, which are given here.
    void operator()(Relaxation<T> relaxation, const View<const T>& b, const View<const T>& x,
                    const View<T>& y);
    /// The same from x = 0, which needs no product. It must have a diagonal.
    static void from_zero(Relaxation<T> relaxation, const View<const T>& b, const View<T>& y);

private:
    Operator<T> A_;
    /// Empty where the format cannot.
    std::optional<SystemMatrix<T>> fused_;
    Scratch<T> product_;
};

/// Chebyshev iteration on D^-1 A (Saad, "Iterative methods for sparse linear systems", 2003,
/// algorithm 12.1), in its three-term form: each step is one relaxation.
template <Scalar T>
class ChebyshevSteps {
public:
    /// `scaling` is D^-1 over the largest eigenvalue of D^-1 A.
    ChebyshevSteps(const Operator<T>& A, MultiVector<T> scaling, double ratio)
        : relax(A), scaling(std::move(scaling)), ratio(ratio) {}

    /// The same iteration on the adjoint of A, whose result is the adjoint of this one's.
    ChebyshevSteps& adjoint();
    /// Takes new values, for the adjoint too.
    void update(const View<const T>& new_scaling, double new_ratio);
    std::size_t bytes() const {
        return (adjoint_ ? 2 : 1) * static_cast<std::size_t>(scaling.rows()) * sizeof(T);
    }

    /// Each step goes from one of the two vectors to the other, so the result is in `first` after
    /// an even count. The guess is in `first`, or zero; the first step from zero needs no product.
    void run(const View<const T>& b, View<T> first, View<T> second, int steps, bool from_zero);

    /// Of `inverse_diagonal` times a Hermitian A, by Lanczos steps: a little too low. They stop
    /// halfway if it is `enough` by then.
    static double largest_eigenvalue(const Operator<T>& A, const View<const T>& inverse_diagonal,
                                     int steps, std::optional<double> enough = {});

    Relaxer<T> relax;
    MultiVector<T> scaling;
    /// The largest eigenvalue over the least one that is damped.
    double ratio;

private:
    /// Made when it is first asked for.
    std::unique_ptr<ChebyshevSteps> adjoint_;
};

}  // namespace krylith::detail
