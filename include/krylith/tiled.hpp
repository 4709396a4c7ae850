#pragma once

#include <krylith/lapack.hpp>
#include <krylith/tiled/context.hpp>

// The routines of blas.hpp and lapack.hpp on matrices in host memory, which stream through one or
// more devices tile by tile, and may be larger than their memory. Each returns when its result is
// in place. Bad arguments and a cap that is too small are refused before anything is written.
namespace krylith {
namespace detail {

template <Scalar T>
class TiledProducts {
public:
    using Context = const tiled::Context&;
    using In = const tiled::HostArray<const T>&;
    using Out = const tiled::HostArray<T>&;
    static void gemm(Context context, Op op_a, Op op_b, T alpha, In A, In B, T beta, Out C);
    static void symm(Context context, Form form, Side side, Uplo uplo, T alpha, In A, In B, T beta,
                     Out C);
    static void spmm(Context context, Side side, Uplo uplo, T alpha, std::span<const T> packed,
                     In B, T beta, Out C);
    static void update(Context context, Form form, Uplo uplo, Op op, T alpha, In A, In B, T beta,
                       Out C);
    static void triangular(Context context, bool solves, Triangular form, T alpha, In A, Out B);
};

template <Scalar T>
class TiledFactors {
public:
    using Context = const tiled::Context&;
    using In = const tiled::HostArray<const T>&;
    using Out = const tiled::HostArray<T>&;
    static Pivots getrf(Context context, Out A);
    static void getrs(Context context, Op op, In A, std::span<const Index> pivots, Out B);
    static Pivots gesv(Context context, Out A, Out B);
    static void potrf(Context context, Uplo uplo, Out A);
    static void potrs(Context context, Uplo uplo, In A, Out B);
    static void posv(Context context, Uplo uplo, Out A, Out B);
};

template <class M>
using HostIn = const tiled::HostArray<const ScalarOf<M>>&;
template <class M>
using HostOut = const tiled::HostArray<ScalarOf<M>>&;

}  // namespace detail

namespace tiled {

/// A `HostArray` that may be written, or what converts to one.
template <class M>
concept Output = Scalar<ScalarOf<M>> && std::convertible_to<M&, HostArray<ScalarOf<M>>>;

template <Output M>
void gemm(const Context& context, Op op_a, Op op_b, ScalarOf<M> alpha, detail::HostIn<M> A,
          detail::HostIn<M> B, ScalarOf<M> beta, M&& C) {
    detail::TiledProducts<ScalarOf<M>>::gemm(context, op_a, op_b, alpha, A, B, beta, C);
}

template <Output M>
void symm(const Context& context, Side side, Uplo uplo, ScalarOf<M> alpha, detail::HostIn<M> A,
          detail::HostIn<M> B, ScalarOf<M> beta, M&& C) {
    detail::TiledProducts<ScalarOf<M>>::symm(context, {"symm", false}, side, uplo, alpha, A, B,
                                             beta, C);
}

template <Output M>
void hemm(const Context& context, Side side, Uplo uplo, ScalarOf<M> alpha, detail::HostIn<M> A,
          detail::HostIn<M> B, ScalarOf<M> beta, M&& C) {
    detail::TiledProducts<ScalarOf<M>>::symm(context, {"hemm", true}, side, uplo, alpha, A, B, beta,
                                             C);
}

/// `symm` with A's triangle packed column after column, without gaps.
template <Output M>
void spmm(const Context& context, Side side, Uplo uplo, ScalarOf<M> alpha,
          std::span<const ScalarOf<M>> packed, detail::HostIn<M> B, ScalarOf<M> beta, M&& C) {
    detail::TiledProducts<ScalarOf<M>>::spmm(context, side, uplo, alpha, packed, B, beta, C);
}

template <Output M>
void syrk(const Context& context, Uplo uplo, Op op, ScalarOf<M> alpha, detail::HostIn<M> A,
          ScalarOf<M> beta, M&& C) {
    detail::TiledProducts<ScalarOf<M>>::update(context, detail::syrk, uplo, op, alpha, A, A, beta,
                                               C);
}

template <Output M>
void herk(const Context& context, Uplo uplo, Op op, detail::RealOf<M> alpha, detail::HostIn<M> A,
          detail::RealOf<M> beta, M&& C) {
    detail::TiledProducts<ScalarOf<M>>::update(context, detail::herk, uplo, op, alpha, A, A, beta,
                                               C);
}

template <Output M>
void syr2k(const Context& context, Uplo uplo, Op op, ScalarOf<M> alpha, detail::HostIn<M> A,
           detail::HostIn<M> B, ScalarOf<M> beta, M&& C) {
    detail::TiledProducts<ScalarOf<M>>::update(context, detail::syr2k, uplo, op, alpha, A, B, beta,
                                               C);
}

template <Output M>
void her2k(const Context& context, Uplo uplo, Op op, ScalarOf<M> alpha, detail::HostIn<M> A,
           detail::HostIn<M> B, detail::RealOf<M> beta, M&& C) {
    detail::TiledProducts<ScalarOf<M>>::update(context, detail::her2k, uplo, op, alpha, A, B, beta,
                                               C);
}

/// One triangle of C = alpha op(A) op(B)^T + beta C
template <Output M>
void syrkx(const Context& context, Uplo uplo, Op op, ScalarOf<M> alpha, detail::HostIn<M> A,
           detail::HostIn<M> B, ScalarOf<M> beta, M&& C) {
    detail::TiledProducts<ScalarOf<M>>::update(context, detail::syrkx, uplo, op, alpha, A, B, beta,
                                               C);
}

/// One triangle of C = alpha op(A) op(B)^H + beta C, with a real diagonal.
template <Output M>
void herkx(const Context& context, Uplo uplo, Op op, ScalarOf<M> alpha, detail::HostIn<M> A,
           detail::HostIn<M> B, detail::RealOf<M> beta, M&& C) {
    detail::TiledProducts<ScalarOf<M>>::update(context, detail::herkx, uplo, op, alpha, A, B, beta,
                                               C);
}

template <Output M>
void trmm(const Context& context, Side side, Uplo uplo, Op op, Diag diag, ScalarOf<M> alpha,
          detail::HostIn<M> A, M&& B) {
    detail::TiledProducts<ScalarOf<M>>::triangular(context, false, {side, uplo, op, diag}, alpha, A,
                                                   B);
}

template <Output M>
void trsm(const Context& context, Side side, Uplo uplo, Op op, Diag diag, ScalarOf<M> alpha,
          detail::HostIn<M> A, M&& B) {
    detail::TiledProducts<ScalarOf<M>>::triangular(context, true, {side, uplo, op, diag}, alpha, A,
                                                   B);
}

/// Its tiles are whole columns, `tile` of them, so a cap must hold two such panels.
template <Output M>
Pivots getrf(const Context& context, M&& A) {
    return detail::TiledFactors<ScalarOf<M>>::getrf(context, A);
}

template <Output M>
void getrs(const Context& context, Op op, detail::HostIn<M> factors, std::span<const Index> pivots,
           M&& B) {
    detail::TiledFactors<ScalarOf<M>>::getrs(context, op, factors, pivots, B);
}

template <Output M>
Pivots gesv(const Context& context, detail::HostOut<M> A, M&& B) {
    return detail::TiledFactors<ScalarOf<M>>::gesv(context, A, B);
}

template <Output M>
void potrf(const Context& context, Uplo uplo, M&& A) {
    detail::TiledFactors<ScalarOf<M>>::potrf(context, uplo, A);
}

template <Output M>
void potrs(const Context& context, Uplo uplo, detail::HostIn<M> factor, M&& B) {
    detail::TiledFactors<ScalarOf<M>>::potrs(context, uplo, factor, B);
}

template <Output M>
void posv(const Context& context, Uplo uplo, detail::HostOut<M> A, M&& B) {
    detail::TiledFactors<ScalarOf<M>>::posv(context, uplo, A, B);
}

}  // namespace tiled
}  // namespace krylith
