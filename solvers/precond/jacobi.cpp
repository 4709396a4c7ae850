#include <krylith/preconditioners.hpp>

#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

#include "device/build.hpp"
#include "solvers/precond/entries.hpp"

namespace krylith {
namespace detail {

using namespace kernels;

namespace {

template <class T>
struct ScaleRows {
    Blend<T> blend;
    bool conjugate;
    Elements<const T> factors, x;
    Elements<T> y;

    KRYLITH_FUNCTION bool begin(Index /*j*/) { return blend.load(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        blend.store(conj_if(conjugate, factors(i)) * x(i, j), y(i, j));
    }
};

template <Scalar T>
class Jacobi final : public OperatorImpl<T> {
public:
    Jacobi(MultiVector<T> diagonal, std::optional<Matrix<T>> A)
        : OperatorImpl<T>(diagonal.device(), diagonal.rows(), diagonal.rows()),
          A_(std::move(A)),
          inverse_(Entries<T>::invert_diagonal("jacobi", std::move(diagonal), false)) {}

    void apply(const Product<T>& product) override {
        for_each(this->range(), product.x.cols(),
                 ScaleRows<T>{Blend<T>(product), product.op == Op::adjoint, inverse_, product.x,
                              product.y});
    }
    std::optional<View<const T>> as_diagonal() const override { return inverse_.view(); }
    bool replayable() const override { return true; }
    std::size_t stored_bytes() const override {
        return static_cast<std::size_t>(inverse_.rows()) * sizeof(T);
    }
    void refresh() override {
        if (A_) copy(Entries<T>::invert_diagonal("jacobi", A_->diagonal(), false), inverse_);
    }

private:
    std::optional<Matrix<T>> A_;
    MultiVector<T> inverse_;
};

}  // namespace
}  // namespace detail

template <Scalar T>
Operator<T> jacobi(const Matrix<T>& A) {
    return Operator<T>(
        std::make_shared<detail::Jacobi<T>>(detail::require_square("jacobi", A).diagonal(), A));
}

template <Scalar T>
Operator<T> jacobi(MultiVector<T> diagonal) {
    return Operator<T>(std::make_shared<detail::Jacobi<T>>(std::move(diagonal), std::nullopt));
}

#define KRYLITH_INSTANTIATE(T)                     \
    template Operator<T> jacobi(const Matrix<T>&); \
    template Operator<T> jacobi(MultiVector<T>);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
