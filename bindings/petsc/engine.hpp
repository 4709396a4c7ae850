#pragma once

#include "bindings/petsc/knowledge.hpp"
#include "bindings/petsc/mirror.hpp"
#include "bindings/petsc/options.hpp"

namespace krylith::petsc {

/// What lives from the first set-up of a PC to its end: our copy of its matrix, and what the
/// options database describes, built on that.
class Engine {
public:
    Engine(PC pc, const Options& options, bool needs_solver, Points points);

    /// PETSc skips the set-up if it is told to reuse the preconditioner. Ours is then kept too,
    /// but the system that is solved is always the present one. Otherwise a solver of ours looks
    /// after its own, and a preconditioner alone is refreshed.
    void follow(PC pc, bool renew);
    /// The preconditioner refused the present matrix, and no solve got by with the earlier one.
    bool has_failed() const { return !failure_.empty(); }
    PCFailedReason failed_reason() const { return failed_reason_; }
    bool is_built() const { return is_built_; }
    bool is_solver() const { return detail::is_solver(config_); }
    /// Before the first `follow`: one multigrid cycle, if the matrix's diagonal has one sign.
    void prefer_multigrid() { prefers_multigrid_ = true; }

    /// With the KSP's tolerances, but for those that the config names.
    const Report& solve_for_ksp(Vec b, Vec x, bool from_zero, Tolerances tolerances);
    /// From zero, with the PC's own tolerances. Returns whether it ended as it was asked to, or b
    /// is at most `enough` anyway. With `projects`, it solves for b's part in the range.
    bool solve_as_pc(Vec b, Vec x, bool projects, double enough);
    /// The norm of b's part outside the range, as far as PETSc's null spaces tell.
    double outside_range(Vec b);
    const Report& report() const { return report_; }
    /// One product of a preconditioner.
    void apply(Vec b, Vec x, Op op);

    std::string describe() const;

private:
    void set_up(PC pc);
    void solve(Vec x, bool from_zero, const Tolerances& tolerances);
    void note_failure(const std::string& cause, PCFailedReason reason);

    Config config_;
    Tolerances own_;
    Points points_;
    Mirror mirror_;
    bool prefers_multigrid_ = false;
    bool is_built_ = false, is_outdated_ = false;
    /// Whether PETSc has held a solver's preconditioner since its last set-up.
    bool was_held_ = false;
    std::string failure_, told_;
    PCFailedReason failed_reason_ = PC_NOERROR;
    std::vector<PetscObjectId> null_spaces_;
    /// |x| / |b| of the last solve as a PC that converged.
    double gain_ = 0;
    /// Orthonormal vectors that A's adjoint maps to zero.
    std::optional<MultiVector<PetscScalar>> left_null_;
    std::optional<Solver<PetscScalar>> solver_;
    std::optional<Operator<PetscScalar>> built_;
    MultiVector<PetscScalar> b_{mirror_.matrix().device(), 0}, x_{mirror_.matrix().device(), 0};
    Report report_;
};

inline Mat pmat_of(PC pc) {
    Mat matrix = nullptr;
    call(PCGetOperators(pc, nullptr, &matrix));
    return matrix;
}

}  // namespace krylith::petsc
