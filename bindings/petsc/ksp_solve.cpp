#include "bindings/petsc/ksp_solve.hpp"

namespace krylith::petsc {

KspSolve::KspSolve(KSP ksp, Vec b) {
    const auto is_any = [&](auto... types) {
        PetscBool is = PETSC_FALSE;
        call(PetscObjectTypeCompareAny(reinterpret_cast<PetscObject>(ksp), &is, types..., ""));
        return is == PETSC_TRUE;
    };
    passes_residuals = is_any(KSPRICHARDSON, KSPFCG, KSPGCR, KSPCG);
    needs_linear = !is_any(KSPPREONLY, KSPRICHARDSON, KSPFGMRES, KSPPIPEFGMRES, KSPFCG, KSPPIPEFCG,
                           KSPGCR, KSPPIPEGCR, KSPFBCGS, KSPFBCGSR);
    KSPNormType norm = KSP_NORM_DEFAULT;
    call(KSPGetNormType(ksp, &norm));
    has_no_norm = norm == KSP_NORM_NONE;
    PetscReal rtol = 0, atol = 0, b_norm = 0;
    call(KSPGetTolerances(ksp, &rtol, &atol, nullptr, nullptr));
    call(VecNorm(b, NORM_2, &b_norm));
    goal = std::max(rtol * b_norm, atol);
    Mat matrix = nullptr;
    MatNullSpace left = nullptr;
    call(KSPGetOperators(ksp, nullptr, &matrix));
    call(MatGetTransposeNullSpace(matrix, &left));
    projects_b = left != nullptr;
}

KSPConvergedReason reason_for(const Report& report, bool meets_atol, bool has_no_norm) {
    const bool has_run_out = report.status == Status::iteration_limit || report.residual_floor > 0;
    if (has_no_norm && has_run_out) return KSP_CONVERGED_ITS;
    switch (report.status) {
        case Status::converged:
            return meets_atol ? KSP_CONVERGED_ATOL : KSP_CONVERGED_RTOL;
        case Status::iteration_limit:
            return KSP_DIVERGED_ITS;
        case Status::indefinite_operator:
            return KSP_DIVERGED_INDEFINITE_MAT;
        case Status::indefinite_preconditioner:
            return KSP_DIVERGED_INDEFINITE_PC;
        case Status::non_finite:
            return KSP_DIVERGED_NANORINF;
        default:
            return KSP_DIVERGED_BREAKDOWN;
    }
}

}  // namespace krylith::petsc
