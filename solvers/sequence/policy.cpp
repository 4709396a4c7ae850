#include "solvers/sequence/policy.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace krylith::detail {
namespace {

/// Paces that differ by less than this factor count as the same.
constexpr double same_pace = 1.15;
/// The earlier pace counts as much as so many digits, since a short solve shows little.
constexpr double weight_of_past = 2;
/// A refresh that costs no more than this share of a solve is not worth putting off.
constexpr double negligible_share = 0.1;
constexpr Index most_wary_rounds = 64;

/// Whatever the first guess, the estimate of the error needs the residual to fall by about a digit.
double digits_between(double first, double last) {
    return std::max(1.0, std::log10(std::fmax(first, 1e-16) / std::fmax(last, 1e-16)));
}

}  // namespace

double UpkeepPolicy::Pace::iterations_for(const Stretch& solve) const {
    // Where a lagging preconditioner is not trusted and must go deeper, that is its own cost.
    const double goal = std::max(solve.residual, depth * solve.rtol);
    return std::max(1.0, per_digit * digits_between(solve.first_residual, goal));
}

double UpkeepPolicy::Pace::iterations_from_zero(double rtol) const {
    return iterations_for({0, 1, 0, rtol});
}

bool UpkeepPolicy::wants_set_up(const Outlook& next) const {
    return next.set_up_may_help && decay_ > patience_ * next.set_up;
}

Upkeep UpkeepPolicy::choose(const Outlook& next) const {
    const Upkeep renewal = wants_set_up(next) ? Upkeep::rebuilt : Upkeep::refreshed;
    // Without a pace to compare with, nothing would show what lagging costs.
    if (!fresh_) return renewal;
    const double usual = fresh_->iterations_from_zero(next.rtol);
    if (next.refresh <= std::max(1.0, negligible_share * usual)) return renewal;
    // A try that is given up must leave enough of the caller's limit for a whole solve.
    if (next.iteration_limit < 3 * usual) return renewal;
    double expected = excess_;
    if (next.has_new_values) {
        if (wary_rounds_ > 0 && age_ + 1 >= costly_age_) return renewal;
        if (age_ > 0)
            expected += (excess_ - std::min(first_excess_, earlier_first_excess_)) /
                        static_cast<double>(age_);
    }
    // This is the rule for renting or buying (Karlin, Manasse, Rudolph and Sleator 1988), one solve
    // ahead. Under a steady drift it also gives the least cost for each solve.
    return avoidable_ + expected > next.refresh ? renewal : Upkeep::kept;
}

Index UpkeepPolicy::budget(Upkeep done, const Outlook& next) const {
    const bool is_kept = done == Upkeep::kept;
    if (!fresh_ || !(is_kept || next.set_up_may_help)) return 0;
    const double usual = fresh_->iterations_from_zero(next.rtol);
    // A solve is cut off at twice its budget.
    const double most = (next.iteration_limit - usual) / 2;
    const double wanted = usual + (is_kept ? next.refresh : patience_ * next.set_up);
    if (!is_kept && wanted > most) return 0;
    return static_cast<Index>(std::clamp(std::min(wanted, most), 1.0, 1e9));
}

void UpkeepPolicy::note_refresh() {
    if (age_ + 1 == costly_age_ && wary_rounds_ > 0) --wary_rounds_;
    if (age_ > 0) earlier_first_excess_ = first_excess_;
    age_ = 0;
    excess_ = avoidable_ = 0;
    is_as_built_ = false;
}

void UpkeepPolicy::note_set_up() {
    note_refresh();
    to_beat_ = fresh_ ? std::optional(fresh_->per_digit) : std::nullopt;
    fresh_ = built_ = std::nullopt;
    is_as_built_ = true;
    decay_ = 0;
}

void UpkeepPolicy::add_decay(const Stretch& solve) {
    if (!fresh_ || !built_ || is_as_built_) return;
    const double lost = fresh_->iterations_for(solve) - same_pace * built_->iterations_for(solve);
    decay_ = std::max(0.0, decay_ + lost);
}

void UpkeepPolicy::note_fresh_solve(const std::optional<Stretch>& solve) {
    if (!solve) return fresh_.reset();
    if (solve->iterations == 0) return;
    const double digits = digits_between(solve->first_residual, solve->residual);
    const double past = fresh_ ? weight_of_past : 0;
    fresh_ = Pace{(solve->iterations + (fresh_ ? past * fresh_->per_digit : 0)) / (digits + past),
                  solve->rtol > 0 ? std::min(1.0, solve->residual / solve->rtol) : 1};
    if (is_as_built_ || !built_) built_ = fresh_;
    if (const auto earlier = std::exchange(to_beat_, std::nullopt))
        patience_ = same_pace * fresh_->per_digit < *earlier ? 1 : 2 * patience_;
    add_decay(*solve);
}

void UpkeepPolicy::note_lagged_solve(const std::optional<Stretch>& solve, const Outlook& outlook) {
    if (outlook.has_new_values) ++age_;
    const bool is_measured = solve && fresh_;
    excess_ =
        is_measured ? solve->iterations - fresh_->iterations_for(*solve) : 2 * outlook.refresh;
    if (is_measured && solve->iterations == 0) excess_ = 0;
    const bool is_costly = excess_ > outlook.refresh;
    if (outlook.has_new_values && age_ == 1) first_excess_ = is_costly ? 0 : std::max(excess_, 0.0);
    const double unavoidable =
        outlook.has_new_values ? std::min(first_excess_, earlier_first_excess_) : 0;
    avoidable_ = std::max(0.0, avoidable_ + excess_ - unavoidable);
    if (is_measured) add_decay(*solve);
    if (!outlook.has_new_values) return;
    if (is_costly) {
        costly_age_ = age_;
        wary_rounds_ = next_wary_rounds_;
        next_wary_rounds_ = std::min(4 * next_wary_rounds_, most_wary_rounds);
    } else if (age_ >= costly_age_) {
        next_wary_rounds_ = 1;
    }
}

}  // namespace krylith::detail
