// Carries out what the policy of upkeep decides, around a solver that knows nothing of it.

#include "solvers/sequence/sequence.hpp"

#include <chrono>

#include "device/rank_sums.hpp"
#include "solvers/auto/plan.hpp"
#include "solvers/auto/standing.hpp"
#include "solvers/config/building.hpp"
#include "solvers/krylov/outcome.hpp"
#include "solvers/krylov/rule.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/sequence/guesses.hpp"
#include "solvers/sequence/policy.hpp"
#include "solvers/sequence/trust.hpp"

namespace krylith::detail {
namespace {

using Refresh = SequenceOptions::Refresh;

template <Scalar T>
Solver<T> set_up_solver(const Operator<T>& A, const Config& root, const Inputs& inputs) {
    if (leaves_a_choice(root)) return make_attempts(A, root, inputs);
    require_buildable(A, root, inputs);
    Solver<T> solver = build_method(A, build_pc(A, root, inputs), root, inputs, true);
    impl_of(solver).set_origin({root, "as asked", unused_inputs(root, inputs)});
    return solver;
}

/// Ranks may have different devices, and must still decide alike.
UpkeepPrice summed_over_ranks(const Space& ranks, UpkeepPrice price) {
    double sums[] = {price.set_up, price.refresh, price.iteration};
    sum_over_ranks(ranks, sums);
    return {sums[0], sums[1], sums[2]};
}

/// No other preconditioner would have given a better x.
bool has_done_well(const Report& report) {
    return Standing::of(report, false).is_final &&
           std::ranges::none_of(report.columns, [](const ColumnReport& own) {
               return std::isfinite(own.residual) && own.error_estimate > own.error_target;
           });
}

/// A solve that was stopped, or whose input is not finite, says nothing of the preconditioner.
bool is_telling(const Report& report) {
    return report.status != Status::stopped && std::isfinite(report.residual);
}

/// Of the slowest column, if the solve has done well.
std::optional<Stretch> stretch_of(const Report& report, double rtol) {
    if (!has_done_well(report)) return std::nullopt;
    const ColumnReport& own =
        *std::ranges::max_element(report.columns, {}, &ColumnReport::iterations);
    return Stretch{static_cast<double>(own.iterations + own.measuring_iterations),
                   own.first_residual, own.residual, rtol};
}

/// Whether an x has far outgrown a start that was already near. Old factors of a singular matrix do
/// that with a null vector, which the residual does not show and which costs digits.
template <Scalar T>
bool swells(const Report& report, const View<T>& start, const View<T>& x) {
    const auto before = norm(start), after = norm(x);
    for (std::size_t j = 0; j < report.columns.size(); ++j) {
        if (report.columns[j].first_residual < 1 && before[j] > 0 && after[j] > 30 * before[j])
            return true;
    }
    return false;
}

/// Adds the iterations of a solve that was given up to the report of the one that went on.
void prepend(const Report& earlier, Report& report) {
    for (std::size_t j = 0; j < report.columns.size(); ++j) {
        const ColumnReport& before = earlier.columns[j];
        ColumnReport& own = report.columns[j];
        own.iterations += before.iterations;
        own.first_residual = before.first_residual;
        if (!own.history.empty())
            own.history.insert(own.history.begin(), before.history.begin(),
                               before.history.end() - 1);
        report.iterations = std::max(report.iterations, own.iterations);
    }
}

template <Scalar T>
class Sequence final : public SolverImpl<T> {
public:
    Sequence(const Solver<T>& solver, const Config& root, Inputs inputs, bool is_derived)
        : SolverImpl<T>("a solver", impl_of(solver).system_operator()),
          root_(root),
          inputs_(std::move(inputs)),
          is_derived_(is_derived),
          is_ours_(!has_given(root)),
          solver_(solver),
          changes_(value_changes_of(A)),
          solved_for_(changes_.total()),
          starts_{Scratch<T>(A.domain()), Scratch<T>(A.range())} {
        // An `auto` only passes these keys on, and every method has them.
        const BuildContext<T> at(A, with_values_of("cg", root), inputs_);
        options_ = at.template options<SequenceOptions>();
        const auto own = at.template options<SolveOptions>();
        asked_ = {.rtol = own.rtol, .max_iterations = own.max_iterations};
        Handles::inversion<T>(*this).stands_for_its_part = true;
        adopt(solver);
        follow_preconditioner();
    }

