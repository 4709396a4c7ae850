#pragma once

#include "bindings/petsc/calls.hpp"

namespace krylith::petsc {

/// The solve of the KSP above, which a PC meets only just before it begins.
struct KspSolve {
    KspSolve(KSP ksp, Vec b);

    /// The method needs a PC that is the same linear map each time.
    bool needs_linear;
    /// It applies the PC to its residuals, and not to vectors of a basis.
    bool passes_residuals;
    /// It has no test, and runs a fixed number of iterations.
    bool has_no_norm;
    /// The true residual at which it would be content.
    PetscReal goal;
    /// PETSc itself removes the part of b outside the range.
    bool projects_b;
};

/// What a KSP is to say of a solve that it has handed over.
KSPConvergedReason reason_for(const Report& report, bool meets_atol, bool has_no_norm);

}  // namespace krylith::petsc
