#include "blas/small_matrix.hpp"

#include <algorithm>
#include <cmath>

#include <krylith/algebra.hpp>

#include "blas/host_gemm.hpp"
#include "blas/solver_calls.hpp"
#include "blas/vendor.hpp"
#include "device/rank_sums.hpp"

namespace krylith::detail {
namespace {

template <Scalar D>
std::span<double> as_doubles(std::span<D> elements) {
    return {reinterpret_cast<double*>(elements.data()), elements.size_bytes() / sizeof(double)};
}

/// Of column-major views.
template <Scalar T>
void multiply_tall(Op op, const View<const T>& A, const View<const T>& B, T beta,
                   const View<T>& C) {
    if (C.device().is_cuda()) return blas::gemm(op, Op::none, 1, A, B, beta, C);
    HostGemm<T>{op,       C.rows(),       C.cols(), B.rows(), A.data(),      A.col_stride(),
                B.data(), B.col_stride(), beta,     C.data(), C.col_stride()}
        .run();
}

}  // namespace

template <Scalar D>
bool SmallMatrix<D>::is_finite() const {
    return std::ranges::all_of(elements_, [](D z) { return std::isfinite(std::abs(z)); });
}

template <Scalar D>
SmallMatrix<D> SmallMatrix<D>::columns(std::span<const Index> picked) const {
    SmallMatrix part(rows_, std::ssize(picked));
    for (Index j = 0; j < part.cols_; ++j)
        std::copy_n(elements_.begin() + picked[j] * rows_, rows_,
                    part.elements_.begin() + j * rows_);
    return part;
}

template <Scalar D>
SmallMatrix<D> SmallMatrix<D>::beside(const SmallMatrix& other) const {
    SmallMatrix both = *this;
    both.cols_ += other.cols_;
    both.elements_.insert(both.elements_.end(), other.elements_.begin(), other.elements_.end());
    return both;
}

template <Scalar D>
SmallMatrix<D> SmallMatrix<D>::times(const SmallMatrix& other, Op op) const {
    SmallMatrix product(op == Op::none ? rows_ : cols_, other.cols_);
    HostGemm<D>{
        op,           product.rows_,          product.cols_, other.rows_, elements_.data(),
        rows_,        other.elements_.data(), other.rows_,   0,           product.elements_.data(),
        product.rows_}
        .run();
    return product;
}

template <Scalar D>
std::vector<double> SmallMatrix<D>::diagonalise(const Space& ranks) {
    std::vector<double> values(rows_);
    if (rows_ == 0) return values;
    for (Index j = 0; j < cols_; ++j) {
        for (Index i = j; i < rows_; ++i) {
            D mirror = (*this)(j, i);
            if constexpr (is_complex<D>) mirror = std::conj(mirror);
            (*this)(i, j) = ((*this)(i, j) + mirror) / 2.0;
        }
    }
    const bool computes = !ranks.distribution() || ranks.distribution()->own == 0;
    if (!computes) std::ranges::fill(elements_, 0);
    if (computes && HostLapack<D>::heev(host_size(rows_), elements_.data(), values.data()) != 0)
        std::ranges::fill(values, NAN);
    sum_over_ranks(ranks, as_doubles(elements()));
    sum_over_ranks(ranks, values);
    return values;
}

template <Scalar D>
auto SmallMatrix<D>::orthonormalising(const Space& ranks, double noise) const -> Orthonormal {
    std::vector<double> scales(rows_);
    for (Index j = 0; j < rows_; ++j) {
        const double squares = std::abs((*this)(j, j));
        scales[j] = squares > 0 ? 1 / std::sqrt(squares) : 0;
    }
    SmallMatrix vectors = *this;
    for (Index j = 0; j < cols_; ++j) {
        for (Index i = 0; i < rows_; ++i) vectors(i, j) = vectors(i, j) * scales[i] * scales[j];
    }
    const std::vector<double> values = vectors.diagonalise(ranks);
    std::vector<Index> kept;
    for (Index j = cols_ - 1; j >= 0 && values[j] > noise * values.back(); --j) {
        for (Index i = 0; i < rows_; ++i) vectors(i, j) *= scales[i] / std::sqrt(values[j]);
        kept.push_back(j);
    }
    return {vectors.columns(kept), kept.empty() ? 1 : values[kept.back()],
            values.empty() ? 1 : values[0]};
}

template <Scalar T>
auto TallProducts<T>::gram(const View<const T>& U, const View<const T>& V) -> Small {
    Small products(U.cols(), V.cols());
    if (products.elements().empty()) return products;
    if (space_.rows() > 0) {
        const View<T> own = staged_.block(0, 0, U.cols(), V.cols());
        const Space local(space_.device(), space_.rows());
        multiply_tall<T>(Op::adjoint, U.over(local), V.over(local), 0, own);
        std::vector<T> narrow(products.elements().size());
        krylith::download(own, narrow.data(), U.cols());
        std::ranges::copy(narrow, products.elements().begin());
    }
    sum_over_ranks(space_, as_doubles(products.elements()));
    return products;
}

template <Scalar T>
void TallProducts<T>::combine(const View<const T>& U, const Small& C, T beta, const View<T>& V) {
    if (space_.rows() == 0 || C.elements().empty()) return;
    const std::vector<T> narrow(C.elements().begin(), C.elements().end());
    const View<T> own = staged_.block(0, 0, C.rows(), C.cols());
    krylith::upload(narrow.data(), C.rows(), own);
    const Space local(space_.device(), space_.rows());
    multiply_tall<T>(Op::none, U.over(local), own, beta, V.over(local));
}

template class SmallMatrix<double>;
template class SmallMatrix<std::complex<double>>;
KRYLITH_INSTANTIATE_CLASS(TallProducts);

}  // namespace krylith::detail
