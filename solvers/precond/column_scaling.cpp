#include "solvers/precond/builders.hpp"

#include "device/total.hpp"
#include "formats/sparse/derived.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A warp for each column, since one may hold most rows.
template <class T>
struct MeasureColumnOfMatrix {
    CsrView<T> transpose;
    Real<T> if_empty;
    Elements<T> norms;

    KRYLITH_FUNCTION void operator()(Index col) const {
        const double size =
            sum_by_warp<SumOfSquares>(transpose.length(col), [&](SumOfSquares& sum, Index k) {
                sum += SumOfSquares::of(transpose.values[transpose.offsets[col] + k]);
            }).root();
        if (is_leader()) norms(col) = size == 0 ? if_empty : static_cast<Real<T>>(size);
    }
};

template <class T>
struct ExtremeNorms {
    Elements<const T> norms;

    KRYLITH_FUNCTION Sums<Largest<double>, 2> operator()(Index i) const {
        const double size = real(norms(i));
        return {Largest<double>{size}, Largest<double>{size > 0 ? 1 / size : 0}};
    }
};

template <Scalar T>
MultiVector<T> norms_of_columns(const Matrix<T>& A, Real<T> if_empty) {
    const Csr<T> transpose = Derived<T>::adjoint_of(storage_of(A).csr());
    MultiVector<T> sizes(A.domain());
    for_each_warp(A.device(), A.cols(),
                  MeasureColumnOfMatrix<T>{CsrView<T>(transpose), if_empty, sizes});
    return sizes;
}

}  // namespace

template <Scalar T>
double ColumnScaling<T>::spread(const Matrix<T>& A) {
    const auto extremes = total(A.domain(), ExtremeNorms<T>{norms_of_columns(A, 0)});
    return extremes[0].value * extremes[1].value;
}

template <Scalar T>
Operator<T> ColumnScaling<T>::make(const Matrix<T>& A) {
    return inverse_of_diagonal<T>("column-scaling", A, [A] { return norms_of_columns(A, 1); });
}

KRYLITH_INSTANTIATE_CLASS(ColumnScaling);

}  // namespace krylith::detail
