#include "bindings/petsc/calls.hpp"

namespace krylith::petsc {
namespace {

struct Shell {
    Operator<PetscScalar> A;
    Matrix<PetscScalar> block;
    MultiVector<PetscScalar> in_domain{A.domain()}, in_range{A.range()};

    static Shell& of(Mat shell) {
        Shell* context = nullptr;
        call(MatShellGetContext(shell, &context));
        return *context;
    }
};

template <Op op>
PetscErrorCode multiply(Mat matrix, Vec x, Vec y) {
    return guarded([&] {
        Shell& shell = Shell::of(matrix);
        const View<PetscScalar> in = op == Op::none ? shell.in_domain : shell.in_range;
        const View<PetscScalar> out = op == Op::none ? shell.in_range : shell.in_domain;
        upload_vec(x, in);
        shell.A.apply(in, out, op);
        download_vec(out, y);
    });
}

PetscErrorCode get_diagonal(Mat matrix, Vec diagonal) {
    return guarded([&] {
        const Shell& shell = Shell::of(matrix);
        detail::require_square("MatGetDiagonal", shell.A.range(), shell.A.domain());
        download_vec(shell.block.diagonal(), diagonal);
    });
}

PetscErrorCode destroy_shell(Mat matrix) {
    return guarded([&] { delete &Shell::of(matrix); });
}

PetscErrorCode make_shell(MPI_Comm comm, const Operator<PetscScalar>& A,
                          const Matrix<PetscScalar>& block, Mat* shell) {
    return guarded([&] {
        int size = 0;
        MPI_Comm_size(comm, &size);
        const auto& distribution = A.range().distribution();
        if (const Index ranks = distribution ? std::ssize(distribution->starts) - 1 : 1;
            ranks != size)
            detail::refuse("create_shell: comm has ", size, " ranks; expected ", ranks,
                           ", as A has");
        if (std::max(A.range().global_rows(), A.domain().global_rows()) >
            std::numeric_limits<PetscInt>::max())
            detail::refuse("create_shell: A is too large for this PETSc's indices");
        auto context = std::make_unique<Shell>(Shell{A, block});
        call(MatCreateShell(comm, static_cast<PetscInt>(A.rows()), static_cast<PetscInt>(A.cols()),
                            PETSC_DETERMINE, PETSC_DETERMINE, context.get(), shell));
        const auto set = [&](MatOperation operation, auto* function) {
            call(MatShellSetOperation(*shell, operation, reinterpret_cast<void (*)()>(function)));
        };
        set(MATOP_MULT, &multiply<Op::none>);
        set(MATOP_MULT_TRANSPOSE, &multiply<Op::transpose>);
        set(MATOP_GET_DIAGONAL, &get_diagonal);
        set(MATOP_DESTROY, &destroy_shell);
        std::ignore = context.release();
    });
}

}  // namespace

PetscErrorCode create_shell(MPI_Comm comm, const mpi::Matrix<PetscScalar>& A, Mat* shell) {
    return make_shell(comm, A, A.block(), shell);
}

PetscErrorCode create_shell(const Matrix<PetscScalar>& A, Mat* shell) {
    return make_shell(PETSC_COMM_SELF, A, A, shell);
}

}  // namespace krylith::petsc
