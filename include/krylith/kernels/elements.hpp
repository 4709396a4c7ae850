#pragma once

#include <krylith/kernels/number.hpp>
#include <krylith/operator.hpp>

namespace krylith::kernels {

/// A view as a pass holds it: `x(i, j)` is element i of column j, as a `Number`.
template <class Element>
struct Elements {
    using Value =
        std::conditional_t<std::is_const_v<Element>, const Number<std::remove_const_t<Element>>,
                           Number<std::remove_const_t<Element>>>;
    Value* data = nullptr;
    Index row_stride = 0, col_stride = 0;

    Elements() = default;
    template <class Viewed>
    Elements(const View<Viewed>& view)
        : data(numbers(view.data())),
          row_stride(view.row_stride()),
          col_stride(view.col_stride()) {}
    Elements(MultiVector<std::remove_const_t<Element>>& vectors) : Elements(vectors.view()) {}
    template <Scalar T>
    Elements(const MultiVector<T>& vectors) : Elements(vectors.view()) {}

    KRYLITH_FUNCTION Value& operator()(Index i, Index j = 0) const {
        return data[i * row_stride + j * col_stride];
    }
};

/// The alpha and beta of a `Product`, as a pass holds them.
template <Scalar T>
class Blend {
public:
    explicit Blend(const Product<T>& product) : Blend(product.alpha, product.beta) {}
    Blend(const Coefficient<T>& alpha, const Coefficient<T>& beta)
        : alpha_(number(alpha.value())),
          beta_(number(beta.value())),
          alpha_source_(source_of(alpha)),
          beta_source_(source_of(beta)) {}

    /// Reads those that are device scalars: call it in the pass's `begin`.
    KRYLITH_FUNCTION bool load() {
        if (alpha_source_ != nullptr) alpha_ = *alpha_source_;
        if (beta_source_ != nullptr) beta_ = *beta_source_;
        return true;
    }
    /// Whether beta is known to be zero before `load`.
    bool ignores_y() const { return beta_source_ == nullptr && beta_ == Number<T>(0); }
    KRYLITH_FUNCTION Number<T> alpha() const { return alpha_; }
    KRYLITH_FUNCTION Number<T> beta() const { return beta_; }
    /// alpha sum. A factor of one is left out: it would turn a complex Inf into NaN.
    KRYLITH_FUNCTION Number<T> scaled(Number<T> sum) const {
        return is_complex<T> && alpha_ == Number<T>(1) ? sum : alpha_ * sum;
    }
    /// y = alpha sum + beta y
    KRYLITH_FUNCTION void store(Number<T> sum, Number<T>& y) const {
        sum = scaled(sum);
        y = beta_ == Number<T>(0) ? sum : sum + beta_ * y;
    }

private:
    static const Number<T>* source_of(const Coefficient<T>& coefficient) {
        const auto& scalar = coefficient.device_scalar();
        return scalar ? numbers(scalar->data()) : nullptr;
    }

    Number<T> alpha_, beta_;
    const Number<T>*alpha_source_, *beta_source_;
};

}  // namespace krylith::kernels
