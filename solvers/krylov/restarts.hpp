#pragma once

#include <krylith/method.hpp>

#include "device/atomic.hpp"
#include "device/link.hpp"
#include "solvers/krylov/assessment.hpp"
#include "solvers/krylov/outcome.hpp"

namespace krylith::detail {

/// In mapped memory: how the host and a running solve reach each other.
struct Signals {
    /// 1 stops this solver, and `Interruption::abandon` also those inside it.
    int stop;
    /// One rank's, which becomes `stop` on all of them in the same iteration.
    int own_wish_to_stop;
    /// Whether the last iteration counted, and so is news to a monitor.
    int has_news;
    Progress progress;

    void reset() {
        post(stop, 0);
        post(own_wish_to_stop, 0);
        post(progress.iterations, Index{0});
        post(progress.residual, 1.0);
    }
};

/// A column's iterations when the present cycle began, and when the present pass of its loop did.
struct Tally {
    Index at_cycle, at_pass;
    /// The same when the host last asked about it, and how often that has since.
    Index at_question, questions;
};

/// A product starts from zero, and checks and reports nothing.
enum class Purpose { solve, product };

template <Scalar T>
struct Problem {
    Operator<T> A;
    std::optional<Operator<T>> preconditioner;
    /// Its entries, if it is diagonal.
    kernels::Diagonal<T> diagonal;
    SolveOptions options;
    StopRule rule;
    /// The largest iteration limit that a history must have room for.
    Index longest_history;
    /// A has a solver among its parts, or is a function that could call one.
    bool may_hold_solver;

    /// A diagonal one is folded into the passes. On a rank without rows its entries look like the
    /// identity, so the operator tells.
    std::optional<Operator<T>> applied_preconditioner() const {
        return preconditioner && preconditioner->impl().as_diagonal() ? std::nullopt
                                                                      : preconditioner;
    }
};

/// Queues a method's cycles under the stop rule, for one count of columns.
template <Scalar T>
class Restarts {
public:
    Restarts(MethodRecipe<T> method, const Problem<T>& problem, Index count, Signals* signals,
             bool recorded);
    Restarts(const Restarts&) = delete;
    Restarts& operator=(const Restarts&) = delete;
    ~Restarts();

    const kernels::System<T>& system() const { return system_; }
    /// Shaped as x. A solve keeps its best x or its probe there, and a product nothing.
    View<T> spare() { return spare_; }
    bool has_room_for(const StopRule& rule) const {
        return !system_.options.history || rule.max_iterations <= longest_history_;
    }
    /// Rehearses a cycle without a column at work, and says whether it breaks a graph's rules.
    bool needs_host();
    /// Whether a method of the user's has ever failed to count an iteration.
    bool was_miscounted() const { return miscounted_ && peek(*miscounted()) != 0; }
    /// For the work that is queued from now on. The rule lies on the device, so graphs stay good.
    void set_rule(Purpose purpose, StopRule rule);
    void queue(const View<const T>& b, const View<T>& x, Purpose purpose);
    /// Of the last solve, which has ended. With an outcome that `has_step`, `steps` holds that.
    std::vector<Outcome> outcomes() const;
    View<const T> steps() const { return anchor_; }
    std::vector<double> history(Index column, Index iterations) const;

private:
    void queue_solve(const View<const T>& b, const View<T>& x);
    void queue_product(const View<const T>& b, const View<T>& x);
    void cycle(const View<T>& x);
    void note_question(Index j);
    int* miscounted() const { return static_cast<int*>(miscounted_.get()); }
    void judge(const View<const T>& b, const View<const T>& x);
    void probe_profiles();
    void probe_profile(const std::function<View<const T>()>& product, const View<T>& probe,
                       double power);
    void measure_normal_residual();
    void judge_accurately(const View<const T>& b, const View<const T>& x);
    void compare_halves(const View<const T>& b, const View<const T>& x);
    void probe(const View<const T>& x, bool for_floor);
    void iterate(const std::function<void()>& iteration, int length);
    void pass_waypoints(const View<const T>& x);
    void agree_on_stop();
    auto columns() const;

    /// For the probes, whose random vectors may lie outside the range of a solver inside A.
    Operator<T> A_;
    bool has_entries_, fits_;
    /// Also where it is diagonal.
    std::optional<Operator<T>> preconditioner_;
    Index longest_history_;
    /// The rule of each `Purpose`, and what was last sent there.
    kernels::Array<StopRule> rules_;
    std::optional<StopRule> sent_[2];
    Signals* signals_;
    int* abandon_flag_ = nullptr;
    Purpose purpose_ = Purpose::solve;
    /// How many iterations share one pass of a recorded loop.
    int unroll_;
    /// How many lie between two possible waypoints, whether or not the loop is recorded.
    int stride_;
    /// That of the solve that is being queued.
    std::optional<View<const T>> x_;
    Index passes_ = 0;
    /// The last three serve an operator's probes and the normal equations, and are otherwise empty.
    MultiVector<T> r_, spare_, anchor_, like_r_, like_x_, preconditioned_normal_;
    kernels::Array<kernels::Column> columns_;
    kernels::Array<Assessment> assessments_;
    kernels::Array<RowProfile> profiles_;
    kernels::Array<double> history_;
    /// Reads the history without a wait for later work on the device's stream.
    std::unique_ptr<Link> history_link_;
    /// The power of two that scales each column of the accurate residual; see `Residual`.
    kernels::Array<double> boosts_, unit_norms_;
    std::shared_ptr<void> outcomes_;
    /// These two are empty for the library's own methods.
    kernels::Array<Tally> tallies_;
    std::shared_ptr<void> miscounted_;
    MethodRecipe<T> recipe_;
    kernels::System<T> system_;
    std::unique_ptr<kernels::Method<T>> method_;
};

}  // namespace krylith::detail
