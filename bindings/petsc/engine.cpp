#include "bindings/petsc/engine.hpp"

namespace krylith::petsc {
namespace {

mpi::Communicator ranks_of(PC pc, const std::string& name) {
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

Engine::Engine(PC pc, const Options& options, bool needs_solver, Points points)
    : config_(options.to_config(needs_solver)),
      own_(options.own),
      points_(std::move(points)),
      mirror_(ranks_of(pc, options.device), pmat_of(pc)) {
    if (detail::any_node(config_, [](const Config& node) { return node.kind() == "given"; }))
        detail::refuse("-pc_krylith_config: PETSc's options cannot supply the operator of `given`");
}

void Engine::follow(PC pc, bool renew) {
    Mirror::Change change = mirror_.follow(pmat_of(pc));
    if (renew || change != Mirror::Change::none) {
        const auto earlier =
            std::exchange(null_spaces_, signature_of_null_spaces(pmat_of(pc), mirror_.matrix()));
        if (detail::holds_anywhere(mirror_.matrix().range(), earlier != null_spaces_))
            change = Mirror::Change::pattern;
        if (change == Mirror::Change::values && solver_)
            left_null_ = left_null_space_of(pmat_of(pc), mirror_.matrix());
    }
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
        return note_failure(error.what(), error.cause() == Error::Cause::singular
                                              ? PC_FACTOR_NUMERIC_ZEROPIVOT
                                              : PC_SETUP_ERROR);
    }
    is_built_ = true;
    is_outdated_ = was_held_ = false;
}

/// PETSc's reasons have no room for a cause. A time stepper may meet one many times.
void Engine::note_failure(const std::string& cause, PCFailedReason reason) {
    failure_ = cause;
    failed_reason_ = reason;
    if (std::exchange(told_, cause) != cause && mirror_.matrix().communicator().rank() == 0)
        call(PetscFPrintf(PETSC_COMM_SELF, PETSC_STDERR, "Krylith: %s\n", cause.c_str()));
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
    left_null_ = solver_ ? left_null_space_of(pmat_of(pc), A) : std::nullopt;
    b_ = MultiVector<PetscScalar>(A.range());
    x_ = MultiVector<PetscScalar>(A.domain());
}

void Engine::solve(Vec x, bool from_zero, const Tolerances& tolerances) {
    from_zero ? fill(x_, 0) : upload_vec(x, x_);
    report_ = solver_.value().solve(b_, x_, tolerances);
    excuse_unused(config_, report_);
    if (report_.upkeep == Upkeep::refused && !report_.converged()) {
        note_failure(report_.warnings.back(), PC_SETUP_ERROR);
        is_built_ = false;
    }
    download_vec(x_, x);
}

const Report& Engine::solve_for_ksp(Vec b, Vec x, bool from_zero, Tolerances tolerances) {
    if (config_.value("rtol")) tolerances.rtol.reset();
    if (config_.value("atol")) tolerances.atol.reset();
    if (config_.value("max_iterations")) tolerances.max_iterations.reset();
    upload_vec(b, b_);
    solve(x, from_zero, tolerances);
    return report_;
}

double Engine::outside_range(Vec b) {
    if (!left_null_) return 0;
    upload_vec(b, b_);
    double squares = 0;
    for (Index k = 0; k < left_null_->cols(); ++k)
        squares += std::norm(dot(left_null_->column(k), b_)[0]);
    return std::sqrt(squares);
}

bool Engine::solve_as_pc(Vec b, Vec x, bool projects, double enough) {
    upload_vec(b, b_);
    // Of noise that lies mostly outside the range, one round leaves a large share there.
    for (Index k = 0; projects && left_null_ && k < 2 * left_null_->cols(); ++k) {
        const View<const PetscScalar> z = left_null_->column(k % left_null_->cols());
        axpby(-dot(z, b_)[0], z, 1, b_);
    }
    solve(x, true, own_);
    if (report_.converged()) {
        if (const double size = enough > 0 ? norm(b_)[0] : 0; size > 0) gain_ = norm(x_)[0] / size;
        return true;
    }
    if (report_.status == Status::iteration_limit &&
        (own_.max_iterations || config_.value("max_iterations")))
        return true;
    // The last residual of a singular system is rounding, which no x explains.
    if (!(norm(b_)[0] <= enough)) return false;
    // This step changes nothing. One of zero would pass for a residual below any atol.
    call(VecAXPBY(x, static_cast<PetscReal>(gain_ * PETSC_MACHINE_EPSILON), 0, b));
    return true;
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
