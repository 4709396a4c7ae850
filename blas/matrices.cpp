#include "blas/operand.hpp"
#include "blas/shapes.hpp"
#include "blas/vendor.hpp"

namespace krylith::detail {
namespace {

/// The three matrices of a call that writes C.
template <Scalar T>
struct Operands {
    Operands(const char* call, const View<const T>& A, const View<const T>& B, const View<T>& C)
        : a(call, "A", A, C.device()), b(call, "B", B, C.device()), c(call, "C", C, C.device()) {}
    ColumnMajor<const T> a, b;
    ColumnMajor<T> c;
};

/// One triangle of C = alpha A op(B) + beta C, for the host's BLAS, which has no routine for it.
template <Scalar T>
void update_by_halves(Uplo uplo, Op op_a, Op op_b, T alpha, const View<const T>& A,
                      const View<const T>& B, T beta, const View<T>& C) {
    const Index order = C.rows(), half = order / 2;
    if (order == 1) {
        const bool hermitian = op_a == Op::adjoint || op_b == Op::adjoint;
        if (hermitian) *C.data() = std::real(*C.data());
        blas::gemm(op_a, op_b, alpha, A, B, beta, C);
        if (hermitian) *C.data() = std::real(*C.data());
        return;
    }
    const Index first[] = {0, half}, count[] = {half, order - half};
    const auto part = [&](const View<const T>& matrix, int k) {
        return op_a == Op::none ? matrix.block(first[k], 0, count[k], matrix.cols())
                                : matrix.columns(first[k], count[k]);
    };
    const auto block = [&](int i, int j) {
        return C.block(first[i], first[j], count[i], count[j]);
    };
    for (const int k : {0, 1})
        update_by_halves(uplo, op_a, op_b, alpha, part(A, k), part(B, k), beta, block(k, k));
    const int i = uplo == Uplo::lower ? 1 : 0;
    blas::gemm(op_a, op_b, alpha, part(A, i), part(B, 1 - i), beta, block(i, 1 - i));
}

/// `Alpha` and `Beta` are real where the routine wants them so.
template <class Alpha, class Beta, Scalar T, class Routine, class... SecondMatrix>
void call_update(const Routine& routine, Uplo uplo, Op op, T alpha, ColumnMajor<const T>& a, T beta,
                 ColumnMajor<T>& c, SecondMatrix... b) {
    const auto as = []<class Factor>(T value, Factor /*type*/) -> Factor {
        if constexpr (std::same_as<Factor, T>)
            return value;
        else
            return std::real(value);
    };
    const View<const T> A = a.view();
    call(A.device(), routine, uplo, for_type<T>(op), c.view().rows(), inner_size(op, A.footprint()),
         as(alpha, Alpha{}), a.data(), a.ld(), b..., as(beta, Beta{}), c.data(), c.ld());
}

template <Scalar T, class Routine>
void call_triangular(const Routine& routine, Triangular form, T alpha, const View<const T>& A,
                     const View<T>& B) {
    check_sided(routine.name, form.side, A.footprint(), B.footprint());
    ColumnMajor a(routine.name, "A", A, B.device());
    ColumnMajor b(routine.name, "B", B, B.device());
    if (B.rows() == 0 || B.cols() == 0) return;
    call(B.device(), routine, form.side, form.uplo, for_type<T>(form.op), form.diag, B.rows(),
         B.cols(), alpha, a.data(), a.ld(), b.data(), b.ld());
    b.write_back();
}

}  // namespace

template <Scalar T>
void MatrixBlas<T>::gemm(Op op_a, Op op_b, T alpha, In A, In B, T beta, Out C) {
    check_gemm(op_a, op_b, A.footprint(), B.footprint(), C.footprint());
    auto [a, b, c] = Operands<T>("gemm", A, B, C);
    const Index terms = inner_size(op_a, A.footprint());
    if (terms == 0) return beta == T(0) ? fill(C, 0) : scale(beta, C);
    call(C.device(), KRYLITH_ROUTINE(gemm, gemm), for_type<T>(op_a), for_type<T>(op_b), C.rows(),
         C.cols(), terms, alpha, a.data(), a.ld(), b.data(), b.ld(), beta, c.data(), c.ld());
    c.write_back();
}

template <Scalar T>
void MatrixBlas<T>::symm(Form form, Side side, Uplo uplo, T alpha, In A, In B, T beta, Out C) {
    check_symm(form.name, side, A.footprint(), B.footprint(), C.footprint());
    auto [a, b, c] = Operands<T>(form.name, A, B, C);
    call(C.device(), form.hermitian ? KRYLITH_ROUTINE(symm, hemm) : KRYLITH_ROUTINE(symm, symm),
         side, uplo, C.rows(), C.cols(), alpha, a.data(), a.ld(), b.data(), b.ld(), beta, c.data(),
         c.ld());
    c.write_back();
}

template <Scalar T>
void MatrixBlas<T>::update(Form form, Uplo uplo, Op op, T alpha, In A, In B, T beta, Out C) {
    using R = Real<T>;
    check_update(form, is_complex<T>, op, A.footprint(), B.footprint(), C.footprint());
    auto [a, b, c] = Operands<T>(form.name, A, B, C);
    if (C.rows() == 0) return;
    if (inner_size(op, A.footprint()) == 0) {
        // Without terms, the routines may not scale C.
        const MultiVector<T> zeros(C.device(), C.rows());
        return update(form, uplo, Op::none, 0, zeros, zeros, beta, C);
    }

    if (form.terms == Form::Terms::a_a) {
        if (form.hermitian) {
            call_update<R, R>(KRYLITH_ROUTINE(syrk, herk), uplo, op, alpha, a, beta, c);
        } else {
            call_update<T, T>(KRYLITH_ROUTINE(syrk, syrk), uplo, op, alpha, a, beta, c);
        }
    } else if (form.terms == Form::Terms::a_b && !C.device().is_cuda()) {
        update_by_halves(uplo, op, op == Op::none ? mirror_op(form) : Op::none, alpha, a.view(),
                         b.view(), beta, c.view());
    } else if (form.hermitian) {
        auto routine = KRYLITH_ROUTINE(syr2k, her2k);
        if (form.terms == Form::Terms::a_b)
            routine.on_cuda = KRYLITH_CUBLAS(Ssyrkx, Dsyrkx, Cherkx, Zherkx);
        call_update<T, R>(routine, uplo, op, alpha, a, beta, c, b.data(), b.ld());
    } else {
        auto routine = KRYLITH_ROUTINE(syr2k, syr2k);
        if (form.terms == Form::Terms::a_b)
            routine.on_cuda = KRYLITH_CUBLAS(Ssyrkx, Dsyrkx, Csyrkx, Zsyrkx);
        call_update<T, T>(routine, uplo, op, alpha, a, beta, c, b.data(), b.ld());
    }
    c.write_back();
}

template <Scalar T>
void MatrixBlas<T>::trmm(Triangular form, T alpha, In A, Out B) {
    const auto routine = KRYLITH_ROUTINE(trmm, trmm);
    // cuBLAS writes to a third matrix, which may be B.
    const auto in_place = [apart = routine.on_cuda](auto handle, auto... arguments) {
        const std::tuple all(arguments...);
        constexpr std::size_t count = sizeof...(arguments);
        return std::invoke(apart, handle, arguments..., std::get<count - 2>(all),
                           std::get<count - 1>(all));
    };
    call_triangular(routine_of("trmm", routine.on_host, in_place), form, alpha, A, B);
}

template <Scalar T>
void MatrixBlas<T>::trsm(Triangular form, T alpha, In A, Out B) {
    call_triangular(KRYLITH_ROUTINE(trsm, trsm), form, alpha, A, B);
}

KRYLITH_INSTANTIATE_CLASS(MatrixBlas);

}  // namespace krylith::detail