    FutureReport start(const View<const T>& b, const View<T>& x, const Request& request) override {
        const ProductScope scope;
        {
            const Collective checked(A.range(), "solve",
                                     {columns_alike(b.cols()),
                                      {"rtol", rtol_of(request)},
                                      {"max_iterations", static_cast<double>(limit_of(request))}},
                                     [&] { get_ready(b, x, request); });
        }
        if (is_derived_) A.refresh();
        if (b.cols() == 0) return inner().start(b, x, request);
        follow_preconditioner();
        Call call{b, x, request};
        call.request.is_new = false;
        call.has_new_values = holds_anywhere(A.range(), changes_.total() != solved_for_);
        solved_for_ = changes_.total();
        if (call.has_new_values) trust_.note_new_values();
        const bool is_lagging = is_ours_ && preconditioner() && lags(*preconditioner());
        if (is_ours_ && preconditioner() && mode() == Refresh::automatic &&
            (is_lagging || call.has_new_values || price_))
            call.outlook = outlook_for(call);
        // No refresh, not even the caller's own, makes up for aggregates that no longer fit.
        const bool is_due = !is_lagging && call.outlook && policy_.repays_set_up(*call.outlook);
        if (is_lagging || is_due || options_.guess_from > 0)
            return std::make_shared<std::optional<Report>>(solve_now(call, is_lagging, is_due));
        // Nothing is left to decide, so the caller need not wait.
        pending_ = {inner().start(b, x, trust_.told(call.request)),
                    std::make_shared<std::optional<Report>>(), rtol_of(request), call.outlook};
        FutureReport future = pending_->outer;
        if (*pending_->inner) collect();
        return future;
    }
    bool has_ended() const override { return inner().has_ended(); }
    void collect() override {
        inner().collect();
        const auto pending = std::exchange(pending_, std::nullopt);
        if (!pending || !*pending->inner) return;
        Report& report = pending->outer->emplace(std::move(**pending->inner));
        learn_from_fresh(report, pending->rtol, pending->outlook);
        tell_unused(report);
    }
    void set_tolerances(const Tolerances& tolerances) override {
        inner().set_tolerances(tolerances);
        changed_ = overridden(changed_, tolerances);
    }
    void hold_preconditioner(bool holds) override { is_held_ = holds; }
    std::string config() const override { return inner().config(); }
    std::optional<Operator<T>> preconditioner() const override { return inner().preconditioner(); }
    void require_idle(const char* call) const override { inner().require_idle(call); }
    bool has_limit() const override { return inner().has_limit(); }

    std::string describe() const override { return solver_.impl().describe(); }

    void prepare(Op op, Index columns) override { this->prepare_parts(op, columns); }
    void apply(const Product<T>& p) override {
        if (this->makes_whole_products()) return this->apply_whole(p);
        solver_.apply(p.alpha, p.x, p.beta, p.y, p.op);
    }

private:
    using SolverImpl<T>::A;

    /// One call of `solve`.
    struct Call {
        View<const T> b;
        View<T> x;
        Request request;
        bool has_new_values = false;
        /// Where the policy decides, and the values have ever changed.
        std::optional<Outlook> outlook{};
        Upkeep upkeep = Upkeep::none;
        /// Of the tries that were given up, as one.
        std::optional<Report> given_up{};
        std::chrono::duration<double> setting_up{};
        std::string warning{};

        int side() const { return request.op == Op::none ? 0 : 1; }
    };
    struct Pending {
        FutureReport inner, outer;
        double rtol;
        std::optional<Outlook> outlook;
    };

