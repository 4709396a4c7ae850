// The one retry policy: what happens when a solver that we chose cannot be set up, or fails.

#include <chrono>
#include <cmath>
#include <limits>

#include "solvers/auto/inconsistency.hpp"
#include "solvers/auto/plan.hpp"
#include "solvers/auto/standing.hpp"
#include "solvers/config/building.hpp"
#include "solvers/direct/least_squares.hpp"
#include "solvers/krylov/outcome.hpp"
#include "solvers/krylov/panels.hpp"
#include "solvers/krylov/solver_impl.hpp"
#include "solvers/precond/coverage.hpp"

namespace krylith::detail {
namespace {

bool needs_definite(const Config& config) {
    return kind_named(config.kind()).needs.definite || config.child("pc").kind() == "cholesky";
}

/// A solver whose config left a choice. It stands for one candidate at a time: at first the best
/// that can be set up, and later the one that did best in the last solve.
template <Scalar T>
class Attempts final : public SolverImpl<T> {
public:
    Attempts(const Operator<T>& A, Config asked, Inputs inputs)
        : SolverImpl<T>("auto", A),
          asked_(std::move(asked)),
          inputs_(std::move(inputs)),
          changes_(value_changes_of(A)),
          guess_(A.domain()),
          adjoint_guess_(A.range()) {
        plan_anew({});
    }

    FutureReport start(const View<const T>& b, const View<T>& x, const Request& request) override {
        const ProductScope scope;
        chosen().require_idle("solve");
        // Without a preconditioner, no refresh would ever end a choice that was made for bad
        // values.
        if (!preconditioner() && plan_.traits && plan_.traits->has_entries &&
            plan_.traits->is_square &&
            holds_anywhere(A.range(), changes_.total() != planned_for_) && !choice_holds())
            this->refresh();
        if (plan_.candidates.size() == 1 || request.is_one_attempt)
            return chosen().start(b, x, request);
        {
            const Collective checked(A.range(), "solve", {columns_alike(b.cols())}, [&] {
                this->require_operands(b, x, request.op);
                guess(request.op).reserve(b.cols());
            });
        }
        if (request.is_new) this->signals()->reset();
        if (b.cols() == 0) return chosen().start(b, x, request);
        const auto began = std::chrono::steady_clock::now();
        const bool has_planned = plan_for_columns(b.cols());
        copy(x, guess(request.op).get(x.cols()));
        Round round{b, x, request.tolerances, request.op, refusals_};
        round.has_same_modes = request.has_same_modes;
        if (has_planned) round.setting_up = std::chrono::steady_clock::now() - began;
        try_in_turn(round);
        return std::make_shared<std::optional<Report>>(finish(round));
    }
    bool has_ended() const override { return chosen().has_ended(); }
    void collect() override { chosen().collect(); }
    void set_tolerances(const Tolerances& tolerances) override {
        chosen().set_tolerances(tolerances);
        tolerances_ = overridden(tolerances_, tolerances);
    }
    void share_signals(const SolverImpl<T>& owner) override {
        SolverImpl<T>::share_signals(owner);
        chosen().share_signals(owner);
    }
    std::string config() const override { return chosen().config(); }
    std::optional<Operator<T>> preconditioner() const override { return chosen().preconditioner(); }
    bool has_limit() const override {
        return tolerances_.max_iterations || asked_.value("max_iterations");
    }

    void prepare(Op op, Index columns) override { this->prepare_parts(op, columns); }
    void apply(const Product<T>& p) override {
        if (this->makes_whole_products()) return this->apply_whole(p);
        solver_.value().apply(p.alpha, p.x, p.beta, p.y, p.op);
    }

private:
    using SolverImpl<T>::A;

