#include "solvers/sequence/policy.hpp"

#include <algorithm>
#include <cmath>

namespace krylith::detail {
namespace {

/// Paces that differ by less than this factor count as the same.
constexpr double same_pace = 1.1;
/// The earlier pace counts as much as so many digits, since a short solve shows little.
constexpr double weight_of_past = 2;
/// A refresh that costs no more than this share of a solve is not worth putting off.
constexpr double negligible_share = 0.1;
/// A solve is judged by its first iterations, and CG gathers speed later. To give up a refreshed
/// preconditioner by mistake would cost a whole set-up.
constexpr double lenience = 2.5;
/// Residuals that end less than this factor apart may differ by chance.
constexpr double deeper = 0.03;
constexpr Index most_wary_rounds = 64;

/// Whatever the first guess, the estimate of the error needs the residual to fall by about a digit.
double digits_between(double first, double last) {
    return std::max(1.0, std::log10(std::fmax(first, 1e-16) / std::fmax(last, 1e-16)));
}

}  // namespace

double Ledger::unavoidable_loss() const { return std::min(first_loss_, earlier_first_loss_); }

bool Ledger::is_due(double price, bool has_new_values) const {
    double expected = last_loss_;
    if (has_new_values) {
        if (wary_rounds_ > 0 && age_ + 1 >= costly_age_) return true;
        if (age_ > 0) expected += (last_loss_ - unavoidable_loss()) / static_cast<double>(age_);
    }
    // This is the rule for renting or buying (Karlin, Manasse, Rudolph and Sleator 1988), one solve
    // ahead. Under a steady drift it also gives about the least cost for each solve.
    return avoidable_ + expected > price;
}

void Ledger::note_loss(double loss, double price, bool has_new_values) {
    const bool is_costly = loss > price;
    last_loss_ = loss;
    if (has_new_values && ++age_ == 1) first_loss_ = is_costly ? 0 : std::max(loss, 0.0);
    avoidable_ = std::max(0.0, avoidable_ + loss - (has_new_values ? unavoidable_loss() : 0));
    if (!has_new_values) return;
    if (is_costly) {
        if (age_ != costly_age_) next_wary_rounds_ = 1;
        costly_age_ = age_;
        wary_rounds_ = next_wary_rounds_;
        next_wary_rounds_ = std::min(4 * next_wary_rounds_, most_wary_rounds);
    } else if (age_ >= costly_age_) {
        next_wary_rounds_ = 1;
    }
}

void Ledger::note_renewal() {
    if (age_ + 1 == costly_age_ && wary_rounds_ > 0) --wary_rounds_;
    if (age_ > 0) earlier_first_loss_ = first_loss_;
    age_ = 0;
    last_loss_ = avoidable_ = 0;
}

double UpkeepPolicy::Pace::iterations_for(const Stretch& solve) const {
    // Where a lagging preconditioner is not trusted and must go deeper, that is its own cost.
    const double goal = std::max(solve.residual, depth * solve.rtol);
    return std::max(1.0, per_digit * digits_between(solve.first_residual, goal));
}

double UpkeepPolicy::Pace::iterations_from_zero(double rtol) const {
    return iterations_for({0, 1, 0, rtol});
}

bool UpkeepPolicy::wants_set_up(const Outlook& next) const {
    return next.set_up_may_help && decay_.is_due(next.set_up - next.refresh, next.has_new_values);
}

bool UpkeepPolicy::repays_set_up(const Outlook& next) const {
    return next.set_up_may_help && !is_as_built_ && decay_.is_due(next.set_up, next.has_new_values);
}

Upkeep UpkeepPolicy::choose(const Outlook& next) const {
    const Upkeep renewal = wants_set_up(next) ? Upkeep::rebuilt : Upkeep::refreshed;
    // Without a pace to compare with, nothing would show what lagging costs.
    if (!fresh_) return renewal;
    const double usual = fresh_->iterations_from_zero(next.rtol);
    if (next.refresh <= std::max(1.0, negligible_share * usual)) return renewal;
    // A try that is given up must leave enough of the caller's limit for a whole solve.
    if (next.iteration_limit < 3 * usual) return renewal;
    // Values that have come to rest call for no refresh, however poor the old aggregates are.
    if (repays_set_up(next)) return Upkeep::rebuilt;
    return lag_.is_due(next.refresh, next.has_new_values) ? renewal : Upkeep::kept;
}

Index UpkeepPolicy::budget(Upkeep done, const Outlook& next) const {
    const bool is_kept = done == Upkeep::kept;
    if (!fresh_ || !(is_kept || next.set_up_may_help)) return 0;
    const double usual = fresh_->iterations_from_zero(next.rtol);
    // A solve is cut off at twice its budget.
    const double most = (next.iteration_limit - usual) / 2;
    const double wanted = is_kept ? usual + next.refresh : lenience * (usual + next.set_up);
    if (!is_kept && wanted > most) return 0;
    return static_cast<Index>(std::clamp(std::min(wanted, most), 1.0, 1e9));
}

bool UpkeepPolicy::went_deeper(const Stretch& solve) const {
    return built_ && solve.iterations > 0 && solve.residual < deeper * built_->depth * solve.rtol;
}

void UpkeepPolicy::note_refresh() {
    lag_.note_renewal();
    is_as_built_ = false;
}

void UpkeepPolicy::note_set_up() {
    lag_.note_renewal();
    decay_.note_renewal();
    fresh_ = built_ = std::nullopt;
    is_as_built_ = true;
}

void UpkeepPolicy::note_decay(const Stretch& solve, const Outlook& outlook) {
    if (!fresh_ || !built_ || is_as_built_) return;
    const double loss = fresh_->iterations_for(solve) - same_pace * built_->iterations_for(solve);
    decay_.note_loss(loss, outlook.set_up - outlook.refresh, outlook.has_new_values);
}

void UpkeepPolicy::note_lagged_solve(const std::optional<Stretch>& solve, const Outlook& outlook) {
    const double loss = !solve || !fresh_ ? 2 * outlook.refresh
                        : solve->iterations == 0
                            ? 0
                            : solve->iterations - fresh_->iterations_for(*solve);
    lag_.note_loss(loss, outlook.refresh, outlook.has_new_values);
    if (solve) note_decay(*solve, outlook);
}

void UpkeepPolicy::note_fresh_solve(const std::optional<Stretch>& solve,
                                    const std::optional<Outlook>& outlook) {
    if (!solve) return fresh_.reset();
    if (solve->iterations == 0) return;
    const double digits = digits_between(solve->first_residual, solve->residual);
    const double past = fresh_ ? weight_of_past : 0;
    fresh_ = Pace{(solve->iterations + (fresh_ ? past * fresh_->per_digit : 0)) / (digits + past),
                  solve->rtol > 0 ? std::min(1.0, solve->residual / solve->rtol) : 1};
    if (is_as_built_ || !built_) built_ = fresh_;
    if (outlook) note_decay(*solve, *outlook);
}

}  // namespace krylith::detail
