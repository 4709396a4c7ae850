#include <krylith/direct.hpp>

#include <krylith/formats.hpp>

#include "blas/factor.hpp"
#include "device/build.hpp"
#include "formats/dense/products.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/precond/entries.hpp"
#include "vectors/blend.hpp"

namespace krylith {
namespace detail {
namespace {

template <Scalar T>
class DenseInverse final : public OperatorImpl<T> {
public:
    /// Cholesky of that triangle, or without one LU.
    DenseInverse(const char* name, const Matrix<T>& A, std::optional<Uplo> uplo)
        : OperatorImpl<T>(A.device(), A.rows(), A.cols()),
          name_(name),
          A_(require_square(name, A)),
          uplo_(uplo),
          work_(A.range(), 2) {
        DenseInverse::refresh();
    }

    void refresh() override {
        const DenseMatrix<T> factors(A_);
        if (uplo_) {
            Lapack<T>::potrf(name_, *uplo_, factors.writable_view());
        } else {
            order_ =
                RowList(A_.device(),
                        row_order(Lapack<T>::getrf(name_, factors.writable_view()), A_.rows()));
        }
        factors_ = factors;
        ++factorizations_;
    }
    void prepare(Op /*op*/, Index columns) override {
        work_.reserve(columns);
        if constexpr (built_with_cuda) {
            if (A_.device().is_cuda()) start_cublas(A_.device());
        }
    }
    void apply(const Product<T>& product) override {
        const View<T> work = work_.get(product.x.cols()), ordered = work_.get(product.x.cols(), 1);
        const bool orders_first = order_ && product.op == Op::none,
                   orders_last = order_ && !orders_first;
        // The transpose of a Hermitian matrix is its conjugate.
        const bool conjugates = uplo_ && is_complex<T> && product.op == Op::transpose;
        orders_first ? gather(product.x, *order_, work) : copy(product.x, work);
        if (conjugates) Blending<T>::conjugate(work);
        Factor<T>::solve(uplo_ ? cholesky_solves(*uplo_) : lu_solves(product.op), *factors_, work);
        if (conjugates) Blending<T>::conjugate(work);
        if (orders_last) scatter(work, *order_, ordered);
        Blending<T>::blend(product.alpha, orders_last ? ordered : work, product.beta, product.y);
    }
    bool replayable() const override { return true; }
    Index revision() const override { return factorizations_; }
    std::string describe() const override { return uplo_ ? "cholesky" : "lu"; }
    std::size_t stored_bytes() const override { return factors_->stored_bytes(); }

private:
    const char* name_;
    Matrix<T> A_;
    std::optional<Uplo> uplo_;
    std::optional<DenseMatrix<T>> factors_;
    std::optional<RowList> order_;
    Scratch<T> work_;
    Index factorizations_ = 0;
};

}  // namespace
}  // namespace detail

template <Scalar T>
Lu<T>::Lu(const Matrix<T>& A)
    : Operator<T>(std::make_shared<detail::DenseInverse<T>>("Lu", A, std::nullopt)) {
    detail::note_coverage<T>(*this, A, detail::Coverage::all_modes);
    detail::Handles::follow(*this, A);
}

template <Scalar T>
Cholesky<T>::Cholesky(const Matrix<T>& A, Uplo uplo)
    : Operator<T>(std::make_shared<detail::DenseInverse<T>>("Cholesky", A, uplo)) {
    detail::note_coverage<T>(*this, A, detail::Coverage::all_modes);
    detail::Handles::follow(*this, A);
}

KRYLITH_INSTANTIATE_CLASS(Lu);
KRYLITH_INSTANTIATE_CLASS(Cholesky);

}  // namespace krylith
