#include <petsc/private/kspimpl.h>
#include <petsc/private/pcimpl.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "bindings/petsc/engine.hpp"
#include "bindings/petsc/ksp_solve.hpp"

namespace krylith::petsc {
namespace {

constexpr const char* pc_type = "krylith";

struct Plug {
    enum class Role {
        /// From -pc_type: under a Richardson KSP, a solver of ours takes over the whole solve.
        by_type,
        whole_solve,
        preconditioner,
    };

    Role role = Role::by_type;
    std::unique_ptr<Engine> engine{};
    Points points{};
    /// Empty until PETSc's database has been read.
    std::optional<Options> options{};
    /// The last one, whether it still runs, and whether its b lies in the range.
    std::optional<KspSolve> ksp{};
    bool is_in_solve = false, projects = false;
    /// Of a solve that the KSP has handed over.
    std::optional<PetscReal> residual{};

    static Plug& of(PC pc) { return *static_cast<Plug*>(pc->data); }
    void make_engine(PC pc) {
        if (!options) call(options.emplace().read_for(pc));
        if (!engine)
            engine = std::make_unique<Engine>(pc, *options, role == Role::whole_solve, points);
    }
    /// Whether it is for us to choose between one cycle and a solve.
    bool chooses() const {
        return role == Role::by_type && engine && options.value().is_left_open();
    }
    Engine& up_to_date(PC pc, bool renew) {
        make_engine(pc);
        if (chooses() && ksp && ksp->needs_linear) engine->prefer_multigrid();
        engine->follow(pc, renew);
        return *engine;
    }
    bool replaces_ksp() const {
        return role == Role::whole_solve || (role == Role::by_type && engine->is_solver() &&
                                             !options.value().has_own_stop_rule());
    }
};

bool has_one_matrix(PC pc) {
    Mat system = nullptr;
    call(PCGetOperators(pc, &system, nullptr));
    return system == pmat_of(pc);
}

/// The one hook through which a KSP hands its tolerances and its first guess to a PC.
PetscErrorCode solve_for_ksp(PC pc, Vec b, Vec x, Vec /*work*/, PetscReal rtol, PetscReal atol,
                             PetscReal /*divergence*/, PetscInt limit, PetscBool from_zero,
                             PetscInt* iterations, PCRichardsonConvergedReason* reason) {
    return guarded([&] {
        if (!has_one_matrix(pc))
            detail::refuse(
                "Amat and Pmat have come to differ; turn KSPSetReusePreconditioner off once");
        Plug& plug = Plug::of(pc);
        Engine& engine = plug.up_to_date(pc, false);
        KSPConvergedReason outcome = KSP_DIVERGED_PC_FAILED;
        *iterations = 0;
        if (!engine.has_failed()) {
            const Report& report =
                engine.solve_for_ksp(b, x, from_zero == PETSC_TRUE,
                                     {.rtol = rtol, .atol = atol, .max_iterations = limit});
            *iterations = static_cast<PetscInt>(report.iterations);
            PetscReal size = 0;
            call(VecNorm(b, NORM_2, &size));
            plug.residual = report.residual * size;
            const bool is_fixed = plug.is_in_solve && plug.ksp.value().has_no_norm;
            if (!engine.has_failed()) outcome = reason_for(report, *plug.residual < atol, is_fixed);
        }
        if (engine.has_failed()) call(PCSetFailedReason(pc, engine.failed_reason()));
        // The KSP reads it as its own kind of reason, which has more values.
        static_assert(sizeof outcome == sizeof *reason);
        std::memcpy(reason, &outcome, sizeof outcome);
    });
}

PetscErrorCode set_up(PC pc) {
    return guarded([&] {
        Plug& plug = Plug::of(pc);
        plug.make_engine(pc);
        if (plug.chooses() && !plug.ksp) return;
        const Engine& engine = plug.up_to_date(pc, true);
        call(PCSetFailedReason(pc, engine.has_failed() ? engine.failed_reason() : PC_NOERROR));
        // With a Pmat of its own, the KSP iterates around our solves.
        pc->ops->applyrichardson =
            plug.replaces_ksp() && has_one_matrix(pc) ? solve_for_ksp : nullptr;
    });
}

/// PETSc 3.18 starts a solve with the reason that the last one ended with, so that one failure
/// would fail all later solves. It has no public way to reset that.
void forget_old_failure(PC pc, KSP ksp) {
    Plug& plug = Plug::of(pc);
    // Without KSPSetOperators, new values reach the set-up only when the PC is applied.
    if (plug.engine && plug.engine->has_failed() && plug.up_to_date(pc, false).has_failed()) return;
    call(PCSetFailedReason(pc, PC_NOERROR));
    if (ksp->reason == KSP_DIVERGED_PC_FAILED) ksp->reason = KSP_CONVERGED_ITERATING;
}

PetscErrorCode before_solve(PC pc, KSP ksp, Vec b, Vec /*x*/) {
    return guarded([&] {
        Plug& plug = Plug::of(pc);
        const KspSolve now(ksp, b);
        const std::optional<KspSolve> earlier = std::exchange(plug.ksp, now);
        if (plug.chooses() && (!earlier || earlier->needs_linear != now.needs_linear)) {
            if (earlier || plug.engine->is_built()) plug.engine.reset();
        }
        if (!plug.engine ||
            (plug.chooses() && !plug.engine->is_built() && !plug.engine->has_failed()))
            call(set_up(pc));
        forget_old_failure(pc, ksp);
        // A b that is really outside the range must fail, and not be solved for in part.
        plug.projects = now.projects_b || plug.engine->outside_range(b) <= now.goal;
        plug.is_in_solve = true;
        plug.residual.reset();
    });
}

PetscErrorCode after_solve(PC pc, KSP ksp, Vec /*b*/, Vec /*x*/) {
    Plug& plug = Plug::of(pc);
    plug.is_in_solve = false;
    if (plug.residual) ksp->rnorm = *plug.residual;
    return {};
}

template <class Items>
PetscErrorCode set_from_options(PC pc, Items items) {
    return guarded([&] {
        Plug& plug = Plug::of(pc);
        Options options = plug.options.value_or(Options());
        call(options.read(items));
        if (options != plug.options) plug.engine.reset();
        plug.options = options;
    });
}

/// A KSP sees a PC's failure only by an Inf in its output. It would take a zero for convergence.
void fail(PC pc, PCFailedReason reason, Vec x) {
    call(PCSetFailedReason(pc, reason));
    PetscInt count = 0;
    PetscScalar* values = nullptr;
    call(VecGetLocalSize(x, &count));
    call(VecGetArrayWrite(x, &values));
    std::fill_n(values, count, std::numeric_limits<PetscReal>::infinity());
    call(VecRestoreArrayWrite(x, &values));
}

template <Op op>
PetscErrorCode precondition(PC pc, Vec b, Vec x) {
    return guarded([&] {
        Plug& plug = Plug::of(pc);
        Engine& engine = plug.up_to_date(pc, false);
        if (engine.has_failed()) return fail(pc, engine.failed_reason(), x);
        if (!engine.is_solver()) return engine.apply(b, x, op);
        if (op != Op::none)
            detail::refuse(
                "a transposed solve needs a -pc_krylith_config that names a preconditioner");
        const bool as_asked = engine.solve_as_pc(
            b, x, plug.is_in_solve && plug.projects,
            plug.is_in_solve && plug.ksp.value().passes_residuals ? plug.ksp.value().goal : 0);
        // At the rounding floor x is as good as any, so a flexible method may go on with it.
        if (!as_asked && engine.report().residual_floor == 0) return fail(pc, PC_SUBPC_ERROR, x);
        call(PCSetFailedReason(pc, as_asked ? PC_NOERROR : PC_SUBPC_ERROR));
    });
}

PetscErrorCode view(PC pc, PetscViewer viewer) {
    return guarded([&] {
        PetscBool is_text = PETSC_FALSE;
        call(PetscObjectTypeCompare(reinterpret_cast<PetscObject>(viewer), PETSCVIEWERASCII,
                                    &is_text));
        const auto& engine = Plug::of(pc).engine;
        std::istringstream lines(engine && is_text == PETSC_TRUE ? engine->describe() : "");
        for (std::string line; std::getline(lines, line);)
            call(PetscViewerASCIIPrintf(viewer, "%s\n", line.c_str()));
    });
}

PetscErrorCode reset_plug(PC pc) {
    return guarded([&] { Plug::of(pc).engine.reset(); });
}

PetscErrorCode set_coordinates(PC pc, PetscInt dimensions, PetscInt count, PetscReal* values) {
    return guarded([&] {
        Plug::of(pc).points = {dimensions, {values, values + Index{dimensions} * count}};
        Plug::of(pc).engine.reset();
    });
}

void answer_coordinates_with(PC pc, decltype(&set_coordinates) function) {
    call(PetscObjectComposeFunction(reinterpret_cast<PetscObject>(pc), "PCSetCoordinates_C",
                                    function));
}

PetscErrorCode destroy_plug(PC pc) {
    return guarded([&] {
        delete static_cast<Plug*>(std::exchange(pc->data, nullptr));
        answer_coordinates_with(pc, nullptr);
    });
}

PetscErrorCode create_plug(PC pc) {
    return guarded([&] {
        pc->data = new Plug;
        pc->ops->setup = set_up;
        pc->ops->presolve = before_solve;
        pc->ops->postsolve = after_solve;
        pc->ops->setfromoptions = set_from_options;
        pc->ops->apply = precondition<Op::none>;
        pc->ops->applytranspose = precondition<Op::transpose>;
        pc->ops->view = view;
        pc->ops->reset = reset_plug;
        pc->ops->destroy = destroy_plug;
        answer_coordinates_with(pc, set_coordinates);
    });
}

void install(PC pc, Plug::Role role) {
    call(register_pc());
    // An earlier plug goes with its type.
    call(PCSetType(pc, PCNONE));
    call(PCSetType(pc, pc_type));
    Plug::of(pc).role = role;
}

}  // namespace

PetscErrorCode register_pc() { return PCRegister(pc_type, create_plug); }

PetscErrorCode attach(PC pc) {
    return guarded([&] { install(pc, Plug::Role::preconditioner); });
}

PetscErrorCode attach(KSP ksp) {
    return guarded([&] {
        PC pc = nullptr;
        call(KSPSetType(ksp, KSPRICHARDSON));
        call(KSPGetPC(ksp, &pc));
        install(pc, Plug::Role::whole_solve);
    });
}

}  // namespace krylith::petsc