    /// One call of `solve`.
    struct Round {
        View<const T> b;
        View<T> x;
        Tolerances tolerances;
        Op op;
        /// Every attempt so far, among which the best one has a place.
        std::vector<Attempt> attempts;
        bool has_same_modes = false;
        std::size_t place_of_best = 0;
        std::optional<Report> best{};
        Standing best_standing{};
        Candidate best_candidate{};
        /// For each column, the share of b that was found outside the range, and its tolerance.
        std::vector<double> shares{}, allowed{};
        /// The best attempt's x, from the moment when another attempt follows.
        std::optional<MultiVector<T>> best_x{};
        bool x_is_best = false, is_over = false, was_stopped = false;
        /// An iteration has done all that any can.
        bool awaits_factors = false;
        /// CG has found A, or a preconditioner that was made of it, indefinite.
        bool is_indefinite = false;
        /// Of those that were given up for their budget, the one that came nearest.
        std::optional<std::pair<Standing, Config>> most_promising{};
        std::chrono::duration<double> setting_up{};
    };

    Scratch<T>& guess(Op op) { return op == Op::none ? guess_ : adjoint_guess_; }
    SolverImpl<T>& chosen() const { return impl_of(solver_.value()); }
    std::size_t own_bytes() const override { return guess_.bytes() + adjoint_guess_.bytes(); }

    void tell_origin() const {
        Unused unused = unused_inputs(now_.config, inputs_);
        // The caller has only told what they know, and it was for the choice to use it or not.
        if (leaves_a_choice(asked_.child("pc")))
            std::erase_if(unused, [&](const auto& input) {
                return fits_the_system(inputs_, input.first, A.range(),
                                       plan_.traits ? plan_.traits->constraints() : 0);
            });
        unused.merge(unused_keys(asked_, now_.config));
        chosen().set_origin({now_.config, plan_.reason, std::move(unused)});
    }
    bool has_pc_of(const Config& config) const {
        return solver_ && pc_to_build(now_.config) == pc_to_build(config);
    }
    /// Candidates in a row often share their preconditioner, which is then built once.
    void take(const Candidate& candidate, bool shares_pc) {
        const Solver<T> solver =
            build_method(A, shares_pc ? preconditioner() : build_pc(A, candidate.config, inputs_),
                         candidate.config, inputs_, true);
        impl_of(solver).share_signals(*this);
        impl_of(solver).keep_inner_rule();
        impl_of(solver).set_tolerances(tolerances_);
        solver_ = solver;
        this->part("chosen", solver);
        now_ = candidate;
        tell_origin();
    }
    /// Frees the present solver's memory. What takes its place has none until it solves.
    void release() { take({plan_.traits && !plan_.traits->is_square ? "lsmr" : "gmres"}, false); }

    /// Returns false if the matrix or the memory does not suit the candidate, and keeps the cause.
    bool succeeds(const Config& config, const std::function<void()>& work) {
        for (const Attempt& refusal : refusals_) {
            const Config refused(refusal.config);
            if (refused.child("pc") == config.child("pc") &&
                (refused == config || config.child("pc").kind() != "none"))
                return false;
        }
        const auto note = [&](const char* cause) {
            if (refusals_.empty()) first_refusal_ = std::current_exception();
            refusals_.push_back({to_string(config), cause});
            return false;
        };
        try {
            work();
            return true;
        } catch (const Error& error) {
            // Another candidate might do without a bad input, but the caller should learn of it.
            if (error.kind() == Error::Kind::device || inputs_.has(error.input())) throw;
            return note(error.what());
        } catch (const std::bad_alloc&) {
            if (this->is_distributed()) throw;
            return note("out of memory on the host");
        }
    }

