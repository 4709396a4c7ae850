
#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

#include "formats/offered.hpp"
#include "solvers/precond/builders.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/transform/transformed.hpp"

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
    Jacobi(const char* name, MultiVector<T> diagonal, DiagonalSource<T> source)
        : OperatorImpl<T>(diagonal.space(), diagonal.space()),
          name_(name),
          source_(std::move(source)),
          inverse_(invert(std::move(diagonal))) {}

    void apply(const Product<T>& product) override {
        for_each(this->range(), product.x.cols(),
                 ScaleRows<T>{Blend<T>(product), product.op == Op::adjoint, inverse_, product.x,
                              product.y});
    }
    std::optional<View<const T>> as_diagonal() const override { return inverse_.view(); }
    bool replayable() const override { return true; }
    std::string describe() const override { return name_; }
    std::size_t stored_bytes() const override {
        return static_cast<std::size_t>(inverse_.rows()) * sizeof(T);
    }
    void refresh() override {
        if (source_) copy(invert(source_()), inverse_);
    }

private:
    MultiVector<T> invert(MultiVector<T> diagonal) const {
        together(this->range(), [&] {
            diagonal = Entries<T>::invert_diagonal(name_, std::move(diagonal), false);
        });
        return diagonal;
    }

    const char* name_;
    DiagonalSource<T> source_;
    MultiVector<T> inverse_;
};

}  // namespace

template <Scalar T>
Operator<T> inverse_of_diagonal(const char* name, const SystemMatrix<T>& A,
                                const DiagonalSource<T>& source) {
    return transformed<T>(
        A, {}, {}, [=](const SystemMatrix<T>& /*same*/, const Inputs& /*inputs*/) {
            return Operator<T>(std::make_shared<Jacobi<T>>(name, source(), source));
        });
}

template <Scalar T>
Operator<T> make_jacobi(const Operator<T>& A) {
    if (const auto* offered = Offered<T>::with_diagonal(A)) {
        const DiagonalSource<T> source = [A, offered] { return offered->diagonal(); };
        return Operator<T>(std::make_shared<Jacobi<T>>("jacobi", source(), source));
    }
    // It reads only the diagonal, and so needs no regularized copy of the rest.
    const SystemMatrix<T> matrix = SystemMatrix<T>::of(require_square("jacobi", A)).value();
    return inverse_of_diagonal<T>(
        "jacobi", matrix, [matrix] { return Regularization<T>::of(matrix, true, false).diagonal; });
}

}  // namespace detail

template <class T>
Operator<T> jacobi(const Matrix<T>& A) {
    return detail::make_jacobi<T>(A);
}

template <class T>
Operator<T> jacobi(MultiVector<T> diagonal) {
    return Operator<T>(std::make_shared<detail::Jacobi<T>>("jacobi", std::move(diagonal), nullptr));
}

#define KRYLITH_INSTANTIATE(T)                                                                    \
    template Operator<T> detail::make_jacobi(const Operator<T>&);                                 \
    template Operator<T> detail::inverse_of_diagonal(const char*, const detail::SystemMatrix<T>&, \
                                                     const detail::DiagonalSource<T>&);           \
    template Operator<T> jacobi(const Matrix<T>&);                                                \
    template Operator<T> jacobi(MultiVector<T>);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
