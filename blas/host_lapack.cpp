#include "blas/solver_calls.hpp"
#include "blas/vendor.hpp"

// LAPACK's C header is a package of its own. The last argument is the length of a letter.
extern "C" {
using Getrf = void(const int* m, const int* n, void* a, const int* lda, int* pivots, int* info);
using Potrf = void(const char* uplo, const int* n, void* a, const int* lda, int* info,
                   std::size_t length);
using Syev = void(const char* job, const char* uplo, const int* n, void* a, const int* lda, void* w,
                  void* work, const int* lwork, int* iwork, const int* liwork, int* info,
                  std::size_t job_length, std::size_t uplo_length);
using Heev = void(const char* job, const char* uplo, const int* n, void* a, const int* lda, void* w,
                  void* work, const int* lwork, void* rwork, const int* lrwork, int* iwork,
                  const int* liwork, int* info, std::size_t job_length, std::size_t uplo_length);
Syev ssyevd_, dsyevd_;
Heev cheevd_, zheevd_;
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
    const BlasThreadLimit share;
    for_scalar<T>(sgetrf_, dgetrf_, cgetrf_, zgetrf_)(&rows, &cols, A.data(), &ld, narrow.data(),
                                                      &info);
    std::copy(narrow.begin(), narrow.end(), pivots.begin());
    return info;
}

template <Scalar T>
int HostLapack<T>::potrf(Uplo uplo, const View<T>& A) {
    const int order = host_size(A.rows()), ld = host_size(A.col_stride());
    int info = 0;
    const BlasThreadLimit share;
    for_scalar<T>(spotrf_, dpotrf_, cpotrf_, zpotrf_)(uplo == Uplo::lower ? "L" : "U", &order,
                                                      A.data(), &ld, &info, 1);
    return info;
}

template <Scalar T>
int HostLapack<T>::heev(int order, T* A, Real<T>* values) {
    const int size = host_size(1 + 64 * Index{order} + 2 * Index{order} * order),
              whole_size = 3 + 5 * order;
    std::vector<T> work(size);
    std::vector<int> whole_work(whole_size);
    int info = 0;
    const BlasThreadLimit alone(1);
    const auto routine = for_scalar<T>(ssyevd_, dsyevd_, cheevd_, zheevd_);
    if constexpr (is_complex<T>) {
        std::vector<Real<T>> real_work(size);
        routine("V", "L", &order, A, &order, values, work.data(), &size, real_work.data(), &size,
                whole_work.data(), &whole_size, &info, 1, 1);
    } else {
        routine("V", "L", &order, A, &order, values, work.data(), &size, whole_work.data(),
                &whole_size, &info, 1, 1);
    }
    return info;
}

KRYLITH_INSTANTIATE_CLASS(HostLapack);

}  // namespace krylith::detail
