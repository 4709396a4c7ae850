#pragma once

#include <optional>

#include <krylith/solver.hpp>

// The one policy for when a preconditioner is kept, refreshed or rebuilt. It sees only counts that
// all ranks share. See docs/internals.md.
namespace krylith::detail {

/// How far a solve came in how many iterations. The residuals are relative to b.
struct Stretch {
    double iterations, first_residual, residual, rtol;
};

/// What is known before a solve. The prices are in its iterations.
struct Outlook {
    double refresh, set_up;
    /// Where it is false, a set-up would give what a refresh gives.
    bool set_up_may_help;
    /// A's values differ from those of the last solve.
    bool has_new_values;
    double rtol, iteration_limit;
};

class UpkeepPolicy {
public:
    /// For a preconditioner that lags: `kept`, `refreshed` or `rebuilt`.
    Upkeep choose(const Outlook& next) const;
    /// Whether refreshed ones have by now lost more than a set-up costs.
    bool wants_set_up(const Outlook& next) const;
    /// The iterations after which the next dearer step is the better way, for a preconditioner that
    /// was `kept` or `refreshed`; 0 for no limit.
    Index budget(Upkeep done, const Outlook& next) const;

    void note_refresh();
    void note_set_up();
    /// These two take nothing for a solve that failed, or was given up.
    void note_fresh_solve(const std::optional<Stretch>& solve);
    void note_lagged_solve(const std::optional<Stretch>& solve, const Outlook& outlook);

private:
    /// Of a preconditioner that is up to date.
    struct Pace {
        double per_digit;
        /// The share of `rtol` down to which the estimate of the error drives the residual.
        double depth;

        double iterations_for(const Stretch& solve) const;
        double iterations_from_zero(double rtol) const;
    };

    void add_decay(const Stretch& solve);

    /// Of the present preconditioner when it was fresh, and of the last one that was built.
    std::optional<Pace> fresh_, built_;
    bool is_as_built_ = true;

    /// How often the values have changed since the last refresh.
    Index age_ = 0;
    /// The iterations that lagging has cost: in the last solve, and all that a refresh could have
    /// saved.
    double excess_ = 0, avoidable_ = 0;
    /// The excess after one change, in this round and in the one before. No refresh saves that
    /// from the solves that follow it.
    double first_excess_ = 0, earlier_first_excess_ = 0;

    /// The age at which one solve last lost more than a refresh costs. So many rounds end there
    /// without another try, and so many will after the next such loss.
    Index costly_age_ = 0, wary_rounds_ = 0, next_wary_rounds_ = 1;

    /// The iterations that refreshed preconditioners have lost against the one that was built.
    double decay_ = 0;
    /// It doubles with each set-up that gained nothing, since the systems had only got harder.
    double patience_ = 1;
    /// The iterations for a digit that the last set-up was to improve on.
    std::optional<double> to_beat_;
};

}  // namespace krylith::detail
