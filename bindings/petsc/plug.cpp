#include <petsc/private/kspimpl.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "bindings/petsc/mirror.hpp"
#include "recipes/traits.hpp"

namespace krylith::petsc {
namespace {

using T = PetscScalar;

struct Options {
    std::string solver, precond, device;
    std::optional<double> rtol;
    std::optional<Index> max_iterations;

    explicit Options(PC pc) {
        const char* prefix = nullptr;
        call(PCGetOptionsPrefix(pc, &prefix));
        for (const auto& [name, target] :
             {std::pair("-pc_krylith_solver", &solver), std::pair("-pc_krylith_precond", &precond),
              std::pair("-pc_krylith_device", &device)}) {
            char text[64] = "";
            call(PetscOptionsGetString(nullptr, prefix, name, text, sizeof text, nullptr));
            *target = text;
        }
        PetscReal real = 0;
        PetscInt integer = 0;
        PetscBool given = PETSC_FALSE;
        call(PetscOptionsGetReal(nullptr, prefix, "-pc_krylith_rtol", &real, &given));
        if (given == PETSC_TRUE) rtol = real;
        call(PetscOptionsGetInt(nullptr, prefix, "-pc_krylith_max_it", &integer, &given));
        if (given == PETSC_TRUE) max_iterations = integer;

        std::vector<std::string> known = recipes::preconditioner_names();
        known.insert(known.end(), {"lu", "cholesky", "none"});
        if (!precond.empty() && std::find(known.begin(), known.end(), precond) == known.end())
            recipes::refuse_name("the preconditioner", precond, known);
    }
};

mpi::Communicator ranks_of(PC pc, const std::string& device_name) {
    const int turn = mpi::rank_on_node(comm_of(pc));
    std::optional<Device> device;
    // A device may be missing on one node only.
    mpi::Communicator(comm_of(pc), Device::host()).together([&] {
        device = recipes::device_named(device_name.empty() ? "auto" : device_name, turn);
    });
    return {comm_of(pc), device.value()};
}

Mat pmat_of(PC pc) {
    Mat matrix = nullptr;
    call(PCGetOperators(pc, nullptr, &matrix));
    return matrix;
}

/// What lives from the first set-up of a PC to its end.
class Engine {
public:
    explicit Engine(PC pc) : options(pc), mirror_(ranks_of(pc, options.device), pmat_of(pc)) {}

    /// PETSc skips the set-up if it is told to reuse the preconditioner. Ours is then kept too,
    /// but the system that is solved is always the present one.
    void follow(PC pc, bool renew) {
        const Mirror::Change change = mirror_.follow(pmat_of(pc));
        if (change == Mirror::Change::pattern) built_ = false;
        outdated_ = outdated_ || change == Mirror::Change::values;
        if (has_failed() ? change == Mirror::Change::none : built_ && !(outdated_ && renew)) return;
        const recipes::AnyMatrix<T> A = mirror_.matrix();
        const auto [method, precond] = choose(A);
        const bool keeps = std::exchange(built_, false) && precond == precond_;
        if (!keeps || method != method_) solver_.reset();
        method_ = method;
        failure_.clear();
        try {
            if (keeps && M_) M_->refresh();
            if (!keeps) build(pc, A, precond);
        } catch (const Error& error) {
            // The names were checked, so it is the matrix's values: a time stepper tries others.
            if (error.kind() != Error::Kind::bad_input) throw;
            failure_ = error.what();
            call(PetscInfo(pc, "Krylith: %s\n", error.what()));
            return;
        }
        built_ = true;
        outdated_ = false;
    }

    /// The preconditioner refused the present matrix.
    bool has_failed() const { return !failure_.empty(); }

    const Report& solve(Vec b, Vec x, bool from_zero, const SolveOptions& wanted) {
        upload_vec(b, b_);
        from_zero ? fill(x_, 0) : upload_vec(x, x_);
        report_ = solver_for(wanted).solve(b_, x_);
        // A symmetric matrix with a positive diagonal may still be indefinite.
        if (options.solver.empty() && method_ == "cg" &&
            report_.status == Status::indefinite_operator) {
            method_ = precond_ == "jacobi" ? "minres" : "gmres";
            solver_.reset();
            report_ = solver_for(wanted).solve(b_, x_);
        }
        download_vec(x_, x);
        return report_;
    }