    SolverImpl<T>& inner() const { return impl_of(solver_); }
    Refresh mode() const { return is_held_ ? Refresh::never : options_.refresh; }
    Tolerances tolerances_of(const Request& request) const {
        return overridden(overridden(asked_, changed_), request.tolerances);
    }
    double rtol_of(const Request& request) const {
        return tolerances_of(request).rtol.value_or(default_rtol<T>);
    }
    Index limit_of(const Request& request) const {
        return tolerances_of(request).max_iterations.value_or(
            default_iteration_limit(std::max(A.range().global_rows(), A.domain().global_rows())));
    }
    std::size_t own_bytes() const override {
        std::size_t sum = starts_[0].bytes() + starts_[1].bytes() + trust_.bytes();
        for (const auto& guesses : guesses_) sum += guesses ? guesses->bytes() : 0;
        return sum;
    }
    void around_refresh(const std::function<void()>& refresh) override {
        require_idle("refresh");
        collect();
        const auto matrix = SystemMatrix<T>::of(A);
        if (is_ours_ && matrix && holds_anywhere(A.range(), matrix->stamps().hides_values))
            trust_.forget();
        refresh();
    }
    void adopt(const Solver<T>& solver) {
        impl_of(solver).share_signals(*this);
        impl_of(solver).keep_inner_rule();
        solver_ = solver;
        this->part("solver", solver);
    }

    /// Whatever a solve would refuse must be refused before x or the preconditioner changes.
    void get_ready(const View<const T>& b, const View<T>& x, const Request& request) {
        this->require_operands(b, x, request.op);
        check_rule(with_tolerances(StopRule{}, request.tolerances, {}), request.tolerances.etol);
        require_idle("solve");
        collect();
        if (request.is_new) this->signals()->reset();
        auto& guesses = guesses_[request.op == Op::none ? 0 : 1];
        if (options_.guess_from > 0 && b.cols() > 0 && !(guesses && guesses->columns() == b.cols()))
            guesses.emplace(A, request.op, options_.guess_from, b.cols());
    }

    /// Tells the policy of a refresh or a new choice, whoever has made it. Returns which.
    Upkeep follow_preconditioner() {
        const auto M = preconditioner();
        const auto now = M ? Handles::shared(*M) : nullptr;
        const Index stamp = M ? Handles::inversion(M->impl()).changes_at_set_up : 0;
        const bool is_other = now != followed_.lock();
        const bool is_refreshed = holds_anywhere(A.range(), stamp != followed_stamp_);
        followed_ = now;
        followed_stamp_ = stamp;
        if (is_other || is_refreshed) {
            refusal_.reset();
            if (M && is_ours_) trust_.note_renewal(*M, is_other);
        }
        if (is_other) {
            policy_.note_set_up();
            price_.reset();
            return Upkeep::rebuilt;
        }
        if (is_refreshed) policy_.note_refresh();
        return is_refreshed ? Upkeep::refreshed : Upkeep::none;
    }

    Outlook outlook_for(const Call& call) {
        if (!price_) {
            const Config own(config());
            together(A.range(), [&] {
                price_ = summed_over_ranks(
                    A.range(), upkeep_price_of(own, sizes_for(A, own, inputs_), A.device()));
            });
            // Factors analyse again by themselves, and any other set-up that keeps no plan is all
            // that its refresh does.
            has_factors_ = has_factors(own);
            set_up_may_help_ = price_->set_up > price_->refresh && !has_factors_;
        }
        const double iteration = price_->iteration * static_cast<double>(call.b.cols());
        return {price_->refresh / iteration,
                price_->set_up / iteration,
                set_up_may_help_,
                call.has_new_values,
                rtol_of(call.request),
                static_cast<double>(limit_of(call.request))};
    }