    /// With `refresh`, the present solver is brought up to date where a candidate can use it.
    void plan_anew(const std::function<void()>& refresh) {
        const std::vector<Candidate> earlier = plan_.candidates;
        plan_ = make_plan(A, asked_, inputs_, planned_columns_);
        planned_for_ = changes_.total();
        if (const auto matrix = SystemMatrix<T>::of(A)) planned_stamps_ = matrix->stamps();
        std::vector<Candidate> order = plan_.candidates;
        // While the matrix looks the same, what has worked for its earlier values stays first.
        if (solver_ &&
            std::ranges::equal(order, earlier, {}, &Candidate::config, &Candidate::config) &&
            std::ranges::count(order, now_.config, &Candidate::config) > 0)
            order.insert(order.begin(), now_);
        for (const Candidate& candidate : order) {
            const bool keeps_pc = has_pc_of(candidate.config);
            const auto set_up = [&] {
                if (keeps_pc) refresh();
                if (!keeps_pc && refresh) refresh_sources<T>(A, inputs_);
                if (!keeps_pc || now_.config != candidate.config) return take(candidate, keeps_pc);
                now_ = candidate;
                tell_origin();
            };
            if (succeeds(candidate.config, set_up)) return;
        }
        std::rethrow_exception(first_refusal_);
    }
    /// The more columns share a set-up, the dearer that may be. Returns whether it has chosen
    /// again.
    bool plan_for_columns(Index columns) {
        if (columns < 4 * planned_columns_ || has_factors(now_.config) ||
            !leaves_a_choice(asked_.child("pc")) || !plan_.traits || !plan_.traits->has_entries ||
            !plan_.traits->is_square)
            return false;
        planned_columns_ = columns;
        plan_anew([] {});
        return true;
    }
    void around_refresh(const std::function<void()>& refresh) override {
        chosen().require_idle("refresh");
        collect();
        // The choice analyses A, which may be derived from other matrices.
        if (SystemMatrix<T>::of(A)) A.refresh();
        forget_values();
        planned_for_.reset();
        if (!(choice_holds() && succeeds(now_.config, refresh))) plan_anew(refresh);
    }
    void forget_values() {
        refusals_.clear();
        full_rank_at_.reset();
    }
    /// It asks only what a set-up would ask anyway. Whatever else has changed shows in a solve that
    /// fails or exceeds its budget, and that chooses again.
    bool choice_holds() const {
        const auto matrix = SystemMatrix<T>::of(A);
        return matrix && plan_.traits && plan_.traits->is_square && !has_failed_ &&
               std::ranges::count(plan_.candidates, now_.config, &Candidate::config) > 0 &&
               holds_everywhere(A.range(), matrix->stamps().has_pattern_of(planned_stamps_)) &&
               plan_.traits->still_hold_for(matrix->properties());
    }

    /// Each attempt starts from the caller's guess, so that its config alone repeats it.
    void attempt(Round& round, const Candidate& candidate) {
        if (round.awaits_factors && !has_factors(candidate.config)) return;
        if (round.is_indefinite ? needs_definite(candidate.config)
                                : candidate.awaits_indefinite && candidate.config != now_.config)
            return;
        const std::size_t refused_before = refusals_.size();
        const auto set_up = [&] {
            const auto began = std::chrono::steady_clock::now();
            if (round.best && !round.best_x)
                together(A.range(), [&] {
                    round.best_x.emplace(round.op == Op::none ? A.domain() : A.range(),
                                         round.x.cols());
                });
            if (round.x_is_best) copy(round.x, round.best_x.value());
            if (now_.config != candidate.config) {
                if (!has_pc_of(candidate.config)) release();
                take(candidate, has_pc_of(candidate.config));
            }
            now_ = candidate;
            // This allocates the work vectors. Any error in the solve itself is the caller's to
            // see.
            together(A.range(),
                     [&] { chosen().prepare(round.op, panel_width(A, round.x.cols())); });
            if (round.best || refused_before > 0)
                round.setting_up += std::chrono::steady_clock::now() - began;
        };
        if (!succeeds(candidate.config, set_up)) {
            if (refusals_.size() > refused_before) round.attempts.push_back(refusals_.back());
            return;
        }
        if (round.best) copy(guess(round.op).get(round.x.cols()), round.x);
        judge(round, chosen().solve(round.b, round.x,
                                    {.tolerances = round.tolerances,
                                     .op = round.op,
                                     .is_new = false,
                                     .budget = candidate.budget,
                                     .has_same_modes = round.has_same_modes}));
    }

