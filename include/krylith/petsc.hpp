#pragma once

#include <petscksp.h>

#include <krylith/mpi.hpp>

// Our solvers and matrices inside PETSc; link krylith::petsc. Errors are PETSc's, and nothing here
// throws. The options, after the PC's prefix, are read by `PCSetFromOptions`, or without
// such a call when the PC is set up:
//   -pc_krylith_config                        the text of a `Config`; by default `auto`
//   -pc_krylith_solver, -pc_krylith_precond   its method and its `pc`, in place of that text
//   -pc_krylith_device                        auto, host, cuda or cuda:N
//   -pc_krylith_rtol, -pc_krylith_max_it      for each application as a preconditioner
namespace krylith::petsc {

/// Adds `-pc_type krylith`. Call it after `PetscInitialize`. A config that names a preconditioner
/// is applied once for each `PCApply`, under any KSP. One that names a solver acts as in
/// `attach(pc)`, and under `-ksp_type richardson` as in `attach(ksp)`. With no option, it is
/// one cycle of multigrid, or the solver `auto` under a KSP that is flexible, preonly or
/// richardson.
PetscErrorCode register_pc();

/// Makes each `KSPSolve` one solve of ours, for an assembled matrix, with the KSP's tolerances,
/// iteration limit and first guess. The KSP reports our iteration count and our outcome.
PetscErrorCode attach(KSP ksp);

/// Makes each application of `pc` a solve of ours from zero, for `KSPPREONLY` or a flexible method.
/// One that misses its tolerance marks the PC as failed, unless -pc_krylith_max_it ended it.
PetscErrorCode attach(PC pc);

/// A shell matrix with `MatMult`, `MatMultTranspose` and `MatGetDiagonal`, which keeps A alive.
/// Each product uploads x and downloads y. `comm` has the ranks of A's communicator.
PetscErrorCode create_shell(MPI_Comm comm, const mpi::Matrix<PetscScalar>& A, Mat* shell);
/// The same for one process's matrix, on `PETSC_COMM_SELF`.
PetscErrorCode create_shell(const Matrix<PetscScalar>& A, Mat* shell);

}  // namespace krylith::petsc