    Report solve_now(Call& call, bool is_lagging, bool is_due) {
        auto& guesses = guesses_[call.side()];
        if (guesses) guesses->improve(call.b, call.x, is_definite_, rtol_of(call.request));
        if (is_due) renew(call, Upkeep::rebuilt);
        Report report = is_lagging ? solve_lagging(call) : solve_fresh(call);
        if (call.given_up) {
            prepend(*call.given_up, report);
            report.reason += text("; the first ", call.given_up->iterations,
                                  " iterations showed that the preconditioner had to be renewed");
            // The last try had only what was left of the limit.
            if (const auto limit = tolerances_of(call.request).max_iterations)
                report.config =
                    to_string(Config(report.config).with_value("max_iterations", *limit));
        }
        report.upkeep = call.upkeep;
        report.setup_seconds += call.setting_up.count();
        tell_unused(report);
        if (!call.warning.empty()) report.warnings.push_back(call.warning);
        if (guesses) {
            std::vector<bool> usable;
            for (const ColumnReport& own : report.columns)
                usable.push_back(is_solved(own.status) || own.residual < 1);
            guesses->remember(call.x, usable);
            is_definite_ = kind_named(Config(report.config).kind()).needs.definite;
            // The caller may change x as soon as the solve has ended.
            A.device().synchronize();
        }
        return report;
    }

    Report solve_lagging(Call& call) {
        call.upkeep = Upkeep::kept;
        if (mode() == Refresh::never) return run(call, true);
        if (mode() != Refresh::automatic) {
            const bool is_renewed =
                renew(call, mode() == Refresh::always ? Upkeep::refreshed : Upkeep::rebuilt);
            return is_renewed ? solve_fresh(call) : run(call, true);
        }
        const Outlook next = call.outlook.value();
        if (holds_anywhere(A.range(), refusal_ && refusal_->first == solved_for_)) {
            call.upkeep = Upkeep::refused;
            call.warning = refusal_.value().second;
            return run(call, true);
        }
        Upkeep wanted = policy_.choose(next);
        if (wanted == Upkeep::kept) {
            std::optional<Report> report = try_within(call, policy_.budget(wanted, next));
            if (!report || is_telling(*report))
                policy_.note_lagged_solve(report ? measured(*report, next.rtol) : std::nullopt,
                                          next);
            if (report) return std::move(*report);
            wanted = policy_.wants_set_up(next) ? Upkeep::rebuilt : Upkeep::refreshed;
        }
        // A set-up needs more memory than a refresh, which may then still succeed.
        if (!(wanted == Upkeep::rebuilt && renew(call, wanted)) && !renew(call, Upkeep::refreshed))
            return run(call, true);
        const Index budget =
            call.upkeep == Upkeep::refreshed ? policy_.budget(call.upkeep, next) : 0;
        if (budget == 0) return solve_fresh(call);
        if (std::optional<Report> report = try_within(call, budget)) {
            learn_from_fresh(*report, next.rtol, next);
            return std::move(*report);
        }
        renew(call, Upkeep::rebuilt);
        return solve_fresh(call);
    }

    Report solve_fresh(Call& call) {
        Report report = run(call, false);
        learn_from_fresh(report, rtol_of(call.request), call.outlook);
        return report;
    }

    Report run(const Call& call, bool is_one_attempt, Index budget = 0) {
        Request request = trust_.told(call.request);
        request.is_one_attempt = is_one_attempt;
        request.budget = budget;
        if (const auto limit = tolerances_of(request).max_iterations; limit && call.given_up)
            request.tolerances.max_iterations =
                std::max<Index>(*limit - call.given_up->iterations, 0);
        return inner().solve(call.b, call.x, request);
    }

    /// Gives no report if a better preconditioner should take over. x is then the best so far.
    std::optional<Report> try_within(Call& call, Index budget) {
        Scratch<T>& starts = starts_[call.side()];
        together(A.range(), [&] { starts.reserve(call.x.cols()); });
        const View<T> start = starts.get(call.x.cols());
        copy(call.x, start);
        Report report = run(call, true, budget);
        // If the new values are not finite, a refresh says where.
        const bool suspects_values =
            call.upkeep == Upkeep::kept && report.status == Status::non_finite;
        if (was_stopped(report)) return report;
        const bool has_swollen =
            call.upkeep == Upkeep::kept && has_factors_ && swells(report, start, call.x);
        if (has_done_well(report) && !suspects_values && !has_swollen) return report;
        for (Index j = 0; j < start.cols(); ++j) {
            const ColumnReport& own = report.columns[j];
            if (has_swollen || !(own.residual <= own.first_residual))
                copy(start.column(j), call.x.column(j));
        }
        if (call.given_up) prepend(*call.given_up, report);
        call.given_up = std::move(report);
        return std::nullopt;
    }
    bool was_stopped(const Report& report) const {
        return std::ranges::count(report.columns, Status::stopped, &ColumnReport::status) > 0 &&
               peek(this->signals()->stop) != 0;
    }

