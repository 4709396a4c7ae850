#pragma once

#include <krylith/kernels/elements.hpp>

namespace krylith::detail {

/// y = alpha d (b - A x) + gamma x + beta y, with d a diagonal: a residual, a Jacobi sweep or a
/// Chebyshev step, which a format may do in the pass of its product. A term whose factor is zero is
/// not read.
template <Scalar T>
struct Relaxation {
    kernels::Elements<const T> b{}, x{};
    /// The diagonal d; null stands for the identity.
    const kernels::Number<T>* d = nullptr;
    Real<T> alpha = 1, gamma = 0, beta = 0;

    KRYLITH_FUNCTION bool wanted() const { return b.data != nullptr; }
    /// Takes element (i, j) of A x.
    KRYLITH_FUNCTION void store(Index i, Index j, kernels::Number<T> product,
                                kernels::Number<T>& y) const {
        using N = kernels::Number<T>;
        const N rhs = b(i, j), scale = d != nullptr ? d[i] : N(1);
        const N current = gamma != 0 ? x(i, j) : N(0), earlier = beta != 0 ? y : N(0);
        y = of(rhs - product, scale, current, earlier);
    }
    KRYLITH_FUNCTION kernels::Number<T> of(kernels::Number<T> residual, kernels::Number<T> scale,
                                           kernels::Number<T> current,
                                           kernels::Number<T> earlier) const {
        return scale * residual * alpha + current * gamma + earlier * beta;
    }
};

}  // namespace krylith::detail
