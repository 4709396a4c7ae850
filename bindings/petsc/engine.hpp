#pragma once

#include "bindings/petsc/knowledge.hpp"
#include "bindings/petsc/mirror.hpp"

namespace krylith::petsc {

/// What lives from the first set-up of a PC to its end: our copy of its matrix, and what the
/// options database describes, built on that.
class Engine {
public:
    /// With `needs_solver`, a config that names only a preconditioner gets a method around it.
    Engine(PC pc, bool needs_solver, Points points);

    /// PETSc skips the set-up if it is told to reuse the preconditioner. Ours is then kept too,
    /// but the system that is solved is always the present one. Otherwise a solver of ours looks
    /// after its own, and a preconditioner alone is refreshed.
    void follow(PC pc, bool renew);
    /// The preconditioner refused the present matrix, and no solve got by with the earlier one.
    bool has_failed() const { return !failure_.empty(); }
    bool is_built() const { return is_built_; }
    bool is_solver() const { return detail::is_solver(config_); }
    /// No option says what it should be.
    bool is_left_open() const { return is_left_open_; }
    /// Before the first `follow`: one multigrid cycle, if the matrix's diagonal has one sign.
    void prefer_multigrid() { prefers_multigrid_ = true; }
    bool has_own_stop_options() const { return own_.rtol || own_.max_iterations; }

    /// With the KSP's tolerances, but for those that the config names.
    const Report& solve_for_ksp(Vec b, Vec x, bool from_zero, Tolerances tolerances);
    /// From zero, with the PC's own tolerances. Returns whether it ended as it was asked to.
    bool solve_as_pc(Vec b, Vec x);
    const Report& report() const { return report_; }
    /// One product of a preconditioner.
    void apply(Vec b, Vec x, Op op);

    std::string describe() const;

private:
    void set_up(PC pc);
    void solve(Vec b, Vec x, bool from_zero, const Tolerances& tolerances);

    Config config_;
    Tolerances own_;
    Points points_;
    Mirror mirror_;
    bool is_left_open_, prefers_multigrid_ = false;
    bool is_built_ = false, is_outdated_ = false;
    /// Whether PETSc has held a solver's preconditioner since its last set-up.
    bool was_held_ = false;
    std::string failure_;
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
