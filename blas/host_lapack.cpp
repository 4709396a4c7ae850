#include "blas/solver_calls.hpp"
#include "blas/vendor.hpp"

// LAPACK's C header is a package of its own. The last argument is the length of a letter.
extern "C" {
using Getrf = void(const int* m, const int* n, void* a, const int* lda, int* pivots, int* info);
using Potrf = void(const char* uplo, const int* n, void* a, const int* lda, int* info,
                   std::size_t length);
using Getrs = void(const char* op, const int* n, const int* columns, const void* a, const int* lda,
                   const int* pivots, void* b, const int* ldb, int* info, std::size_t length);
Getrs sgetrs_, dgetrs_, cgetrs_, zgetrs_;
Getrf sgetrf_, dgetrf_, cgetrf_, zgetrf_;
Potrf spotrf_, dpotrf_, cpotrf_, zpotrf_;
}

namespace krylith::detail {

template <Scalar T>
int HostLapack<T>::getrf(const View<T>& A, std::span<Index> pivots) {
    const int rows = host_size(A.rows()), cols = host_size(A.cols()),
              ld = host_size(A.col_stride());
    std::vector<int> narrow(pivots.size());
    int info = 0;
    for_scalar<T>(sgetrf_, dgetrf_, cgetrf_, zgetrf_)(&rows, &cols, A.data(), &ld, narrow.data(),
                                                      &info);
    std::copy(narrow.begin(), narrow.end(), pivots.begin());
    return info;
}

template <Scalar T>
int HostLapack<T>::potrf(Uplo uplo, const View<T>& A) {
    const int order = host_size(A.rows()), ld = host_size(A.col_stride());
    int info = 0;
    for_scalar<T>(spotrf_, dpotrf_, cpotrf_, zpotrf_)(uplo == Uplo::lower ? "L" : "U", &order,
                                                      A.data(), &ld, &info, 1);
    return info;
}

template <Scalar T>
void HostLapack<T>::getrf(int order, T* A, int* pivots) {
    int info = 0;
    for_scalar<T>(sgetrf_, dgetrf_, cgetrf_, zgetrf_)(&order, &order, A, &order, pivots, &info);
}

template <Scalar T>
void HostLapack<T>::getrs(int order, const T* factors, const int* pivots, T* b) {
    const int columns = 1;
    int info = 0;
    for_scalar<T>(sgetrs_, dgetrs_, cgetrs_, zgetrs_)("N", &order, &columns, factors, &order,
                                                      pivots, b, &order, &info, 1);
}

KRYLITH_INSTANTIATE_CLASS(HostLapack);

}  // namespace krylith::detail