    std::string describe() const {
        return detail::text(method_, " with ", precond_, " on ", x_.device().name(),
                            has_failed() ? "; the set-up failed: " + failure_
                            : report_.columns.empty()
                                ? ""
                                : "; last solve: " + recipes::describe_outcome(report_));
    }

    const Options options;

private:
    std::pair<std::string, std::string> choose(const recipes::AnyMatrix<T>& A) const {
        if (!options.solver.empty() && !options.precond.empty())
            return {options.solver, options.precond};
        const recipes::Traits traits = recipes::traits_of(A, false);
        if (!options.solver.empty())
            return {options.solver, recipes::preconditioner_for(options.solver, traits)};
        const auto [method, precond] = recipes::candidates(traits).front();
        return {method, options.precond.empty() ? precond : options.precond};
    }

    void build(PC pc, const recipes::AnyMatrix<T>& A, const std::string& precond) {
        M_.reset();
        precond_ = precond;
        PetscInt unknowns = 1;
        call(MatGetBlockSize(pmat_of(pc), &unknowns));
        recipes::PreconditionerOptions chosen;
        chosen.amg.unknowns_per_node = static_cast<int>(unknowns);
        if (unknowns > 1) chosen.block_size = static_cast<int>(unknowns);
        if (precond != "none")
            M_ = recipes::preconditioner_named<T>(precond, A, chosen, std::nullopt).op;
        b_ = MultiVector<T>(A.whole.range());
        x_ = MultiVector<T>(A.whole.domain());
    }

    const Solver<T>& solver_for(const SolveOptions& wanted) {
        if (!solver_ || wanted.rtol != rule_.rtol || wanted.atol != rule_.atol ||
            wanted.max_iterations != rule_.max_iterations) {
            solver_.reset();
            solver_ = recipes::solver_named<T>(method_, mirror_.matrix(), M_, wanted);
            rule_ = wanted;
        }
        return *solver_;
    }

    Mirror mirror_;
    bool built_ = false, outdated_ = false;
    std::string method_, precond_, failure_;
    std::optional<Operator<T>> M_;
    std::optional<Solver<T>> solver_;
    SolveOptions rule_;
    MultiVector<T> b_{mirror_.matrix().device(), 0}, x_{mirror_.matrix().device(), 0};
    Report report_;
};

struct Plug {
    /// Whether the KSP's whole solve is ours.
    bool replaces_ksp;
    std::unique_ptr<Engine> engine{};

