#include "blas/factor.hpp"
#include "blas/operand.hpp"
#include "blas/shapes.hpp"

namespace krylith::detail {
namespace {

template <Scalar T>
void check_system(const char* call, const View<const T>& A, const View<T>& B) {
    require_device(call, "B", B.device(), A.device());
    check_sided(call, Side::left, A.footprint(), B.footprint());
}

}  // namespace

template <Scalar T>
Pivots Lapack<T>::getrf(const char* call, Out A) {
    ColumnMajor a(call, "A", A, A.device());
    Pivots pivots(std::min(A.rows(), A.cols()));
    const auto bad = Factor<T>::lu(a.view(), pivots);
    a.write_back();
    if (bad) refuse_singular(call, *bad);
    return pivots;
}

template <Scalar T>
void Lapack<T>::getrs(Op op, In A, std::span<const Index> pivots, Out B) {
    check_system("getrs", A, B);
    check_pivots(pivots, A.rows());
    ColumnMajor a("getrs", "A", A, A.device());
    if (op == Op::none) Factor<T>::swap_rows(B, pivots);
    Factor<T>::solve(lu_solves(op), a.view(), B);
    if (op != Op::none) Factor<T>::swap_rows(B, pivots, true);
}

template <Scalar T>
Pivots Lapack<T>::gesv(Out A, Out B) {
    check_system<T>("gesv", A, B);
    Pivots pivots = getrf("gesv", A);
    getrs(Op::none, A, pivots, B);
    return pivots;
}

template <Scalar T>
void Lapack<T>::potrf(const char* call, Uplo uplo, Out A) {
    check_square(call, A.footprint());
    ColumnMajor a(call, "A", A, A.device());
    const auto bad = Factor<T>::cholesky(uplo, a.view());
    a.write_back();
    if (bad) refuse_indefinite(call, *bad);
}

template <Scalar T>
void Lapack<T>::potrs(Uplo uplo, In A, Out B) {
    check_system("potrs", A, B);
    Factor<T>::solve(cholesky_solves(uplo), ColumnMajor("potrs", "A", A, A.device()).view(), B);
}

template <Scalar T>
void Lapack<T>::posv(Uplo uplo, Out A, Out B) {
    check_system<T>("posv", A, B);
    potrf("posv", uplo, A);
    potrs(uplo, A, B);
}

KRYLITH_INSTANTIATE_CLASS(Lapack);

}  // namespace krylith::detail
