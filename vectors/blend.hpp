#pragma once

#include <krylith/operator.hpp>

namespace krylith::detail {

/// Unchecked passes that take the coefficients of a product, device scalars included.
template <Scalar T>
class Blending {
public:
    /// y = alpha x + beta y
    static void blend(const Coefficient<T>& alpha, const View<const T>& x,
                      const Coefficient<T>& beta, const View<T>& y);
    /// y = beta y
    static void scale_output(const Coefficient<T>& beta, const View<T>& y);
};

}  // namespace krylith::detail
