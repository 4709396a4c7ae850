#pragma once

#include <krylith/operator.hpp>

namespace krylith::detail {

template <Scalar T>
struct Residual;

/// Whether the product is just y = op(A) x.
template <Scalar T>
bool overwrites(const Product<T>& product) {
    return !product.alpha.device_scalar() && !product.beta.device_scalar() &&
           product.alpha.value() == T(1) && product.beta.value() == T(0);
}

/// Unchecked passes that take the coefficients of a product, device scalars included.
template <Scalar T>
class Blending {
public:
    /// y = alpha x + beta y
    static void blend(const Coefficient<T>& alpha, const View<const T>& x,
                      const Coefficient<T>& beta, const View<T>& y);
    /// y = beta y
    static void scale_output(const Coefficient<T>& beta, const View<T>& y);
    static void conjugate(const View<T>& y);
    static void residual_of_identity(const Device& device, const Residual<T>& residual);
};

}  // namespace krylith::detail