    void judge(Round& round, Report report) {
        const bool is_stopped =
            report.status == Status::stopped ||
            std::ranges::count(report.columns, Status::stopped, &ColumnReport::status) > 0;
        round.is_indefinite = round.is_indefinite || report.status == Status::indefinite_operator ||
                              (report.status == Status::indefinite_preconditioner &&
                               leaves_a_choice(asked_.child("pc")));
        round.was_stopped = is_stopped && peek(this->signals()->stop) != 0;
        const bool was_given_up = is_stopped && !round.was_stopped;
        const bool is_inconsistent = !round.was_stopped && explains_by_range(round, report);
        const std::string doubt =
            Standing::of(report, false).is_solved ? doubt_about(round, report) : "";
        const Standing standing = Standing::of(report, estimates_error(report.config));
        if (was_given_up && (!round.most_promising || standing < round.most_promising->first))
            round.most_promising.emplace(standing, now_.config);
        const bool is_best = !round.best || standing < round.best_standing ||
                             (round.best_candidate.config == now_.config && !round.was_stopped);
        const bool is_cut_short =
            (round.tolerances.max_iterations || has_limit()) &&
            std::ranges::count(report.columns, Status::iteration_limit, &ColumnReport::status) > 0;
        std::string reason =
            summary_of(report, was_given_up ? "given up as too slow" : to_string(report.status));
        if (!doubt.empty()) reason += "; " + doubt;
        round.awaits_factors = round.awaits_factors || !doubt.empty();
        // The factors of a singular matrix may give a huge x, whose floor is no other method's.
        const bool may_have_run_off =
            has_factors(now_.config) &&
            std::ranges::any_of(report.columns, [](const ColumnReport& own) {
                return std::fmin(own.residual_floor, least_residual_of(own)) >
                       1e10 * std::numeric_limits<Real<T>>::epsilon();
            });
        round.is_over = (standing.is_final && doubt.empty() && !may_have_run_off) ||
                        round.was_stopped || is_cut_short || is_inconsistent;
        round.x_is_best = is_best;
        if (is_best) round.place_of_best = round.attempts.size();
        const auto slowest =
            std::ranges::max_element(report.columns, {}, &ColumnReport::iterations);
        round.attempts.push_back({report.config, reason, slowest->history});
        if (is_best) {
            round.best = std::move(report);
            round.best_standing = standing;
            round.best_candidate = now_;
        }
        if (is_inconsistent) mark_inconsistent(round.shares, round.allowed, round.best.value());
    }

    /// Why a factorization that is still to come might do better than an iteration that has ended
    /// well. Empty if there is no such reason.
    std::string doubt_about(const Round& round, Report& report) {
        if (has_factors(now_.config) ||
            std::ranges::none_of(plan_.candidates, has_factors, &Candidate::config))
            return "";
        const View<const T> b = round.b.over(round.op == Op::none ? A.range() : A.domain());
        // An `atol` can only raise the target, and measuring its share of b allocates.
        const Config config(report.config);
        const double error = Standing::of(report, true).error;
        if (estimates_error(config) && error > error_target_of(config.with_value("atol", 0.0), b) &&
            error > error_target_of(config, b))
            return "it could not refine x further";
        if (now_.config.kind() != "lsmr" ||
            holds_everywhere(A.range(), full_rank_at_ == changes_.total()))
            return "";
        std::string doubt = doubt_about_rank(A, preconditioner(), report);
        if (doubt.empty()) full_rank_at_ = changes_.total();
        return doubt;
    }

    /// After a failure, looks for a part of b outside the range of A, and returns whether that is
    /// over the tolerance. A smaller one keeps a solve from going deeper, so it solves without
    /// that.
    bool explains_by_range(Round& round, Report& report) {
        if (round.op != Op::none || !plan_.traits || !plan_.traits->has_entries ||
            !plan_.traits->is_square || report.status == Status::iteration_limit ||
            Standing::of(report, false).is_solved || plan_.traits->statistics.non_finite > 0)
            return false;
        // The least residual so far limits what can lie outside.
        Report least = report;
        for (std::size_t j = 0; round.best && j < least.columns.size(); ++j)
            least.columns[j].residual =
                std::fmin(least.columns[j].residual, round.best->columns[j].residual);
        auto [parts, shares] = out_of_range(
            A, round.b, inputs_, has_factors(now_.config) ? preconditioner() : std::nullopt, least);
        round.allowed = tolerances_of(report.config, round.b.over(A.range()));
        round.shares = shares;
        if (mark_inconsistent(shares, round.allowed, least)) return true;

        double room = HUGE_VAL;
        bool is_cause = false;
        for (std::size_t j = 0; j < shares.size(); ++j) {
            room = std::min(room, round.allowed[j] - shares[j]);
            is_cause = is_cause || (report.columns[j].residual_is_met &&
                                    shares[j] > 0.1 * report.columns[j].residual);
        }
        if (!is_cause || !(room > 0)) return false;
        axpby(1, round.b, -1, parts);
        MultiVector<T> x = clone(guess_.get(round.x.cols()));
        Tolerances tolerances = overridden(round.tolerances, {room, 0});
        if (!Config(report.config).value("etol"))
            tolerances.etol = error_target_of(report.config, round.b.over(A.range()));
        Report again = chosen().solve(parts, x, {tolerances, Op::none, false, now_.budget});
        if (!again.converged()) return false;
        copy(x, round.x);
        A.device().synchronize();
        for (std::size_t j = 0; j < shares.size(); ++j) {
            again.columns[j].residual = std::hypot(again.columns[j].residual, shares[j]);
            again.residual = std::max(again.residual, again.columns[j].residual);
        }
        again.config = report.config;
        again.reason +=
            "; b has a part outside the range of A, within the tolerance, which was left out";
        report = std::move(again);
        return false;
    }

