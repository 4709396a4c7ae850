#pragma once

#include "solvers/krylov/refiner.hpp"

namespace krylith::detail {

/// The solver's side of a `Column`: what happens between its cycles. See docs/internals.md.
class ConvergenceTest : public Refiner {
public:
    KRYLITH_FUNCTION ConvergenceTest(Column& column, Assessment& assessment)
        : Refiner(column, assessment) {}

    KRYLITH_FUNCTION void start(const StopRule& rule, double b_norm, double* history) {
        c_ = {};
        a_ = {};
        c_.rule_ = rule;
        c_.b_norm_ = b_norm;
        c_.history_ = history;
    }
    /// For a method that has not counted. Nothing is known of its residual, so that stays.
    KRYLITH_FUNCTION void count_without_gain() {
        if (!out_of_iterations()) c_.count_iteration(c_.estimate_ / c_.scale_);
    }
    KRYLITH_FUNCTION Index iterations_left() const {
        return c_.rule_.max_iterations - c_.iterations_;
    }
    KRYLITH_FUNCTION void note_iterate(bool finite) { c_.x_is_finite_ = finite; }

    /// Takes the norm of the residual from a plain product. It starts a cycle, finishes with a
    /// failure, or asks for a closer look.
    KRYLITH_FUNCTION void judge(double residual) {
        c_.checkpoint_ = Checkpoint::none;
        a_.anchoring = Anchoring::none;
        end_measuring();
        take_residual(c_.b_norm_ == 0 ? 0 : residual);
        if (a_.first_residual < 0) a_.first_residual = c_.reported_;
        a_.now = {a_.rate > 0 && !a_.refines ? a_.rate * c_.residual_ : HUGE_VAL};
        if (c_.restarts_ == 0) c_.note_estimate(c_.residual_);
        if (has_overshot()) return rewind();
        if (!has_finite_figures()) return fail_for_non_finite();
        if (c_.b_norm_ == 0) {
            a_.now = {0, 0, 0, true, 0};
            return finish(Status::converged);
        }
        if (wants_survey() || (c_.rule_.has_entries && !is_beyond_doubt())) {
            c_.phase_ = Phase::doubtful;
        } else if (c_.rule_.has_entries || !meets_with_noise()) {
            go_on();
        } else {
            a_.now.residual_is_met = true;
            accept();
        }
    }

    /// The power of two by which an accurate residual is scaled, so that it does not underflow.
    KRYLITH_FUNCTION double boost() const {
        const bool single = c_.rule_.epsilon > 1e-10;
        if (!c_.rule_.has_entries ||
            std::fmax(c_.b_norm_, c_.residual_) > (single ? 0x1p-60 : 0x1p-500))
            return 1;
        return single ? 0x1p60 : 0x1p200;
    }
    /// Takes the norm of the accurate residual times `boost()`, which is never too low, and whether
    /// anything of that residual is left in the scalar type. An operator gives its plain one.
    KRYLITH_FUNCTION void judge_accurately(double boosted, bool is_representable,
                                           const Survey& survey) {
        const double factor = boost();
        // The norm of a subnormal b may have been rounded up by a good part of itself.
        const double allowed = std::fmax(c_.rule_.rtol * ((c_.b_norm_ - DBL_TRUE_MIN) * factor),
                                         c_.rule_.atol * factor);
        c_.residual_ = boosted / factor;
        c_.reported_ = boosted / (c_.b_norm_ * factor);
        if (!has_finite_figures()) return fail_for_non_finite();
        const bool is_met = c_.rule_.has_entries ? boosted * (1 + 2 * c_.rule_.epsilon) <= allowed
                                                 : meets_with_noise();
        if (!is_met) c_.residual_ = std::fmax(c_.residual_, DBL_TRUE_MIN);
        assess(survey, is_met);
        if (a_.polishes > 0) return end_polish();
        if (a_.now.residual_is_met) return is_representable ? weigh() : accept();
        is_representable ? go_on() : fail(Status::stagnation);
    }

    /// Gives a solve up if, at its recent rate, it needs more iterations than its budget. It looks
    /// after an eighth of the budget, and again each time that the count has doubled. Each look
    /// forgets the earlier residuals, since one that first leaps up may then fall fast enough.
    KRYLITH_FUNCTION void watch_progress() {
        const Index budget = c_.rule_.budget, done = c_.iterations_;
        if (budget == 0 || !c_.iterating()) return;
        const double estimate = c_.rule_.fits ? c_.normal_estimate_ : c_.estimate_;
        if (estimate > 0)
            c_.least_estimate_ = done <= 2 || done <= budget / 32
                                     ? estimate
                                     : std::fmin(c_.least_estimate_, estimate);
        if (done > 2 * budget) return give_up();
        if (done < 4 || done < budget / 16 || done < 2 * c_.watched_.iteration) return;
        const double gain = std::log(c_.watched_.measure / c_.least_estimate_),
                     wanted = std::log(c_.least_estimate_ /
                                       (c_.rule_.fits ? c_.normal_goal_ : c_.goal_ * c_.scale_));
        if (c_.watched_.iteration > 0 &&
            wanted * static_cast<double>(done - c_.watched_.iteration) >
                gain * static_cast<double>(budget))
            give_up();
        c_.watched_ = {c_.least_estimate_, done};
        c_.least_estimate_ = DBL_MAX;
    }

