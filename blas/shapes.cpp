#include "blas/shapes.hpp"

namespace krylith::detail {
namespace {

/// Refuses a matrix unless `op` of it is `rows` x `cols`.
void require_oriented(const char* call, const char* argument, Op op, const Footprint& matrix,
                      Index rows, Index cols) {
    if (op != Op::none) std::swap(rows, cols);
    require_shape(call, argument, matrix, rows, cols);
}

void require_output_apart(const char* call, const Footprint& A, const Footprint& B,
                          const Footprint& C) {
    require_apart(call, "A and C", A, C);
    require_apart(call, "B and C", B, C);
}

}  // namespace

void check_square(const char* call, const Footprint& A) {
    if (A.rows != A.cols)
        refuse(call, ": the matrix is ", A.rows, " x ", A.cols, "; expected a square one");
}

void check_gemm(Op op_a, Op op_b, const Footprint& A, const Footprint& B, const Footprint& C) {
    require_oriented("gemm", "A", op_a, A, C.rows, inner_size(op_a, A));
    require_oriented("gemm", "B", op_b, B, inner_size(op_a, A), C.cols);
    require_output_apart("gemm", A, B, C);
}

void check_sided(const char* call, Side side, const Footprint& A, const Footprint& B) {
    check_square(call, A);
    require_shape(call, "B", B, side == Side::left ? A.rows : B.rows,
                  side == Side::left ? B.cols : A.rows);
    require_apart(call, "A and B", A, B);
}

void check_symm(const char* call, Side side, const Footprint& A, const Footprint& B,
                const Footprint& C) {
    const Index order = side == Side::left ? C.rows : C.cols;
    require_shape(call, "A", A, order, order);
    require_shape(call, "B", B, C.rows, C.cols);
    require_output_apart(call, A, B, C);
}

void check_update(Form form, bool complex, Op op, const Footprint& A, const Footprint& B,
                  const Footprint& C) {
    if (complex && op == (form.hermitian ? Op::transpose : Op::adjoint)) {
        refuse(form.name, form.hermitian ? ": op is transpose; expected none or adjoint"
                                         : ": op is adjoint; expected none or transpose");
    }
    require_shape(form.name, "C", C, C.rows, C.rows);
    require_oriented(form.name, "A", op, A, C.rows, inner_size(op, A));
    require_shape(form.name, "B", B, A.rows, A.cols);
    require_output_apart(form.name, A, B, C);
}

void check_pivots(std::span<const Index> pivots, Index order) {
    if (std::ssize(pivots) != order)
        refuse("getrs: there are ", pivots.size(), " pivots; expected ", order);
    for (Index k = 0; k < order; ++k) {
        if (pivots[k] < k || pivots[k] >= order)
            refuse("getrs: pivot ", k, " is ", pivots[k], "; expected ", k, " to ", order - 1);
    }
}

}  // namespace krylith::detail
