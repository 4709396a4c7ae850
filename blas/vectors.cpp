#include "blas/operand.hpp"
#include "blas/shapes.hpp"
#include "blas/vendor.hpp"

namespace krylith::detail {
namespace {

/// Two vectors of one length, of which y is written. `factors` come before them in the call.
template <class X, Scalar T, class Routine, class... Factors>
void combine(const Routine& routine, const View<X>& x_view, const View<T>& y_view,
             Factors... factors) {
    const View<T> y = as_column(routine.name, "y", y_view);
    const View<X> x = as_column(routine.name, "x", x_view, y.device(), y.rows());
    require_apart(routine.name, "x and y", x, y);
    call(y.device(), routine, y.rows(), factors..., x.data(), x.row_stride(), y.data(),
         y.row_stride());
}

void require_whole(const char* call, const Space& space) {
    if (space.global_rows() != space.rows())
        refuse(call,
               ": x is distributed over ranks, of which BLAS would see one; use dot or norm of "
               "<krylith/algebra.hpp>");
}

template <class Result, Scalar T, class Routine>
Result measure(const Routine& routine, const View<const T>& vector) {
    require_whole(routine.name, vector.space());
    const View<const T> x = as_column(routine.name, "x", vector);
    return evaluate<Result>(x.device(), routine, x.rows(), x.data(), x.row_stride());
}

/// The x and y of y = op(A) x.
template <Scalar T>
std::pair<View<const T>, View<T>> product_vectors(const char* name, Op op, const View<const T>& A,
                                                  const View<const T>& x, const View<T>& y) {
    require_apart(name, "A and y", A, y);
    require_apart(name, "x and y", x, y);
    return {as_column(name, "x", x, A.device(), op == Op::none ? A.cols() : A.rows()),
            as_column(name, "y", y, A.device(), op == Op::none ? A.rows() : A.cols())};
}

}  // namespace

template <Scalar T>
void VectorBlas<T>::exchange(Out x, Out y) {
    combine(KRYLITH_ROUTINE(swap, swap), x, y);
}

template <Scalar T>
void VectorBlas<T>::copy(In x, Out y) {
    combine(KRYLITH_ROUTINE(copy, copy), x, y);
}

template <Scalar T>
void VectorBlas<T>::axpy(T alpha, In x, Out y) {
    combine(KRYLITH_ROUTINE(axpy, axpy), x, y, alpha);
}

template <Scalar T>
void VectorBlas<T>::scal(T alpha, Out x) {
    const View<T> column = as_column("scal", "x", x);
    call(x.device(), KRYLITH_ROUTINE(scal, scal), column.rows(), alpha, column.data(),
         column.row_stride());
}

template <Scalar T>
T VectorBlas<T>::dot(Form form, In x, In y) {
    require_whole(form.name, x.space());
    const View<const T> left = as_column(form.name, "x", x),
                        right = as_column(form.name, "y", y, x.device(), left.rows());
    const auto routine = form.hermitian
                             ? routine_of("dotc", KRYLITH_CBLAS(sdot, ddot, cdotc_sub, zdotc_sub),
                                          KRYLITH_CUBLAS(Sdot, Ddot, Cdotc, Zdotc))
                             : routine_of("dot", KRYLITH_CBLAS(sdot, ddot, cdotu_sub, zdotu_sub),
                                          KRYLITH_CUBLAS(Sdot, Ddot, Cdotu, Zdotu));
    return evaluate<T>(x.device(), routine, left.rows(), left.data(), left.row_stride(),
                       right.data(), right.row_stride());
}

template <Scalar T>
Real<T> VectorBlas<T>::nrm2(In x) {
    return measure<Real<T>>(routine_of("nrm2", KRYLITH_CBLAS(snrm2, dnrm2, scnrm2, dznrm2),
                                       KRYLITH_CUBLAS(Snrm2, Dnrm2, Scnrm2, Dznrm2)),
                            x);
}

template <Scalar T>
Real<T> VectorBlas<T>::asum(In x) {
    return measure<Real<T>>(routine_of("asum", KRYLITH_CBLAS(sasum, dasum, scasum, dzasum),
                                       KRYLITH_CUBLAS(Sasum, Dasum, Scasum, Dzasum)),
                            x);
}

template <Scalar T>
Index VectorBlas<T>::iamax(In x) {
    const auto place =
        measure<Index>(routine_of("iamax", KRYLITH_CBLAS(isamax, idamax, icamax, izamax),
                                  KRYLITH_CUBLAS(Isamax, Idamax, Icamax, Izamax)),
                       x);
    if (x.rows() == 0 || x.cols() == 0) return -1;
    return x.device().is_cuda() ? place - 1 : place;
}

template <Scalar T>
void VectorBlas<T>::gemv(Op op, T alpha, In A, In x, T beta, Out y) {
    const auto [in, out] = product_vectors("gemv", op, A, x, y);
    // Without terms, gemv would not scale y.
    if (in.rows() == 0) return beta == T(0) ? fill(out, 0) : scale(beta, out);
    ColumnMajor a("gemv", "A", A, A.device());
    call(A.device(), KRYLITH_ROUTINE(gemv, gemv), for_type<T>(op), A.rows(), A.cols(), alpha,
         a.data(), a.ld(), in.data(), in.row_stride(), beta, out.data(), out.row_stride());
}

template <Scalar T>
void VectorBlas<T>::ger(Form form, T alpha, In x, In y, Out A) {
    const View<const T> left = as_column(form.name, "x", x, A.device(), A.rows());
    const View<const T> right = as_column(form.name, "y", y, A.device(), A.cols());
    require_apart(form.name, "x and A", x, A);
    require_apart(form.name, "y and A", y, A);
    ColumnMajor a(form.name, "A", A, A.device());
    call(A.device(), form.hermitian ? KRYLITH_ROUTINE(ger, gerc) : KRYLITH_ROUTINE(ger, geru),
         A.rows(), A.cols(), alpha, left.data(), left.row_stride(), right.data(),
         right.row_stride(), a.data(), a.ld());
    a.write_back();
}

template <Scalar T>
void VectorBlas<T>::symv(Form form, Uplo uplo, T alpha, In A, In x, T beta, Out y) {
    check_square(form.name, A.footprint());
    const auto [in, out] = product_vectors(form.name, Op::none, A, x, y);
    const bool complex_symmetric = is_complex<T> && !form.hermitian;
    // CBLAS has no complex symv.
    if (complex_symmetric && !A.device().is_cuda())
        return MatrixBlas<T>::symm(form, Side::left, uplo, alpha, A, in, beta, out);
    auto routine = KRYLITH_ROUTINE(symv, hemv);
    if (complex_symmetric) routine.on_cuda = KRYLITH_CUBLAS(Ssymv, Dsymv, Csymv, Zsymv);
    ColumnMajor a(form.name, "A", A, A.device());
    call(A.device(), routine, uplo, A.rows(), alpha, a.data(), a.ld(), in.data(), in.row_stride(),
         beta, out.data(), out.row_stride());
}

template <Scalar T>
void VectorBlas<T>::trsv(Uplo uplo, Op op, Diag diag, In A, Out x) {
    check_square("trsv", A.footprint());
    const View<T> column = as_column("trsv", "x", x, A.device(), A.rows());
    require_apart("trsv", "A and x", A, x);
    ColumnMajor a("trsv", "A", A, A.device());
    call(A.device(), KRYLITH_ROUTINE(trsv, trsv), uplo, for_type<T>(op), diag, A.rows(), a.data(),
         a.ld(), column.data(), column.row_stride());
}

KRYLITH_INSTANTIATE_CLASS(VectorBlas);

}  // namespace krylith::detail
