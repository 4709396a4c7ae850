#include <krylith/direct.hpp>

#include <krylith/algebra.hpp>
#include <krylith/formats.hpp>
#include <krylith/solver.hpp>

#include "blas/factor.hpp"
#include "device/backend.hpp"
#include "formats/dense/products.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/direct/factorizer.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/transform/transformed.hpp"
#include "vectors/blend.hpp"

namespace krylith {
namespace detail {
namespace {

template <Scalar T>
class DenseInverse final : public OperatorImpl<T>, public Factored {
public:
    /// Cholesky of that triangle, or without one LU.
    DenseInverse(const SystemMatrix<T>& A, const char* name, std::optional<Uplo> uplo)
        : OperatorImpl<T>(A.device(), A.rows(), A.cols()),
          name_(name),
          A_(require_square(name, A.block())),
          uplo_(uplo),
          work_(A.range(), 2) {
        DenseInverse::refresh();
    }

    void refresh() override {
        const bool is_whole = !uplo_ || require_triangle(name_, A_, uplo_ == Uplo::lower);
        const DenseMatrix<T> factors(A_);
        if (uplo_) {
            Lapack<T>::potrf(name_, *uplo_, factors.writable_view());
        } else {
            const Pivots swaps = Lapack<T>::getrf(name_, factors.writable_view());
            order_ = RowList(A_.device(), row_order(swaps, A_.rows()));
            sign_of_swaps_ = 1;
            for (Index k = 0; k < A_.rows(); ++k) sign_of_swaps_ *= swaps[k] == k ? 1 : -1;
        }
        factors_ = factors;
        ++factorizations_;
        is_singular_ = false;
        is_singular_ = is_whole && leaves_no_digit();
    }
    void prepare(Op /*op*/, Index columns) override {
        work_.reserve(columns);
        if constexpr (built_with_cuda) {
            if (A_.device().is_cuda()) start_cublas(A_.device());
        }
    }
    void apply(const Product<T>& product) override {
        if (is_singular_ && !ProductScope::is_inside_solve())
            refuse_for(Error::Cause::singular, name_,
                       ": the matrix is singular in this precision; if b lies in its range, put a "
                       "solver around these factors");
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

    PivotSummary pivots() override {
        std::vector<T> diagonal(A_.rows());
        krylith::download(factors_.value().diagonal(), diagonal.data(), A_.rows());
        const PivotSummary own = summary_of_pivots<T>(diagonal);
        return {(uplo_ ? 2 : 1) * own.log_size.value(), sign_of_swaps_ * own.sign.value(), 0,
                uplo_.has_value(), is_singular_};
    }

private:
    /// A pivot that is only rounding is not zero, but a step of refinement then remakes all of x.
    bool leaves_no_digit() {
        if (A_.rows() == 0) return false;
        // One step may be short by chance.
        constexpr Index tries = 6;
        MultiVector<T> r(A_.range(), tries), x(A_.range(), tries), step(A_.range(), tries);
        Algebra<T>::fill_randomly(r);
        DenseInverse::prepare(Op::none, tries);
        DenseInverse::apply({Op::none, 1, r, 0, x});
        A_.apply(-1, x, 1, r);
        DenseInverse::apply({Op::none, 1, r, 0, step});
        return !std::ranges::equal(
            norm(x), norm(step), [](Real<T> size, Real<T> length) { return !(length > size / 4); });
    }

    const char* name_;
    Matrix<T> A_;
    std::optional<Uplo> uplo_;
    std::optional<DenseMatrix<T>> factors_;
    std::optional<RowList> order_;
    Scratch<T> work_;
    Index factorizations_ = 0;
    bool is_singular_ = false;
    double sign_of_swaps_ = 1;
};

}  // namespace
Effort effort_of_lu(const Sizes& A, const Config& /*config*/) {
    // The pivots are found one after the other.
    const double square = A.rows * A.rows;
    return {.set_up = {.bytes = 12 * square * A.scalar_bytes,
                       .dense_flops = 2 * A.flop() * square * A.rows / 3,
                       .launches = 300 + A.rows},
            .step = {.bytes = square * A.scalar_bytes, .launches = 4 + A.rows / 32}};
}

Effort effort_of_cholesky(const Sizes& A, const Config& config) {
    const Effort lu = effort_of_lu(A, config);
    return {.set_up = lu.set_up * 0.5, .step = lu.step};
}

}  // namespace detail

template <Scalar T>
Lu<T>::Lu(const Matrix<T>& A)
    : Operator<T>(detail::set_up<detail::DenseInverse<T>, T>(A, {}, "Lu", std::nullopt)) {
    detail::note_coverage<T>(*this, A, detail::Coverage::all_modes);
}

template <Scalar T>
Cholesky<T>::Cholesky(const Matrix<T>& A, Uplo uplo)
    : Operator<T>(detail::set_up<detail::DenseInverse<T>, T>(A, {}, "Cholesky", uplo)) {
    detail::note_coverage<T>(*this, A, detail::Coverage::all_modes);
}

KRYLITH_INSTANTIATE_CLASS(Lu);
KRYLITH_INSTANTIATE_CLASS(Cholesky);

}  // namespace krylith
