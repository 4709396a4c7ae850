// A PETSc program that knows nothing of Krylith, and is not linked to it.

#include <petscksp.h>

int main(int argc, char** argv) {
    PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
    Mat A = nullptr;
    PetscCall(MatCreateAIJ(PETSC_COMM_WORLD, 50, 50, PETSC_DETERMINE, PETSC_DETERMINE, 1, nullptr,
                           0, nullptr, &A));
    Vec x = nullptr, b = nullptr;
    PetscCall(MatCreateVecs(A, &x, &b));
    PetscCall(VecSetRandom(b, nullptr));
    PetscCall(MatDiagonalSet(A, b, INSERT_VALUES));
    KSP ksp = nullptr;
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
    PetscCall(KSPSetOperators(ksp, A, A));
    PetscCall(KSPSetFromOptions(ksp));
    PetscCall(KSPSolve(ksp, b, x));
    PetscReal error = 0;
    PetscCall(VecShift(x, -1));
    PetscCall(VecNorm(x, NORM_INFINITY, &error));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "x is %s\n", error < 1e-6 ? "right" : "wrong"));
    PetscCall(KSPDestroy(&ksp));
    PetscCall(VecDestroy(&x));
    PetscCall(VecDestroy(&b));
    PetscCall(MatDestroy(&A));
    return PetscFinalize();
}
