// An ordinary PETSc program, in which one line moves the solve to the GPU.
// Try: mpirun -n 2 example_petsc -pc_krylith_precond amg -ksp_converged_reason -ksp_view

#include <krylith/petsc.hpp>

int main(int argc, char** argv) {
    PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
    const PetscInt order = 200;
    PetscInt first = 0, end = 0;
    Mat A = nullptr;
    PetscCall(MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, order, order, 3, nullptr,
                           2, nullptr, &A));
    PetscCall(MatGetOwnershipRange(A, &first, &end));
    for (PetscInt row = first; row < end; ++row) {
        const PetscInt columns[] = {row - 1, row, row + 1 < order ? row + 1 : -1};
        const PetscScalar values[] = {-1, 2.1, -1};
        PetscCall(MatSetValues(A, 1, &row, 3, columns, values, INSERT_VALUES));
    }
    PetscCall(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
    Vec x = nullptr, b = nullptr;
    PetscCall(MatCreateVecs(A, &x, &b));
    PetscCall(VecSet(x, 1));
    PetscCall(MatMult(A, x, b));

    KSP ksp = nullptr;
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
    PetscCall(KSPSetOperators(ksp, A, A));
    PetscCall(krylith::petsc::attach(ksp));
    PetscCall(KSPSetFromOptions(ksp));
    PetscCall(KSPSolve(ksp, b, x));

    PetscReal error = 0;
    PetscCall(VecShift(x, -1));
    PetscCall(VecNorm(x, NORM_INFINITY, &error));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "error %g\n", static_cast<double>(error)));
    PetscCall(KSPDestroy(&ksp));
    PetscCall(VecDestroy(&x));
    PetscCall(VecDestroy(&b));
    PetscCall(MatDestroy(&A));
    PetscCall(PetscFinalize());
    return error < 1e-3 ? 0 : 1;
}