    /// An operator shows the sizes of its rows in a few products with random vectors.
    KRYLITH_FUNCTION bool awaits_profile() const {
        return surveys() && c_.b_norm_ > 0 && a_.profile_probes < profile_probes;
    }
    KRYLITH_FUNCTION int profile_probes_done() const { return a_.profile_probes; }
    KRYLITH_FUNCTION void note_profile_probe(const Unevenness& sizes, double power) {
        // Chance alone makes like rows differ by a few times.
        if (++a_.profile_probes == profile_probes)
            a_.unevenness *= std::pow(std::fmax(sizes.ratio() / 8, 1.0), power);
    }
    KRYLITH_FUNCTION void start_profile() { a_.profile_probes = 0; }

    /// For an operator without entries, takes |b - A u - A v|, where u and v share out the elements
    /// of x. Each sum is half as long, so errors that add up along a long row shrink by about half,
    /// and the gap to the first residual shows them.
    KRYLITH_FUNCTION void compare_halves(double residual) {
        c_.noise_ = 2 * (residual - c_.residual_);
        c_.probes_ = 1;
        if (!(c_.noise_ < target()) && residual > target()) take_residual(residual);
    }
    /// Then takes |A (w x)| for random weights w. Times epsilon, that is about how far rounding
    /// errors of random sign move the residual. Restarts can fit x to the rounding of one product,
    /// so only a residual that meets the rule with this much to spare also does when someone else
    /// computes it. One probe may come out low by chance, so a close case takes the largest of
    /// several.
    KRYLITH_FUNCTION void confirm(double probe_norm) {
        kernels::Largest<double> noise{c_.noise_};
        noise += {noise_from(probe_norm)};
        c_.noise_ = noise.value;
        ++c_.probes_;
        if (c_.probes_ < max_probes && c_.residual_ + 1e3 * c_.noise_ > target()) return;
        const bool exact =
            c_.residual_ == 0 && target() == 0 && c_.noise_ <= 4 * c_.rule_.epsilon * c_.b_norm_;
        if (exact || c_.residual_ + c_.noise_ <= target()) return finish(Status::converged);
        if (!(c_.noise_ < target())) return finish_at_floor(c_.noise_);
        c_.phase_ = Phase::unjudged;
    }

    /// Takes |A (w x)| for a solve that has stalled, to tell whether rounding is the cause.
    KRYLITH_FUNCTION void measure_floor(double probe_norm) {
        c_.noise_ = std::fmax(c_.noise_, noise_from(probe_norm));
        if (++c_.probes_ < floor_probes) return;
        // An x that solves next to nothing may be far too large, and so says nothing about others.
        // A step of refinement from such an x can be short by chance, but hardly this short.
        const bool is_right = a_.now.error <= std::fmax(1e-5, std::sqrt(c_.rule_.epsilon));
        const bool at_floor = c_.noise_ > 2 * target() && c_.residual_ <= 4 * c_.noise_ &&
                              (c_.residual_ < 0.05 * c_.b_norm_ || is_right);
        at_floor ? finish_at_floor(c_.noise_) : finish(c_.status_);
    }

    /// For a solver inside another, which makes no claim: it takes its method's word.
    KRYLITH_FUNCTION void trust() {
        const bool restarts = c_.status_ == Status::breakdown ||
                              (c_.status_ == Status::iteration_limit && !out_of_iterations());
        if (unconfirmed() || stalled() || (awaits_judgement() && !restarts))
            c_.phase_ = Phase::done;
    }

