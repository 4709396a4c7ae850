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
    /// Of a square matrix without gaps, and with one vector.
    static void getrf(int order, T* A, int* pivots);
    static void getrs(int order, const T* factors, const int* pivots, T* b);
    /// C = op(A) B, of matrices without gaps. C has that many rows and columns.
    static void gemm(Op op, int rows, int cols, int inner, const T* A, const T* B, T* C);
    /// Replaces a Hermitian matrix, of which it reads the lower triangle, by its eigenvectors.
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
