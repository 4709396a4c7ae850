#pragma once

#include <krylith/lapack.hpp>

namespace krylith::detail {

/// The libraries' own factorizations, of column-major views that are not empty. Each returns
/// LAPACK's `info`; pivots count from 1.
template <Scalar T>
class HostLapack {
public:
    static int getrf(const View<T>& A, std::span<Index> pivots);
    static int potrf(Uplo uplo, const View<T>& A);
    /// Replaces a Hermitian matrix, of which it reads the lower triangle, by its eigenvectors. It
    /// does so on one thread, since the bits would depend on their number.
    static int heev(int order, T* A, Real<T>* values);
};

/// Defined only in a build with CUDA.
template <Scalar T>
class Cusolver {
public:
    static int getrf(const View<T>& A, std::span<Index> pivots);
    static int potrf(Uplo uplo, const View<T>& A);
    static Index getrf_bytes(const View<const T>& A);
    static Index potrf_bytes(Uplo uplo, const View<const T>& A);
};

}  // namespace krylith::detail