    static Plug& of(PC pc) {
        Plug* plug = nullptr;
        call(PCShellGetContext(pc, &plug));
        return *plug;
    }
    Engine& up_to_date(PC pc, bool renew) {
        if (!engine) engine = std::make_unique<Engine>(pc);
        engine->follow(pc, renew);
        return *engine;
    }
};

bool has_one_matrix(PC pc) {
    Mat system = nullptr;
    call(PCGetOperators(pc, &system, nullptr));
    return system == pmat_of(pc);
}

KSPConvergedReason reason_for(Status status) {
    switch (status) {
        case Status::converged:
            return KSP_CONVERGED_RTOL;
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

/// The one hook through which a KSP hands its tolerances and its first guess to a PC.
PetscErrorCode solve_for_ksp(PC pc, Vec b, Vec x, Vec /*work*/, PetscReal rtol, PetscReal atol,
                             PetscReal /*divergence*/, PetscInt limit, PetscBool from_zero,
                             PetscInt* iterations, PCRichardsonConvergedReason* reason) {
    return guarded([&] {
        if (!has_one_matrix(pc))
            detail::refuse(
                "Amat and Pmat have come to differ; turn KSPSetReusePreconditioner off once");
        Engine& engine = Plug::of(pc).up_to_date(pc, false);
        KSPConvergedReason outcome = KSP_DIVERGED_PC_FAILED;
        *iterations = 0;
        if (!engine.has_failed()) {
            const Report& report =
                engine.solve(b, x, from_zero == PETSC_TRUE,
                             {.rtol = rtol, .atol = atol, .max_iterations = limit});
            *iterations = static_cast<PetscInt>(report.iterations);
            outcome = reason_for(report.status);
        }
        // The KSP reads it as its own kind of reason, which has more values.
        static_assert(sizeof outcome == sizeof *reason);
        std::memcpy(reason, &outcome, sizeof outcome);
    });
}

PetscErrorCode set_up(PC pc) {
    return guarded([&] {
        Plug& plug = Plug::of(pc);
        call(PCSetFailedReason(
            pc, plug.up_to_date(pc, true).has_failed() ? PC_FACTOR_NUMERIC_ZEROPIVOT : PC_NOERROR));
        // With a Pmat of its own, the KSP iterates around our solves.
        call(PCShellSetApplyRichardson(
            pc, plug.replaces_ksp && has_one_matrix(pc) ? solve_for_ksp : nullptr));
    });
}

/// PETSc 3.18 starts a solve with the reason that the last one ended with, so that one failure
/// would fail all later solves. It has no public way to reset that.
PetscErrorCode forget_old_failure(PC pc, KSP ksp, Vec /*b*/, Vec /*x*/) {
    return guarded([&] {
        Plug& plug = Plug::of(pc);
        // Without KSPSetOperators, new values reach the set-up only when the PC is applied.
        if (plug.engine && plug.engine->has_failed() && plug.up_to_date(pc, false).has_failed())
            return;
        call(PCSetFailedReason(pc, PC_NOERROR));
        if (ksp->reason == KSP_DIVERGED_PC_FAILED) ksp->reason = KSP_CONVERGED_ITERATING;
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

PetscErrorCode precondition(PC pc, Vec b, Vec x) {
    return guarded([&] {
        Engine& engine = Plug::of(pc).up_to_date(pc, false);
        if (engine.has_failed()) return fail(pc, PC_FACTOR_NUMERIC_ZEROPIVOT, x);
        const Options& options = engine.options;
        const Report& report = engine.solve(
            b, x, true, {.rtol = options.rtol, .max_iterations = options.max_iterations});
        const bool as_asked = report.converged() ||
                              (report.status == Status::iteration_limit && options.max_iterations);
        // At the rounding floor x is as good as any, so a flexible method may go on with it.
        if (!as_asked && report.residual_floor == 0) return fail(pc, PC_SUBPC_ERROR, x);
        call(PCSetFailedReason(pc, as_asked ? PC_NOERROR : PC_SUBPC_ERROR));
    });
}

PetscErrorCode view(PC pc, PetscViewer viewer) {
    return guarded([&] {
        PetscBool is_text = PETSC_FALSE;
        call(PetscObjectTypeCompare(reinterpret_cast<PetscObject>(viewer), PETSCVIEWERASCII,
                                    &is_text));
        if (const auto& engine = Plug::of(pc).engine; engine && is_text == PETSC_TRUE)
            call(PetscViewerASCIIPrintf(viewer, "%s\n", engine->describe().c_str()));
    });
}

PetscErrorCode destroy_plug(PC pc) {
    return guarded([&] { delete &Plug::of(pc); });
}

void install(PC pc, bool replaces_ksp) {
    // An earlier shell goes with its type.
    call(PCSetType(pc, PCNONE));
    call(PCSetType(pc, PCSHELL));
    call(PCShellSetContext(pc, new Plug{replaces_ksp}));
    call(PCShellSetDestroy(pc, destroy_plug));
    call(PCShellSetName(pc, "Krylith"));
    call(PCShellSetSetUp(pc, set_up));
    call(PCShellSetPreSolve(pc, forget_old_failure));
    call(PCShellSetApply(pc, precondition));
    call(PCShellSetView(pc, view));
}

}  // namespace

PetscErrorCode attach(PC pc) {
    return guarded([&] { install(pc, false); });
}

PetscErrorCode attach(KSP ksp) {
    return guarded([&] {
        PC pc = nullptr;
        call(KSPSetType(ksp, KSPRICHARDSON));
        call(KSPGetPC(ksp, &pc));
        install(pc, true);
    });
}

}  // namespace krylith::petsc
