#include "bindings/petsc/engine.hpp"

namespace krylith::petsc {
namespace {

const char* prefix_of(PC pc) {
    const char* prefix = nullptr;
    call(PCGetOptionsPrefix(pc, &prefix));
    return prefix;
}

std::string option_of(PC pc, const char* name) {
    // One character more than a config may have, so that a longer one is refused and not cut.
    char text[Config::max_length + 2] = "";
    call(PetscOptionsGetString(nullptr, prefix_of(pc), name, text, sizeof text, nullptr));
    return text;
}

Config config_of(PC pc, bool needs_solver) {
    const std::string text = option_of(pc, "-pc_krylith_config"),
                      method = option_of(pc, "-pc_krylith_solver"),
                      precond = option_of(pc, "-pc_krylith_precond");
    if (text.empty()) {
        return Config(method.empty() ? "auto" : method)
            .with_child("pc", precond.empty() ? "auto" : precond);
    }
    if (!method.empty() || !precond.empty())
        detail::refuse("-pc_krylith_config excludes -pc_krylith_solver and -pc_krylith_precond");
    return needs_solver ? detail::as_solver(text) : Config(text);
}

Tolerances tolerances_of(PC pc) {
    Tolerances tolerances;
    PetscReal real = 0;
    PetscInt integer = 0;
    PetscBool given = PETSC_FALSE;
    call(PetscOptionsGetReal(nullptr, prefix_of(pc), "-pc_krylith_rtol", &real, &given));
    if (given == PETSC_TRUE) tolerances.rtol = real;
    call(PetscOptionsGetInt(nullptr, prefix_of(pc), "-pc_krylith_max_it", &integer, &given));
    if (given == PETSC_TRUE) tolerances.max_iterations = integer;
    return tolerances;
}

mpi::Communicator ranks_of(PC pc) {
    const std::string name = option_of(pc, "-pc_krylith_device");
    const int turn = mpi::rank_on_node(comm_of(pc));
    std::optional<Device> device;
    // A device may be missing on one node only.
    mpi::Communicator(comm_of(pc), Device::host()).together([&] {
        device = detail::device_named(name.empty() ? "auto" : name, turn);
    });
    return {comm_of(pc), device.value()};
}

bool has_one_sign(const mpi::Matrix<PetscScalar>& A, MPI_Comm comm) {
    std::vector<PetscScalar> diagonal(A.rows());
    download(A.diagonal(), diagonal.data(), A.rows());
    int signs[] = {1, 1};
    for (const PetscScalar entry : diagonal) {
        if (!(PetscRealPart(entry) > 0)) signs[0] = 0;
        if (!(PetscRealPart(entry) < 0)) signs[1] = 0;
    }
    MPI_Allreduce(MPI_IN_PLACE, signs, 2, MPI_INT, MPI_MIN, comm);
    return signs[0] + signs[1] > 0;
}

}  // namespace

Engine::Engine(PC pc, bool needs_solver, Points points)
    : config_(config_of(pc, needs_solver)),
      own_(tolerances_of(pc)),
      points_(std::move(points)),
      mirror_(ranks_of(pc), pmat_of(pc)),
      is_left_open_(!has_own_stop_options() && option_of(pc, "-pc_krylith_config").empty() &&
                    option_of(pc, "-pc_krylith_solver").empty() &&
                    option_of(pc, "-pc_krylith_precond").empty()) {
    if (detail::any_node(config_, [](const Config& node) { return node.kind() == "given"; }))
        detail::refuse("-pc_krylith_config: PETSc's options cannot supply the operator of `given`");
}

void Engine::follow(PC pc, bool renew) {
    const Mirror::Change change = mirror_.follow(pmat_of(pc));
    if (change == Mirror::Change::pattern) is_built_ = false;
    is_outdated_ = is_outdated_ || change == Mirror::Change::values;
    if (solver_ && is_built_) {
        PetscBool reuses = PETSC_FALSE;
        call(PCGetReusePreconditioner(pc, &reuses));
        solver_->hold_preconditioner(reuses == PETSC_TRUE);
        was_held_ = was_held_ || reuses == PETSC_TRUE;
        // One who lags the preconditioner by a schedule expects a new one when its turn comes.
        renew = renew && was_held_;
    }
    if (has_failed() ? change == Mirror::Change::none : is_built_ && !(is_outdated_ && renew))
        return;
    failure_.clear();
    try {
        std::exchange(is_built_, false) ? built_.value().refresh() : set_up(pc);
    } catch (const Error& error) {
        // The config was checked, so it is the matrix's values: a time stepper tries others.
        if (error.kind() != Error::Kind::bad_input) throw;
        failure_ = error.what();
        call(PetscInfo(pc, "Krylith: %s\n", error.what()));
        return;
    }
    is_built_ = true;
    is_outdated_ = was_held_ = false;
}

void Engine::set_up(PC pc) {
    const mpi::Matrix<PetscScalar>& A = mirror_.matrix();
    if (prefers_multigrid_) config_ = has_one_sign(A, comm_of(pc)) ? "amg" : "auto";
    const Config config = with_block_size(config_, pmat_of(pc));
    solver_.reset();
    built_.reset();
    const Inputs inputs = inputs_of(pmat_of(pc), A, points_);
    if (is_solver()) {
        // A KSP's own rule is on the residual, and so is that of a solve inside a PC.
        Config whole = detail::with_key_throughout(detail::as_solver(config), "etol", 0.0, false);
        solver_ = build(A, detail::with_key_throughout(whole, "scaled", true, false), inputs);
    }
    built_ =
        solver_ ? *solver_ : detail::build_with_spare_inputs(A, config, inputs, prefers_multigrid_);
    b_ = MultiVector<PetscScalar>(A.range());
    x_ = MultiVector<PetscScalar>(A.domain());
}

void Engine::solve(Vec b, Vec x, bool from_zero, const Tolerances& tolerances) {
    upload_vec(b, b_);
    from_zero ? fill(x_, 0) : upload_vec(x, x_);
    report_ = solver_.value().solve(b_, x_, tolerances);
    excuse_unused(config_, report_);
    if (report_.upkeep == Upkeep::refused && !report_.converged()) {
        failure_ = report_.warnings.back();
        is_built_ = false;
    }
    download_vec(x_, x);
}

const Report& Engine::solve_for_ksp(Vec b, Vec x, bool from_zero, Tolerances tolerances) {
    if (config_.value("rtol")) tolerances.rtol.reset();
    if (config_.value("atol")) tolerances.atol.reset();
    if (config_.value("max_iterations")) tolerances.max_iterations.reset();
    solve(b, x, from_zero, tolerances);
    return report_;
}

bool Engine::solve_as_pc(Vec b, Vec x) {
    solve(b, x, true, own_);
    const bool has_limit = own_.max_iterations || config_.value("max_iterations");
    return report_.converged() || (report_.status == Status::iteration_limit && has_limit);
}

void Engine::apply(Vec b, Vec x, Op op) {
    upload_vec(b, b_);
    const detail::ProductScope scope;
    built_.value().apply(b_, x_, op);
    download_vec(x_, x);
}

std::string Engine::describe() const {
    const std::string heading = detail::text(solver_ ? solver_->config() : to_string(config_),
                                             " on ", x_.device().name(), "\n");
    if (has_failed()) return heading + "the set-up failed: " + failure_ + "\n";
    if (!built_) return heading + "the set-up waits for the first solve\n";
    const std::string last = report_.columns.empty() ? ""
                                                     : "last solve: " + to_string(report_) + "\n" +
                                                           detail::notes_of(report_);
    return heading + last + built_.value().describe();
}

}  // namespace krylith::petsc
