#pragma once

#include <krylith/blas.hpp>

// LU and Cholesky in place, on views and multivectors: cuSOLVER on a GPU, and the system's LAPACK
// on the host. A factorization waits, and throws `PivotError` for the first pivot that cannot be
// used; A then holds what was computed so far, and B is as it was.
namespace krylith {

/// Row k changed places with row `pivots[k]`, for k = 0, 1, ... in turn.
using Pivots = std::vector<Index>;

namespace detail {

template <Scalar T>
class Lapack {
public:
    using In = const View<const T>&;
    using Out = const View<T>&;
    static Pivots getrf(const char* call, Out A);
    static void getrs(Op op, In A, std::span<const Index> pivots, Out B);
    static Pivots gesv(Out A, Out B);
    static void potrf(const char* call, Uplo uplo, Out A);
    static void potrs(Uplo uplo, In A, Out B);
    static void posv(Uplo uplo, Out A, Out B);
};

}  // namespace detail

namespace blas {

/// P A = L U with partial pivoting, for any shape. L's diagonal of ones is not stored.
template <Writable M>
Pivots getrf(M&& A) {
    return detail::Lapack<ScalarOf<M>>::getrf("getrf", A);
}

/// B = op(A)^-1 B, from what `getrf` left.
template <Writable M>
void getrs(Op op, const In<M>& factors, std::span<const Index> pivots, M&& B) {
    detail::Lapack<ScalarOf<M>>::getrs(op, factors, pivots, B);
}

/// `getrf`, and then `getrs`.
template <Writable M>
Pivots gesv(const View<ScalarOf<M>>& A, M&& B) {
    return detail::Lapack<ScalarOf<M>>::gesv(A, B);
}

/// A = L L^H, or U^H U, for a Hermitian positive definite A.
template <Writable M>
void potrf(Uplo uplo, M&& A) {
    detail::Lapack<ScalarOf<M>>::potrf("potrf", uplo, A);
}

/// B = A^-1 B, from what `potrf` left.
template <Writable M>
void potrs(Uplo uplo, const In<M>& factor, M&& B) {
    detail::Lapack<ScalarOf<M>>::potrs(uplo, factor, B);
}

/// `potrf`, and then `potrs`.
template <Writable M>
void posv(Uplo uplo, const View<ScalarOf<M>>& A, M&& B) {
    detail::Lapack<ScalarOf<M>>::posv(uplo, A, B);
}

}  // namespace blas
}  // namespace krylith
