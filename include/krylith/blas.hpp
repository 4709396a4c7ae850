#pragma once

#include <krylith/algebra.hpp>
#include <krylith/blas/options.hpp>

// BLAS on views and multivectors: cuBLAS on a GPU, and the system's BLAS on the host. Arguments
// come in BLAS's order, less the sizes and strides, which the views carry. A vector is one column
// or one row. An output may not overlap an input. With beta = 0, the output is not read.
namespace krylith {
namespace detail {

template <Scalar T>
class VectorBlas {
public:
    using In = const View<const T>&;
    using Out = const View<T>&;
    static void exchange(Out x, Out y);
    static void copy(In x, Out y);
    static void scal(T alpha, Out x);
    static void axpy(T alpha, In x, Out y);
    static T dot(Form form, In x, In y);
    static Real<T> nrm2(In x);
    static Real<T> asum(In x);
    static Index iamax(In x);
    static void gemv(Op op, T alpha, In A, In x, T beta, Out y);
    static void ger(Form form, T alpha, In x, In y, Out A);
    static void symv(Form form, Uplo uplo, T alpha, In A, In x, T beta, Out y);
    static void trsv(Uplo uplo, Op op, Diag diag, In A, Out x);
};

template <Scalar T>
class MatrixBlas {
public:
    using In = const View<const T>&;
    using Out = const View<T>&;
    static void gemm(Op op_a, Op op_b, T alpha, In A, In B, T beta, Out C);
    static void symm(Form form, Side side, Uplo uplo, T alpha, In A, In B, T beta, Out C);
    static void update(Form form, Uplo uplo, Op op, T alpha, In A, In B, T beta, Out C);
    static void trmm(Triangular form, T alpha, In A, Out B);
    static void trsm(Triangular form, T alpha, In A, Out B);
};

template <class V>
using Level2 = VectorBlas<ScalarOf<V>>;
template <class V>
using Level3 = MatrixBlas<ScalarOf<V>>;
template <class V>
using RealOf = Real<ScalarOf<V>>;

inline constexpr Form syrk{"syrk", false, Form::Terms::a_a}, herk{"herk", true, Form::Terms::a_a},
    syr2k{"syr2k", false, Form::Terms::a_b_and_b_a}, her2k{"her2k", true, Form::Terms::a_b_and_b_a},
    syrkx{"syrkx", false}, herkx{"herkx", true};

}  // namespace detail

namespace blas {

using detail::In;

template <Writable X>
void swap(X&& x, const View<ScalarOf<X>>& y) {  // NOLINT(*-exception-escape): not std::swap
    detail::Level2<X>::exchange(x, y);
}

/// y = x
template <Writable Y>
void copy(const In<Y>& x, Y&& y) {
    detail::Level2<Y>::copy(x, y);
}

/// x = alpha x
template <Writable X>
void scal(ScalarOf<X> alpha, X&& x) {
    detail::Level2<X>::scal(alpha, x);
}

/// y = alpha x + y
template <Writable Y>
void axpy(ScalarOf<Y> alpha, const In<Y>& x, Y&& y) {
    detail::Level2<Y>::axpy(alpha, x, y);
}

/// The sum of x y, with no conjugation. This and the next four wait.
template <Readable X>
ScalarOf<X> dot(const X& x, const In<X>& y) {
    return detail::Level2<X>::dot({"dot", false}, x, y);
}

/// The sum of conj(x) y.
template <Readable X>
ScalarOf<X> dotc(const X& x, const In<X>& y) {
    return detail::Level2<X>::dot({"dotc", true}, x, y);
}

template <Readable X>
detail::RealOf<X> nrm2(const X& x) {
    return detail::Level2<X>::nrm2(x);
}

/// The sum of |re| + |im|.
template <Readable X>
detail::RealOf<X> asum(const X& x) {
    return detail::Level2<X>::asum(x);
}

/// The first place of the largest |re| + |im|, counted from 0; -1 for an empty vector.
template <Readable X>
Index iamax(const X& x) {
    return detail::Level2<X>::iamax(x);
}

/// y = alpha op(A) x + beta y
template <Writable Y>
void gemv(Op op, ScalarOf<Y> alpha, const In<Y>& A, const In<Y>& x, ScalarOf<Y> beta, Y&& y) {
    detail::Level2<Y>::gemv(op, alpha, A, x, beta, y);
}

/// A = alpha x y^T + A
template <Writable M>
void ger(ScalarOf<M> alpha, const In<M>& x, const In<M>& y, M&& A) {
    detail::Level2<M>::ger({"ger", false}, alpha, x, y, A);
}

/// A = alpha x y^H + A
template <Writable M>
void gerc(ScalarOf<M> alpha, const In<M>& x, const In<M>& y, M&& A) {
    detail::Level2<M>::ger({"gerc", true}, alpha, x, y, A);
}

/// y = alpha A x + beta y, for a symmetric A; and for a Hermitian one.
template <Writable Y>
void symv(Uplo uplo, ScalarOf<Y> alpha, const In<Y>& A, const In<Y>& x, ScalarOf<Y> beta, Y&& y) {
    detail::Level2<Y>::symv({"symv", false}, uplo, alpha, A, x, beta, y);
}

template <Writable Y>
void hemv(Uplo uplo, ScalarOf<Y> alpha, const In<Y>& A, const In<Y>& x, ScalarOf<Y> beta, Y&& y) {
    detail::Level2<Y>::symv({"hemv", true}, uplo, alpha, A, x, beta, y);
}

/// x = op(A)^-1 x, for a triangular A.
template <Writable X>
void trsv(Uplo uplo, Op op, Diag diag, const In<X>& A, X&& x) {
    detail::Level2<X>::trsv(uplo, op, diag, A, x);
}

/// C = alpha op_a(A) op_b(B) + beta C
template <Writable M>
void gemm(Op op_a, Op op_b, ScalarOf<M> alpha, const In<M>& A, const In<M>& B, ScalarOf<M> beta,
          M&& C) {
    detail::Level3<M>::gemm(op_a, op_b, alpha, A, B, beta, C);
}

/// C = alpha A B + beta C, or on the right alpha B A + beta C, for a symmetric A; and for a
/// Hermitian one.
template <Writable M>
void symm(Side side, Uplo uplo, ScalarOf<M> alpha, const In<M>& A, const In<M>& B, ScalarOf<M> beta,
          M&& C) {
    detail::Level3<M>::symm({"symm", false}, side, uplo, alpha, A, B, beta, C);
}

template <Writable M>
void hemm(Side side, Uplo uplo, ScalarOf<M> alpha, const In<M>& A, const In<M>& B, ScalarOf<M> beta,
          M&& C) {
    detail::Level3<M>::symm({"hemm", true}, side, uplo, alpha, A, B, beta, C);
}

/// One triangle of C = alpha op(A) op(A)^T + beta C
template <Writable M>
void syrk(Uplo uplo, Op op, ScalarOf<M> alpha, const In<M>& A, ScalarOf<M> beta, M&& C) {
    detail::Level3<M>::update(detail::syrk, uplo, op, alpha, A, A, beta, C);
}

/// One triangle of C = alpha op(A) op(A)^H + beta C
template <Writable M>
void herk(Uplo uplo, Op op, detail::RealOf<M> alpha, const In<M>& A, detail::RealOf<M> beta,
          M&& C) {
    detail::Level3<M>::update(detail::herk, uplo, op, alpha, A, A, beta, C);
}

/// One triangle of C = alpha op(A) op(B)^T + alpha op(B) op(A)^T + beta C
template <Writable M>
void syr2k(Uplo uplo, Op op, ScalarOf<M> alpha, const In<M>& A, const In<M>& B, ScalarOf<M> beta,
           M&& C) {
    detail::Level3<M>::update(detail::syr2k, uplo, op, alpha, A, B, beta, C);
}

/// One triangle of C = alpha op(A) op(B)^H + conj(alpha) op(B) op(A)^H + beta C
template <Writable M>
void her2k(Uplo uplo, Op op, ScalarOf<M> alpha, const In<M>& A, const In<M>& B,
           detail::RealOf<M> beta, M&& C) {
    detail::Level3<M>::update(detail::her2k, uplo, op, alpha, A, B, beta, C);
}

/// B = alpha op(A) B, or on the right alpha B op(A), for a triangular A.
template <Writable M>
void trmm(Side side, Uplo uplo, Op op, Diag diag, ScalarOf<M> alpha, const In<M>& A, M&& B) {
    detail::Level3<M>::trmm({side, uplo, op, diag}, alpha, A, B);
}

/// The same with op(A)^-1.
template <Writable M>
void trsm(Side side, Uplo uplo, Op op, Diag diag, ScalarOf<M> alpha, const In<M>& A, M&& B) {
    detail::Level3<M>::trsm({side, uplo, op, diag}, alpha, A, B);
}

}  // namespace blas
}  // namespace krylith
