#pragma once

#include <span>

#include <krylith/blas/options.hpp>
#include <krylith/view.hpp>

// The checks of shapes and overlap that routines on devices and on host arrays share.
namespace krylith::detail {

/// The columns of op(A).
inline Index inner_size(Op op, const Footprint& A) { return op == Op::none ? A.cols : A.rows; }

/// The real routines know one name for the transpose.
template <Scalar T>
Op for_type(Op op) {
    return !is_complex<T> && op == Op::adjoint ? Op::transpose : op;
}

/// What gives the other triangle of a symmetric or Hermitian matrix.
inline Op mirror_op(Form form) { return form.hermitian ? Op::adjoint : Op::transpose; }

void check_square(const char* call, const Footprint& A);
void check_gemm(Op op_a, Op op_b, const Footprint& A, const Footprint& B, const Footprint& C);
/// A square A, on that side of a B that is written.
void check_sided(const char* call, Side side, const Footprint& A, const Footprint& B);
void check_symm(const char* call, Side side, const Footprint& A, const Footprint& B,
                const Footprint& C);
void check_update(Form form, bool complex, Op op, const Footprint& A, const Footprint& B,
                  const Footprint& C);
void check_pivots(std::span<const Index> pivots, Index order);

}  // namespace krylith::detail