    void try_in_turn(Round& round) {
        // A solve that was interrupted may have left the stand-in of `release`.
        const Candidate first =
            std::ranges::count(plan_.candidates, now_.config, &Candidate::config) > 0
                ? now_
                : plan_.candidates[0];
        attempt(round, first);
        if (round.is_over) return;
        // New values may have made the choice wrong. The preconditioner is up to date, or not ours.
        if (holds_anywhere(A.range(), changes_.total() != planned_for_)) {
            forget_values();
            plan_anew([] {});
        }
        for (const Candidate& candidate : std::vector(plan_.candidates)) {
            if (!round.is_over && candidate.config != first.config) attempt(round, candidate);
        }
        if (!round.is_over && round.most_promising) attempt(round, {round.most_promising->second});
    }

    Report finish(Round& round) {
        if (!round.best) std::rethrow_exception(first_refusal_);
        Report report = std::move(*round.best);
        if (!round.x_is_best) {
            copy(round.best_x.value(), round.x);
            A.device().synchronize();
        }
        if (now_.config != round.best_candidate.config && !round.was_stopped) {
            release();
            succeeds(round.best_candidate.config, [&] { take(round.best_candidate, false); });
        }
        // The status says why the attempts ended. `stopped` is for what the caller did.
        const auto restate = [&](Status& status) {
            if (round.was_stopped && status != Status::converged) status = Status::stopped;
            if (!round.was_stopped && status == Status::stopped) status = Status::stagnation;
        };
        restate(report.status);
        for (ColumnReport& column : report.columns) restate(column.status);
        has_failed_ = !round.best_standing.is_final;
        round.attempts.erase(round.attempts.begin() + static_cast<Index>(round.place_of_best));
        report.attempts = std::move(round.attempts);
        report.setup_seconds = round.setting_up.count();
        return report;
    }

    Config asked_;
    Inputs inputs_;
    SolverPlan plan_;
    ValueChanges changes_;
    /// Their total when the plan was made; empty after a refresh that kept the plan.
    std::optional<Index> planned_for_;
    Stamps planned_stamps_;
    Index planned_columns_ = 1;
    /// Of the last solve that could try every candidate.
    bool has_failed_ = false;
    /// From `set_tolerances`, for the candidates to come.
    Tolerances tolerances_;
    Candidate now_;
    std::optional<Solver<T>> solver_;
    /// The candidates that the present values of A do not suit.
    std::vector<Attempt> refusals_;
    std::exception_ptr first_refusal_;
    Scratch<T> guess_, adjoint_guess_;
    /// The total of changes at which A's rank gave no cause for doubt.
    std::optional<Index> full_rank_at_;
};

}  // namespace

template <Scalar T>
Solver<T> make_attempts(const Operator<T>& A, const Config& config, const Inputs& inputs) {
    return Solver<T>(std::make_shared<Attempts<T>>(A, config, inputs));
}

#define KRYLITH_INSTANTIATE(T) \
    template Solver<T> make_attempts(const Operator<T>&, const Config&, const Inputs&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
