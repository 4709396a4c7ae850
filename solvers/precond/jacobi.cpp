#include <krylith/preconditioners.hpp>

#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

#include "device/build.hpp"
#include "device/total.hpp"

namespace krylith {
namespace detail {

using namespace kernels;

namespace {

template <class T>
struct Invert {
    Elements<T> diagonal;

    KRYLITH_FUNCTION FirstFound operator()(Index i) const {
        const Number<T> entry = diagonal(i), inverse = Number<T>(1) / entry;
        const bool usable = is_finite(entry) && is_finite(inverse);
        if (usable) diagonal(i) = inverse;
        return FirstFound::at(i, !usable);
    }
};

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
    explicit Jacobi(const Matrix<T>& A)
        : OperatorImpl<T>(A.device(), A.rows(), A.cols()), A_(A), inverse_(inverse_diagonal()) {}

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
    void refresh() override { copy(inverse_diagonal(), inverse_); }

private:
    MultiVector<T> inverse_diagonal() const {
        if (A_.rows() != A_.cols())
            refuse("jacobi: the matrix is ", A_.rows(), " x ", A_.cols(),
                   "; expected a square one");
        MultiVector<T> diagonal = A_.diagonal();
        const FirstFound bad = total(A_.device(), A_.rows(), Invert<T>{diagonal});
        if (bad.found()) {
            T entry{};
            download(diagonal.view().block(bad.position(), 0, 1, 1), &entry, 1);
            refuse("jacobi: the diagonal entry of row ", bad.position(), " (counted from 0) is ",
                   entry == T{} ? "zero or missing" : text(entry),
                   ", and has no finite inverse; try GMRES without a preconditioner");
        }
        return diagonal;
    }

    Matrix<T> A_;
    MultiVector<T> inverse_;
};

}  // namespace
}  // namespace detail

template <Scalar T>
Operator<T> jacobi(const Matrix<T>& A) {
    return Operator<T>(std::make_shared<detail::Jacobi<T>>(A));
}

#define KRYLITH_INSTANTIATE(T) template Operator<T> jacobi(const Matrix<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