    /// x will not change any more.
    KRYLITH_FUNCTION bool done() const { return c_.phase_ == Phase::done || stalled(); }
    /// It was done before the present verdicts, and its vectors have been moved already.
    KRYLITH_FUNCTION bool is_settled() const { return a_.is_settled; }
    KRYLITH_FUNCTION void settle() { a_.is_settled = done(); }
    KRYLITH_FUNCTION bool stalled() const { return c_.phase_ == Phase::stalled; }
    KRYLITH_FUNCTION bool awaits_halves() const { return unconfirmed() && c_.probes_ == 0; }
    KRYLITH_FUNCTION bool doubtful() const { return c_.phase_ == Phase::doubtful; }
    KRYLITH_FUNCTION bool deepening() const { return c_.phase_ == Phase::deepening; }
    KRYLITH_FUNCTION bool is_non_finite() const { return done() && status() == Status::non_finite; }
    KRYLITH_FUNCTION bool unconfirmed() const { return c_.phase_ == Phase::unconfirmed; }
    KRYLITH_FUNCTION bool awaits_judgement() const { return c_.phase_ == Phase::ended; }
    KRYLITH_FUNCTION bool has_zero_rhs() const { return c_.b_norm_ == 0; }
    KRYLITH_FUNCTION bool saves_x() const { return c_.checkpoint_ == Checkpoint::save; }
    KRYLITH_FUNCTION bool restores_x() const { return c_.checkpoint_ == Checkpoint::restore; }
    KRYLITH_FUNCTION int probes() const { return c_.probes_; }
    KRYLITH_FUNCTION Status status() const { return c_.status_; }
    KRYLITH_FUNCTION double relative_residual() const { return c_.reported_; }
    KRYLITH_FUNCTION double relative_estimate() const { return c_.relative(c_.estimate_); }
    KRYLITH_FUNCTION double relative_floor() const { return c_.relative(c_.floor_); }
    KRYLITH_FUNCTION double least_normal() const { return c_.rule_.least_normal; }
    KRYLITH_FUNCTION const Assessment& assessment() const { return a_; }
    /// About the norm of the accurate residual times `boost()`, and never 0.
    KRYLITH_FUNCTION double residual_scale() const {
        return std::fmax(c_.residual_ * boost(), c_.rule_.epsilon * (c_.b_norm_ * boost()));
    }

private:
    static constexpr int max_probes = 7, floor_probes = 3, profile_probes = 3;

    /// The rule is clearly not met, and rounding does not show: the method's own estimate, which
    /// has other rounding errors, agrees.
    KRYLITH_FUNCTION bool is_beyond_doubt() const {
        if (!(c_.residual_ > 2 * target() + c_.rule_.underflow)) return false;
        if (c_.restarts_ == 0) return !out_of_iterations();
        return std::fabs(c_.residual_ - c_.estimate_) <= 0.01 * c_.residual_;
    }
    KRYLITH_FUNCTION bool meets_with_noise() const {
        return c_.residual_ == 0 || c_.residual_ + c_.noise_ <= target();
    }
    KRYLITH_FUNCTION bool wants_survey() const {
        if (a_.refines || c_.status_ == Status::least_squares) return true;
        if (surveys() && meets_with_noise()) return true;
        // The first one lets the first cycle aim as low as it must, and spares it a restart.
        if (c_.restarts_ == 0) return demands_error() && c_.rule_.coverage < Coverage::smooth_modes;
        return estimates() && c_.status_ == Status::converged;
    }
    KRYLITH_FUNCTION void take_residual(double norm) {
        c_.residual_ = norm;
        c_.reported_ = c_.relative(norm);
    }
    KRYLITH_FUNCTION double noise_from(double probe_norm) const {
        return c_.rule_.epsilon * probe_norm + c_.rule_.underflow;
    }
    KRYLITH_FUNCTION void give_up() {
        if (a_.polishes > 0) return;
        // Where rounding bars the residual rule, it is no fault of this method.
        const bool is_barred =
            a_.level.is_at_floor && !a_.now.residual_is_met && a_.now.error <= most_error_at_floor;
        c_.end_cycle(is_barred ? Status::stagnation : Status::stopped);
    }

    /// Starts another cycle, unless the last one gave cause not to.
    KRYLITH_FUNCTION void go_on() {
        const bool first = c_.restarts_++ == 0;
        a_.tests_guess = false;
        const bool claimed = !first && c_.status_ == Status::converged;
        const bool broke = c_.status_ == Status::breakdown;
        if (!first && !claimed && !broke && !was_restarted()) return fail(c_.status_);
        if (out_of_iterations()) return fail(Status::iteration_limit);

        // A restarted method may creep. A cycle that ended early must gain more to earn another.
        const double gain = claimed || broke ? 0.9 : 0.9999;
        c_.fruitless_restarts_ =
            first || c_.residual_ < gain * c_.best_ ? 0 : c_.fruitless_restarts_ + 1;
        if (c_.fruitless_restarts_ == max_fruitless_restarts)
            return fail(broke ? Status::breakdown : Status::stagnation);
        c_.best_ = first ? c_.residual_ : std::fmin(c_.best_, c_.residual_);
        if (!c_.has_saved_ ||
            (errors_decide() ? a_.now.error < a_.saved.error : c_.residual_ < c_.saved_residual_))
            save();
        // Aim lower after a false claim.
        start_cycle(target() - c_.noise_, claimed ? 0.5 : 1);
        prepare_looks(first);
    }
    KRYLITH_FUNCTION void fail_for_non_finite() {
        a_.polishes > 0 ? stop_polishing() : fail(Status::non_finite);
    }
    KRYLITH_FUNCTION void finish_at_floor(double floor) {
        if (kernels::is_finite(floor))
            c_.floor_ = c_.residual_ > target() ? std::fmin(floor, c_.residual_) : floor;
        // The noise of an operator's product moves x at least that much.
        if (!c_.rule_.has_entries && estimates())
            a_.now.error = std::fmax(a_.now.error, c_.relative(floor));
        a_.now.residual_is_met = false;
        finish(Status::stagnation);
    }
};

}  // namespace krylith::detail
