#include "solvers/krylov/driver.hpp"

#include <algorithm>

#include <krylith/interruption.hpp>
#include <krylith/solve.hpp>

#include "solvers/config/kinds.hpp"
#include "solvers/krylov/replay_check.hpp"
#include "solvers/krylov/rule.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/precond/row_scaling.hpp"
#include "solvers/precond/row_units.hpp"
#include "solvers/transform/on_blocks.hpp"
#include "vectors/applying.hpp"
#include "vectors/blend.hpp"

namespace krylith::detail {
namespace {

constexpr std::size_t graphs_kept = 4;

/// Sets the flag until the result is gone.
std::unique_ptr<bool, void (*)(bool*)> mark_busy(bool& flag) {
    flag = true;
    return {&flag, [](bool* busy) { *busy = false; }};
}

template <Scalar T>
void check_preconditioner(const Operator<T>& M, const Operator<T>& A) {
    require_device("solver", "the preconditioner", M.device(), A.device());
    require_same_distribution("solver", "the preconditioner", M.range(), A.domain());
    if (M.rows() != A.cols() || M.cols() != A.cols()) {
        refuse("the preconditioner is ", M.rows(), " x ", M.cols(), "; expected ", A.cols(), " x ",
               A.cols());
    }
}

}  // namespace

template <Scalar T>
Driver<T>::Driver(Unchecked /*tag*/, MethodRecipe<T> method, const Operator<T>& A,
                  std::optional<Operator<T>> preconditioner, const SolveOptions& options)
    : SolverImpl<T>(method.name != nullptr ? method.name : "a Krylov method", A),
      method_(method),
      preconditioner_(std::move(preconditioner)),
      changes_(value_changes_of(A)),
      holds_solver_(Tree::any(A, &Inversion::is_solver)),
      options_(options),
      rule_(rule_for(options, A, method.takes_rectangular)),
      end_(Backend::of(A.device()).make_marker()) {}

template <Scalar T>
Driver<T>::Driver(MethodRecipe<T> method, const Operator<T>& A,
                  std::optional<Operator<T>> preconditioner, const SolveOptions& options)
    : Driver(Unchecked{}, method, A, std::move(preconditioner), options) {
    const Collective checked(A.range(), "solver",
                             {{"rtol", rule_.rtol},
                              {"atol", rule_.atol},
                              {"max_iterations", static_cast<double>(rule_.max_iterations)},
                              {"etol", rule_.etol},
                              {"scaled", rule_.scaled ? 1.0 : 0.0},
                              {"condition_limit", options.condition_limit},
                              {"restart", static_cast<double>(options.restart)},
                              {"shadow_vectors", static_cast<double>(options.shadow_vectors)},
                              {"whether there is a preconditioner", preconditioner_ ? 1.0 : 0.0}},
                             [&] {
                                 check_options(rule_, options);
                                 const Index rows = A.range().global_rows(),
                                             cols = A.domain().global_rows();
                                 if (rows != cols && !method.takes_rectangular) {
                                     refuse("the operator is ", rows, " x ", cols,
                                            "; this solver needs a square one, and LSMR takes any");
                                 }
                                 if (!method.takes_rectangular)
                                     require_square("solver", A.range(), A.domain());
                                 if (preconditioner_) check_preconditioner(*preconditioner_, A);
                             });
    // Where one rank has a monitor, all must wait for its answer.
    if (is_distributed() &&
        A.range().distribution()->communicator->any(static_cast<bool>(options.monitor)) &&
        !options.monitor)
        options_.monitor = [](const Progress& /*progress*/) { return true; };
    join_parts();
}

template <Scalar T>
void Driver<T>::join_parts() {
    this->borrowed_part("A", A);
    if (preconditioner_) this->part("pc", *preconditioner_);
    if (preconditioner_) warnings_of_parts_ = Tree::warnings(*preconditioner_);
    if (method_.name == nullptr) return;
    origin_.config = config_of_method(method_.name, options_, preconditioner_.has_value());
    // A matrix may be a little off Hermitian. A function is taken at the method's word.
    this->set_hermitian(kind_named(method_.name).needs.hermitian && !rule_.has_entries);
}

template <Scalar T>
Driver<T>::~Driver() {
    // Work in flight still writes to the mapped memory. A fault is the next caller's to report.
    try {
        if (pending_) end_->wait();
    } catch (...) {
    }
}

template <Scalar T>
bool Driver<T>::replayable() const {
    return !options_.monitor && !is_distributed() && !is_draft_ && Composite<T>::replayable();
}

template <Scalar T>
void Driver<T>::require_idle(const char* call) const {
    if (is_busy_ || (adjoint_solver_ && adjoint_solver_->is_busy_)) {
        refuse(call, ": this solver is in the middle of a solve, so its monitor and its operators ",
               "cannot use it; make a second solver");
    }
}

template <Scalar T>
std::size_t Driver<T>::own_bytes() const {
    return workspace_bytes_ + (panel_ ? panel_->bytes() : 0) +
           (adjoint_solver_ ? adjoint_solver_->workspace_bytes_ : 0);
}

template <Scalar T>
void Driver<T>::around_refresh(const std::function<void()>& refresh) {
    require_idle("refresh");
    // A report may still need the preconditioner as it is.
    collect();
    refresh();
    if (scaled_for_) scaled_for_ = -1;
}

template <Scalar T>
void Driver<T>::set_origin(Origin origin) {
    origin_ = std::move(origin);
    reported_config_.reset();
}

template <Scalar T>
std::string Driver<T>::config_with(const Tolerances& tolerances) const {
    if (!origin_.config) return "";
    return to_string(with_tolerances(*origin_.config, overridden(changed_, tolerances)));
}

template <Scalar T>
void Driver<T>::set_tolerances(const Tolerances& tolerances) {
    const StopRule rule = with_tolerances(rule_, tolerances, options_);
    const Collective checked(A.range(), "set_tolerances",
                             {{"etol", rule.etol},
                              {"rtol", rule.rtol},
                              {"atol", rule.atol},
                              {"max_iterations", static_cast<double>(rule.max_iterations)}},
                             [&] {
                                 check_rule(rule, tolerances.etol);
                                 require_idle("set_tolerances");
                                 Backend::of(A.device()).forbid_in_graph("change tolerances");
                             });
    collect();
    rule_ = rule;
    changed_ = overridden(changed_, tolerances);
    reported_config_.reset();
    if (restarts_ && !restarts_->has_room_for(rule)) drop_restarts();
    if (restarts_) restarts_->set_rule(Purpose::product, rule);
    if (adjoint_solver_) adjoint_solver_->set_tolerances(tolerances);
}

template <Scalar T>
void Driver<T>::drop_restarts() {
    graphs_.clear();
    restarts_.reset();
}

template <Scalar T>
bool Driver<T>::scale_heavy_rows(const StopRule& rule) {
    if (preconditioner_ || rule.fits) return false;
    const std::optional<Index> changes =
        rule.scaled ? std::optional(changes_.total()) : std::nullopt;
    if (!holds_anywhere(A.range(), changes != scaled_for_)) return false;
    const auto busy = mark_busy(is_busy_);
    std::optional<MultiVector<T>> scaling = rule.scaled ? scaling_for_heavy_rows(A) : std::nullopt;
    scaled_for_ = changes;
    if (!scaling && !row_scaling_) return false;
    drop_restarts();
    row_scaling_ = std::move(scaling);
    return true;
}

template <Scalar T>
void Driver<T>::confirm_symmetry(Op op) {
    const ProductScope scope;
    if (op != Op::none && this->is_hermitian() && !detail::is_hermitian(A))
        this->set_hermitian(false);
}

template <Scalar T>
void Driver<T>::make_adjoint() {
    const auto& M = preconditioner_;
    // With M, least squares is x = M (A M)^+ b. Unless A is square, the adjoint has M on its left.
    const bool is_on_left = M && A.range().global_rows() != A.domain().global_rows();
    adjoint_solver_ = std::make_shared<Driver>(
        Unchecked{}, method_, adjoint_view(is_on_left ? A * *M : A),
        M && !is_on_left ? std::optional(adjoint_view(*M)) : std::nullopt, options_);
    adjoint_solver_->share_signals(*this);
    adjoint_solver_->rule_ = with_tolerances(adjoint_solver_->rule_, changed_, options_);
    adjoint_solver_->keep_inner_rule();
    if (is_on_left) adjoint_rhs_.emplace(A.domain());
    adjoint_solver_->join_parts();
    const Operator<T> solver(adjoint_solver_);
    adjoint_ = is_on_left ? solver * adjoint_view(*M) : solver;
}

template <Scalar T>
void Driver<T>::prepare(Op op, Index columns) {
    require_idle("apply");
    collect();
    // A plain product stages its result in the workspace, and needs no more.
    if (op != Op::none) return Composite<T>::prepare(op, columns);
    this->prepare_parts(op, columns);
    prepare_restarts(columns, rule_);
}

template <Scalar T>
void Driver<T>::prepare_own(Op op, Index columns) {
    if (op == Op::none) return prepare_restarts(columns, rule_);
    if (!adjoint_) make_adjoint();
    adjoint_.value().prepare(Op::none, columns);
}

template <Scalar T>
void Driver<T>::prepare_restarts(Index columns, const StopRule& rule) {
    if (method_.takes_rectangular) this->prepare_parts(Op::adjoint, columns);
    if (rule_.has_entries)
        AccurateResiduals<T>::of(A, Op::none)->prepare_residual(Op::none, columns);
    const auto diagonal = preconditioner_ ? preconditioner_->impl().as_diagonal()
                          : row_scaling_  ? std::optional<View<const T>>(*row_scaling_)
                                          : std::nullopt;
    const auto folded = diagonal ? kernels::Diagonal<T>{*diagonal} : kernels::Diagonal<T>{};
    if (restarts_ && restarts_->system().count == columns &&
        restarts_->system().diagonal.entries.data == folded.entries.data &&
        restarts_->has_room_for(rule))
        return;

    drop_restarts();
    const bool is_recorded = replayable() && !holds_solver_;
    if (replayable()) {
        check_replays(A, columns);
        if (preconditioner_) check_replays(*preconditioner_, columns);
    }
    announce_solve(A, preconditioner_, rule.max_iterations, columns);
    const std::size_t before = A.device().memory_use().bytes;
    restarts_ = std::make_unique<Restarts<T>>(
        method_,
        Problem<T>{A, preconditioner_, folded, options_, rule_,
                   std::max(rule_.max_iterations, rule.max_iterations),
                   holds_solver_ || (!rule_.has_entries && !A.impl().replayable())},
        columns, signals(), is_recorded);
    is_draft_ = is_draft_ || (method_.name == nullptr && replayable() && restarts_->needs_host());
    // A draft among the parts is found only when that is prepared.
    if (preconditioner_) warnings_of_parts_ = Tree::warnings(*preconditioner_);
    workspace_bytes_ = A.device().memory_use().bytes - before;
}

template <Scalar T>
void Driver<T>::launch(const View<const T>& b, const View<T>& x, Purpose purpose) {
    const ProductScope scope;
    const auto busy = mark_busy(is_busy_);
    if (Interruption* interruption = Interruption::active()) interruption->watch(this->stop_flag());

    const auto work = [this, b, x, purpose] {
        const Recording::Part data_dependent;
        // A diagonal preconditioner is never applied: the passes read its entries.
        if (preconditioner_) const Applying<T> noted(*preconditioner_, Op::none, b.cols());
        restarts_->queue(b, x, purpose);
    };
    // A whole solve inside A waits for its report.
    if (!replayable() || Backend::of(A.device()).in_graph() ||
        (holds_solver_ && purpose == Purpose::solve))
        return work();
    const Operands current{b.data(),
                           x.data(),
                           {b.row_stride(), b.col_stride()},
                           {x.row_stride(), x.col_stride()},
                           purpose};
    for (const auto& [operands, graph] : graphs_) {
        if (operands == current) return graph.launch();
    }
    // An unusual layout may need scratch space, which a product cannot get inside the graph.
    if (x.row_stride() != 1 || reinterpret_cast<std::uintptr_t>(x.data()) % 16 != 0)
        A.apply(x, restarts_->system().r);
    if (graphs_.size() == graphs_kept) graphs_.pop_back();
    graphs_.emplace_front(current, kernels::Graph(A.device(), work)).second.launch();
}

template <Scalar T>
Coverage Driver<T>::coverage(const Request& request) const {
    if (inherited_coverage_) return *inherited_coverage_;
    return preconditioner_ ? coverage_of(*preconditioner_, A, request.has_same_modes)
                           : Coverage::unknown;
}

template <Scalar T>
FutureReport Driver<T>::start_adjoint(const View<const T>& b, const View<T>& x,
                                      const Request& request) {
    together(A.range(), [&] {
        this->require_operands(b, x, Op::adjoint);
        require_idle("solve");
        collect();
        if (!adjoint_) make_adjoint();
        if (adjoint_rhs_) adjoint_rhs_->reserve(b.cols());
    });
    if (adjoint_rhs_) preconditioner_->apply(b, adjoint_rhs_->get(b.cols()), Op::adjoint);
    adjoint_solver_->inherited_coverage_ = coverage(request);
    Report report =
        adjoint_solver_->solve(adjoint_rhs_ ? adjoint_rhs_->get(b.cols()) : b, x,
                               {request.tolerances, Op::none, request.is_new, request.budget});
    report.config = config_with(request.tolerances);
    report.reason = origin_.reason;
    return std::make_shared<std::optional<Report>>(std::move(report));
}

template <Scalar T>
FutureReport Driver<T>::start(const View<const T>& b, const View<T>& x, const Request& request) {
    const ProductScope scope;
    confirm_symmetry(request.op);
    if (request.op != Op::none && !this->is_hermitian()) return start_adjoint(b, x, request);
    const Tolerances& tolerances = request.tolerances;
    StopRule rule = with_tolerances(rule_, tolerances, options_);
    rule.budget = request.budget;
    const Index width = panel_width(A, b.cols());
    const Collective checked(A.range(), "solve",
                             {columns_alike(b.cols()),
                              {"etol", rule.etol},
                              {"rtol", rule.rtol},
                              {"atol", rule.atol},
                              {"max_iterations", static_cast<double>(rule.max_iterations)}},
                             [&] {
                                 this->require_operands(b, x, Op::none);
                                 check_rule(rule, tolerances.etol);
                                 require_idle("solve");
                                 collect();
                                 // From here on a request to stop is meant for this solve, however
                                 // long it takes to prepare.
                                 if (request.is_new) signals()->reset();
                                 if (b.cols() == 0) return;
                                 this->prepare_parts(Op::none, width);
                                 prepare_restarts(width, rule);
                                 if (width < b.cols() && !(panel_ && panel_->width() == width))
                                     panel_.emplace(A, width);
                             });
    if (b.cols() > 0 && scale_heavy_rows(rule))
        together(A.range(), [&] { prepare_restarts(width, rule); });
    if (!reported_config_ || reported_config_->first != tolerances)
        reported_config_.emplace(tolerances, config_with(tolerances));
    auto report = std::make_shared<std::optional<Report>>();
    if (b.cols() == 0) {
        *report = with_origin({});
        return report;
    }
    rule.coverage = coverage(request);
    rule.counts_rows_alike = method_.name != nullptr &&
                             std::string_view(method_.name).ends_with("gmres") && preconditioner_ &&
                             RowUnits<T>::of(*preconditioner_);
    has_factors_ = rule.coverage == Coverage::all_modes;
    restarts_->set_rule(Purpose::solve, rule);
    if (width < b.cols()) {
        *report = solve_in_panels(b, x, rule);
        return report;
    }
    launch(b, x, Purpose::solve);
    end_->place();
    pending_ = report;
    // The solve is over, and its report may need all ranks.
    if (is_distributed()) collect();
    return report;
}

template <Scalar T>
Report Driver<T>::solve_in_panels(const View<const T>& b, const View<T>& x, StopRule rule) {
    Endings endings;
    std::optional<Index> given_up_at;
    const auto queue = [&](const View<const T>& some_b, const View<T>& some_x) {
        launch(some_b, some_x, Purpose::solve);
    };
    panel_.value().for_each(b, x, queue, [&](Index first, Index count) {
        end_->place();
        add_endings(count, endings);
        // Once a panel has exceeded the budget, the others only get their residuals.
        if (rule.budget == 0 || given_up_at ||
            std::ranges::count(endings.outcomes, Status::stopped, &Outcome::status) == 0)
            return;
        given_up_at = first + count;
        rule.max_iterations = 0;
        restarts_->set_rule(Purpose::solve, rule);
    });
    for (Index j = given_up_at.value_or(b.cols()); j < b.cols(); ++j) {
        Status& status = endings.outcomes[j].status;
        if (status == Status::iteration_limit) status = Status::stopped;
    }
    return report_on(std::move(endings));
}

template <Scalar T>
Report Driver<T>::with_origin(Report report) const {
    report.config = reported_config_.value().second;
    origin_.tell(report);
    if (row_scaling_) report.reason += "; some rows are far heavier than others, so all are scaled";
    report.warnings.insert(report.warnings.end(), warnings_of_parts_.begin(),
                           warnings_of_parts_.end());
    return report;
}

template <Scalar T>
void Driver<T>::add_endings(Index count, Endings& endings) {
    end_->wait();
    std::vector<Outcome> outcomes = restarts_->outcomes();
    for (Index j = 0; j < count; ++j) {
        if (outcomes[j].has_step) {
            const ProductScope scope;
            if (!null_vectors_) null_vectors_.emplace(A);
            null_vectors_->discount(restarts_->steps().column(j),
                                    has_factors_ ? preconditioner_ : std::nullopt, rule_.fits,
                                    outcomes[j]);
        }
        endings.outcomes.push_back(outcomes[j]);
        endings.histories.push_back(restarts_->history(j, outcomes[j].iterations));
    }
}

template <Scalar T>
Report Driver<T>::report_on(Endings endings) const {
    Report report = with_origin(report_of(endings.outcomes));
    for (std::size_t j = 0; j < report.columns.size(); ++j)
        report.columns[j].history = std::move(endings.histories[j]);
    for (std::string& sentence : warnings()) report.warnings.push_back(std::move(sentence));
    if (std::ranges::any_of(endings.outcomes, &Outcome::is_singular))
        report.reason += "; A is singular in this precision, so x is one of many solutions";
    return report;
}

template <Scalar T>
std::vector<std::string> Driver<T>::warnings() const {
    std::vector<std::string> all;
    if (is_draft_)
        all.emplace_back(
            "the method waits for the device or allocates, so it runs outside a graph");
    if (restarts_ && restarts_->was_miscounted())
        all.emplace_back("the method did not call count_iteration, so the solver counted for it");
    return all;
}

template <Scalar T>
void Driver<T>::collect() {
    if (!pending_) return;
    Backend::of(A.device()).forbid_in_graph("wait for a solve");
    end_->wait();
    const FutureReport future = std::exchange(pending_, nullptr);
    Endings endings;
    add_endings(restarts_->system().count, endings);
    *future = report_on(std::move(endings));
}

template <Scalar T>
void Driver<T>::apply(const Product<T>& product) {
    if (this->makes_whole_products()) {
        confirm_symmetry(product.op);
        return this->apply_whole(product);
    }
    if (!this->is_inner()) prepare(product.op, product.x.cols());
    // NOLINTNEXTLINE(*-parent-virtual-call): this product is no whole solve.
    if (product.op != Op::none) return Composite<T>::apply(product);
    if (overwrites(product) && product.y.row_stride() == 1) return multiply(product.x, product.y);
    multiply(product.x, restarts_->spare());
    Blending<T>::blend(product.alpha, restarts_->spare(), product.beta, product.y);
}

template <Scalar T>
void Driver<T>::multiply(const View<const T>& x, const View<T>& y) {
    if (this->makes_whole_products()) return SolverImpl<T>::multiply(x, y);
    if (options_.monitor) signals()->reset();
    launch(x, y, Purpose::product);
}

template <Scalar T>
void Driver<T>::multiply_adjoint(const View<const T>& x, const View<T>& y) {
    if (this->makes_whole_products()) return SolverImpl<T>::multiply_adjoint(x, y);
    adjoint_.value().apply(x, y);
}

KRYLITH_INSTANTIATE_CLASS(Driver);

}  // namespace krylith::detail
