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

/// What it has cost to put off one kind of renewal, in iterations. A round lasts from one renewal
/// to the next, and its age is the number of times that the values have changed in it.
class Ledger {
public:
    /// Whether to pay the price before the next solve.
    bool is_due(double price, bool has_new_values) const;
    void note_loss(double loss, double price, bool has_new_values);
    void note_renewal();

private:
    /// That of a round's first change comes back at once, so no renewal saves it for long.
    double unavoidable_loss() const;

    Index age_ = 0;
    /// Of the last solve, and all that a renewal could have saved in this round.
    double last_loss_ = 0, avoidable_ = 0;
    /// At the age of 1, in this round and in the one before.
    double first_loss_ = 0, earlier_first_loss_ = 0;
    /// The age at which a single solve last lost more than the price. So many rounds end before it
    /// without another try, and so many will after the next such loss.
    Index costly_age_ = 0, wary_rounds_ = 0, next_wary_rounds_ = 1;
};

class UpkeepPolicy {
public:
    /// For a preconditioner that lags: `kept`, `refreshed` or `rebuilt`.
    Upkeep choose(const Outlook& next) const;
    /// Whether a set-up is worth its price in place of a refresh, and where none is due.
    bool wants_set_up(const Outlook& next) const;
    bool repays_set_up(const Outlook& next) const;
    /// The iterations beyond which the next dearer step is the better way, for a preconditioner
    /// that was `kept` or `refreshed`; 0 for no limit.
    Index budget(Upkeep done, const Outlook& next) const;
    /// Whether it ended on a far smaller residual than a newly built one would have needed.
    bool went_deeper(const Stretch& solve) const;

    void note_refresh();
    void note_set_up();
    /// Each solve with a preconditioner that lags, or is up to date. There is no `solve` where it
    /// failed or was given up, and no `outlook` before the values have ever changed.
    void note_lagged_solve(const std::optional<Stretch>& solve, const Outlook& outlook);
    void note_fresh_solve(const std::optional<Stretch>& solve,
                          const std::optional<Outlook>& outlook);

private:
    /// Of a preconditioner that is up to date.
    struct Pace {
        double per_digit;
        /// The share of `rtol` down to which the estimate of the error drives the residual.
        double depth;

        double iterations_for(const Stretch& solve) const;
        double iterations_from_zero(double rtol) const;
    };

    void note_decay(const Stretch& solve, const Outlook& outlook);

    /// Of the present preconditioner when it was fresh, and of the last one that was built.
    std::optional<Pace> fresh_, built_;
    bool is_as_built_ = true;
    /// What lagging loses against a refresh, and what refreshing loses against a set-up.
    Ledger lag_, decay_;
};

}  // namespace krylith::detail