    /// Returns false if the values or the memory do not allow it. The solver then stays usable.
    bool renew(Call& call, Upkeep step) {
        const auto began = std::chrono::steady_clock::now();
        std::optional<Solver<T>> built;
        std::optional<std::string> cause;
        try {
            together(A.range(), [&] {
                if (step == Upkeep::refreshed) return solver_.refresh();
                refresh_sources(A, inputs_);
                built = set_up_solver(A, root_, inputs_);
                impl_of(*built).set_tolerances(changed_);
            });
            if (built) adopt(*built);
        } catch (const Error& error) {
            if (error.kind() != Error::Kind::bad_input &&
                error.kind() != Error::Kind::out_of_memory)
                throw;
            cause = error.what();
        }
        call.setting_up += std::chrono::steady_clock::now() - began;
        if (!cause) {
            call.upkeep = std::max(step, follow_preconditioner());
            return true;
        }
        if (call.upkeep == Upkeep::kept) call.upkeep = Upkeep::refused;
        if (step == Upkeep::rebuilt) policy_.note_set_up();
        call.warning = text("the preconditioner could not be ", to_string(step), ": ", *cause);
        if (call.upkeep == Upkeep::refused) refusal_.emplace(solved_for_, call.warning);
        return false;
    }

    std::optional<Stretch> measured(const Report& report, double rtol) {
        const std::optional<Stretch> stretch = stretch_of(report, rtol);
        if (stretch && policy_.went_deeper(*stretch)) trust_.want_bound();
        return stretch;
    }
    void learn_from_fresh(const Report& report, double rtol,
                          const std::optional<Outlook>& outlook) {
        // An `auto` may have moved on to another candidate.
        if (!report.attempts.empty()) follow_preconditioner();
        if (is_telling(report)) policy_.note_fresh_solve(measured(report, rtol), outlook);
    }
    void tell_unused(Report& report) const {
        if (is_ours_ || options_.refresh == Refresh::automatic ||
            options_.refresh == Refresh::never)
            return;
        report.unused.emplace("refresh", report.warnings.emplace_back(
                                             "the key refresh had no effect, since a "
                                             "preconditioner that was given is yours to refresh"));
    }

    Config root_;
    Inputs inputs_;
    SequenceOptions options_;
    bool is_derived_, is_ours_, is_held_ = false;
    /// The config's, and those from `set_tolerances`.
    Tolerances asked_, changed_;
    Solver<T> solver_;
    std::optional<Pending> pending_;

    ValueChanges changes_;
    /// Their total at the last solve.
    Index solved_for_;
    /// The preconditioner that the policy knows, and the total that it was set up for.
    std::weak_ptr<OperatorImpl<T>> followed_;
    Index followed_stamp_ = 0;
    UpkeepPolicy policy_;
    /// Counted when it is first needed, so that a single solve pays nothing for it.
    std::optional<UpkeepPrice> price_;
    bool set_up_may_help_ = false, has_factors_ = false;
    Trust<T> trust_{A};
    /// The total at which a renewal was refused, and the warning.
    std::optional<std::pair<Index, std::string>> refusal_;

    /// One each for A and for its adjoint.
    Scratch<T> starts_[2];
    std::optional<Guesses<T>> guesses_[2];
    /// Whether the last solve's method took A for definite.
    bool is_definite_ = false;
};

}  // namespace

template <Scalar T>
Solver<T> make_sequence(const Operator<T>& A, const Config& root, const Inputs& inputs,
                        bool is_derived) {
    return Solver<T>(
        std::make_shared<Sequence<T>>(set_up_solver(A, root, inputs), root, inputs, is_derived));
}

#define KRYLITH_INSTANTIATE(T) \
    template Solver<T> make_sequence(const Operator<T>&, const Config&, const Inputs&, bool);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
