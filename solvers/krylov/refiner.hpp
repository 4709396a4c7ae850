#pragma once

#include "solvers/krylov/sequencer.hpp"

namespace krylith::detail {

/// The convergence test's care for the error in x: waypoints until the residual rule is met,
/// further cycles after that, and at the rounding floor iterative refinement. See
/// docs/internals.md.
class Refiner : public Sequencer {
public:
    /// The test of a method's loop calls this after so many iterations. Only every `stride` of them
    /// can be a waypoint, so that a loop that is unrolled takes the same ones.
    KRYLITH_FUNCTION bool reaches_waypoint(int iterations, int stride) {
        if (c_.waypoint_ == 0 || !c_.iterating()) return false;
        c_.since_waypoint_ = c_.since_waypoint_ < 0 ? 0 : c_.since_waypoint_ + iterations;
        return is_at_waypoint(stride);
    }
    KRYLITH_FUNCTION bool is_at_waypoint(int stride) const {
        return c_.iterating() && c_.estimate_ <= c_.waypoint_ && c_.since_waypoint_ % stride == 0;
    }
    /// The loop ends for one column's waypoint, and its first test after that counts nothing.
    KRYLITH_FUNCTION void resume() { c_.since_waypoint_ = -1; }
    /// x has become the anchor. The cycle goes on, with a goal that should leave x right.
    KRYLITH_FUNCTION void pass_waypoint(const Movement& step) {
        if (a_.waypoint_residual > 0) a_.rate = step.relative() / a_.waypoint_residual;
        a_.waypoint_residual = c_.estimate_;
        c_.waypoint_ = c_.estimate_ / waypoint_fall;
        if (!demands_error() || !a_.may_aim_lower) return;
        const double wanted = 0.7 * error_target();
        double goal = wanted / (ErrorEstimate::safety * a_.rate);
        if (a_.scaled_per_plain > 0) {
            const double unit = step.x_norm() / a_.scaled_per_plain;
            goal = std::fmax(std::fmin(goal, wanted / a_.hidden.possible * unit),
                             std::fmax(wanted / a_.hidden.bound, c_.rule_.epsilon) * unit);
        }
        aim_at(std::fmin(goal, target() - c_.noise_) / c_.scale_);
    }

    KRYLITH_FUNCTION bool has_anchor() const {
        return a_.waypoint_residual > 0 || a_.estimate.has_anchor();
    }
    KRYLITH_FUNCTION void note_step(const Movement& step) {
        a_.x_norm = step.x_norm();
        a_.step = step.relative();
    }
    /// Takes |B^H r| over |r|.
    KRYLITH_FUNCTION void note_normal_residual(double share) {
        a_.normal = share == 0 ? 0 : share / c_.operator_norm_;
    }

    /// Whether the next cycle does without this element of the residual.
    KRYLITH_FUNCTION bool drops(double element, const RowProfile& row, double order) const {
        if (c_.rule_.fits || c_.rule_.coverage == Coverage::all_modes || row.is_empty())
            return false;
        const double epsilon = c_.rule_.epsilon;
        double negligible = a_.polishes > 0 ? 0 : 0.3 * a_.fall * a_.scaled;
        // Any very heavy row of an operator may be a penalty.
        if (!c_.rule_.has_entries && times_power(a_.light, -row.largest) < 1e3 * epsilon)
            negligible = std::fmax(negligible, 8 * epsilon * a_.x_norm);
        return is_heavy_and_solved(element, row, a_.light, negligible / std::sqrt(order), epsilon);
    }
    /// Starts that cycle, on a residual of this norm.
    KRYLITH_FUNCTION void deepen(double rest) {
        if (!(rest > 0)) return accept();
        a_.has_dropped_rows = a_.has_dropped_rows || rest < 0.9 * c_.residual_;
        c_.residual_ = rest;
        const double unit = c_.rule_.coverage == Coverage::all_modes || c_.rule_.counts_rows_alike
                                ? rest
                                : std::fmin(rest, a_.scaled * a_.light);
        const bool weighs = a_.aims_at_light_rows || a_.polishes > 0;
        start_cycle(a_.is_fitting ? 0 : a_.fall * (weighs ? unit : rest));
        a_.cycle_unit = a_.is_fitting ? a_.normal : unit;
        if (a_.is_fitting) c_.normal_goal_ = std::fmax(a_.fall * a_.normal, normal_noise());
        c_.normal_estimate_ = a_.normal;
        if (c_.status_ != Status::iteration_limit) {
            c_.least_estimate_ = DBL_MAX;
            c_.watched_.measure = DBL_MAX;
        }
        if (a_.polishes > 0) limit_polish();
    }
    KRYLITH_FUNCTION bool is_measuring() const { return a_.is_measuring; }

protected:
    KRYLITH_FUNCTION Refiner(Column& column, Assessment& assessment)
        : Sequencer(column, assessment) {}

    /// For a cycle that has just started towards the residual rule.
    KRYLITH_FUNCTION void prepare_looks(bool is_first) {
        if (!estimates()) return;
        // Where rounding bars the residual rule, one longer cycle at least gives an estimate.
        if (a_.refines && !is_within_target() && !a_.has_floor_estimate) {
            a_.has_floor_estimate = a_.level.is_at_floor;
            aim_at(std::fmin(c_.goal_, wanted_fall() * c_.first_norm()));
        }
        if (a_.refines) return;
        c_.since_waypoint_ = 0;
        c_.waypoint_ = a_.waypoint_residual > 0 ? a_.waypoint_residual / waypoint_fall
                       : is_first ? std::fmin(c_.residual_ / waypoint_fall, 3e3 * target())
                                  : c_.residual_;
    }
    /// On a singular matrix, a cycle that aims below the residual rule may wreck an x that met it.
    KRYLITH_FUNCTION bool has_overshot() const {
        return !a_.refines && a_.may_aim_lower && a_.waypoint_residual > 0 &&
               c_.goal_ * c_.scale_ < 0.4 * target() && c_.estimate_ > c_.goal_ * c_.scale_ &&
               !was_restarted() && c_.status_ != Status::stopped &&
               !(c_.x_is_finite_ && c_.residual_ <= 10 * a_.waypoint_residual);
    }
    KRYLITH_FUNCTION void rewind() {
        a_.anchoring = Anchoring::rewind;
        a_.may_aim_lower = false;
        c_.status_ = Status::iteration_limit;
        c_.phase_ = Phase::unjudged;
    }

    /// Brings the figures of x up to date, given whether its plain residual meets the tolerance.
    KRYLITH_FUNCTION void assess(const Survey& survey, bool is_met) {
        const double epsilon = c_.rule_.epsilon, earlier = a_.level.value;
        if (c_.status_ == Status::least_squares && !a_.is_fitting) start_fitting();
        a_.now.residual_is_met = is_met || (a_.is_fitting && a_.normal <= c_.rule_.rtol);
        if (!surveys()) return;
        const double left = (a_.is_fitting ? c_.normal_estimate_ : c_.estimate_) / a_.cycle_unit;
        a_.is_fitting ? take_fit(survey) : take_survey(survey);
        if (a_.refines && c_.status_ == Status::converged && !a_.is_fitting) {
            if (a_.level.value > 3 * a_.fall * earlier) a_.aims_at_light_rows = true;
            // The updates of a long cycle round too, and leave a residual of many epsilons.
            if (a_.level.value > earlier / 2 && left < 0.25 &&
                a_.scaled <= 256 * epsilon * survey.terms.root())
                a_.level.is_at_floor = true;
            // The method saw the residual fall and the operator does not, so that is its noise.
            if (!c_.rule_.has_entries && a_.level.value > earlier / 2 &&
                c_.residual_ > c_.saved_residual_ / 2 && left < 0.25) {
                a_.level.is_at_floor = true;
                a_.now.backward_error = a_.scaled_excess = 0;
            }
        }
        a_.now.level = a_.level.value;
        if (!a_.refines && !a_.now.residual_is_met && !a_.level.is_at_floor) return;
        if (!a_.refines && !a_.is_fitting) take_last_waypoint(survey);
        a_.refines = true;
        if (!estimates()) return;
        if (a_.estimate.take(a_.level, a_.step, left, a_.hidden, epsilon))
            a_.anchoring = Anchoring::move;
        a_.now.error = a_.estimate.value();
        // No step shows what the rounding of dropped rows, or of an operator's product, does to x.
        if ((a_.has_dropped_rows && a_.level.value > 0) || !c_.rule_.has_entries)
            a_.now.error =
                std::fmax(a_.now.error, epsilon * std::fmax(0.3 * a_.estimate.gain(), 1.0));
        // What could not be ruled out does not hold a solve back at the floor, but is owned up to.
        a_.now.error = std::fmax(
            a_.now.error, std::fmin(std::fmin(a_.hidden.possible, a_.hidden.bound) * a_.level.value,
                                    error_target() / 2));
        if (has_exhausted_fit()) {
            const double gain =
                std::fmax(std::fmax(a_.estimate.gain(), a_.unevenness * a_.unevenness),
                          HiddenGain::caution(error_target(), HUGE_VAL));
            a_.now.error = std::fmin(a_.now.error, gain * std::fmax(a_.level.value, epsilon));
        }
        if (a_.polishes == 0)
            a_.error_above_floor = std::fmax(a_.estimate.gain() * a_.level.value,
                                             ErrorEstimate::safety * a_.rate * c_.residual_);
        if (!demands_error()) a_.now.error = std::fmin(a_.now.error, 1.0);
    }

    /// The residual rule holds. Accepts x, or asks for a cycle that goes deeper.
    KRYLITH_FUNCTION void weigh() {
        if (has_proved_guess()) return accept_guess();
        a_.tests_guess = c_.iterations_ == 0 && c_.restarts_ == 0 && !(a_.scaled_excess > 1);
        if (!(a_.scaled_excess > 1) && is_within_target()) return accept();
        if (has_exhausted_fit()) return end_with_present_x();
        const bool is_first = !a_.saved.residual_is_met;
        if (c_.status_ == Status::stopped) return fail(Status::stopped);
        if (!a_.level.is_at_floor) {
            if (out_of_iterations()) return fail(Status::iteration_limit);
            const bool creeps = c_.status_ == Status::iteration_limit,
                       gains =
                           is_first || a_.level.value < (creeps ? 0.9999 : 0.9) * a_.least_level;
            c_.fruitless_restarts_ = gains ? 0 : c_.fruitless_restarts_ + 1;
            if (c_.fruitless_restarts_ == max_fruitless_restarts ||
                (!gains && c_.status_ != Status::converged && c_.status_ != Status::breakdown &&
                 !was_restarted()))
                return fail(Status::stagnation);
        }
        a_.least_level = std::fmin(a_.least_level, a_.level.value);
        if (is_first || a_.level.is_at_floor || a_.level.value < a_.saved.level) save();
        a_.least_error = HUGE_VAL;
        ask_for_cycle(a_.level.is_at_floor);
    }

    /// After a cycle that began at the floor. An x is kept only once the next step has been
    /// shorter, since on a singular matrix the steps lead nowhere.
    KRYLITH_FUNCTION void end_polish() {
        const bool is_first = a_.polishes == 1;
        const bool is_sound = a_.now.residual_is_met &&
                              (a_.level.is_at_floor || a_.level.value <= 8 * a_.saved.level);
        if (is_first) a_.saved.error = a_.now.error;
        if (is_within_target() && (is_sound || is_first)) {
            // A guess at the floor stays as it was too.
            if (!is_sound || c_.iterations_ == 0) restore();
            return accept();
        }
        if (c_.status_ == Status::stopped) {
            restore();
            return finish(Status::stopped);
        }
        if (has_exhausted_fit() && is_sound) return end_with_present_x();
        const bool gains = a_.now.error < 0.5 * a_.least_error;
        if (gains && !is_first && is_sound) save();
        if (!gains) a_.saved.error = std::fmax(a_.saved.error, a_.step);
        a_.least_error = std::fmin(a_.least_error, a_.now.error);
        if (gains && a_.polishes < max_polishes && !out_of_iterations()) return ask_for_cycle(true);
        a_.anchoring = Anchoring::keep_step;
        stop_polishing();
    }
    KRYLITH_FUNCTION void stop_polishing() {
        restore();
        end_with_present_x();
    }
    KRYLITH_FUNCTION void end_measuring() {
        if (!a_.is_measuring) return;
        a_.is_measuring = false;
        a_.measuring_iterations += c_.iterations_ - a_.counted_iterations;
        c_.iterations_ = a_.counted_iterations;
        c_.history_ = a_.history;
    }

private:
    static constexpr double waypoint_fall = 30;
    static constexpr int max_polishes = 10;

    KRYLITH_FUNCTION bool is_within_target() const {
        return !demands_error() || a_.now.error <= error_target();
    }
    /// Below this, B^H r is the rounding of that product. Part of it lies in any null space of B,
    /// along which LSMR would then send x off.
    KRYLITH_FUNCTION double normal_noise() const { return 4 * c_.rule_.epsilon; }
    KRYLITH_FUNCTION bool has_exhausted_fit() const {
        return a_.is_fitting && a_.normal <= 2 * normal_noise();
    }
    KRYLITH_FUNCTION void end_with_present_x() {
        is_as_good_as_any() ? accept() : finish(Status::stagnation);
    }
    /// With a backward error of a few epsilons, no other method would do better.
    KRYLITH_FUNCTION bool is_as_good_as_any() const {
        return a_.now.backward_error <= 16 * c_.rule_.epsilon;
    }
    /// The guess met the residual rule, and one cycle has moved it by less than the target.
    KRYLITH_FUNCTION bool has_proved_guess() const {
        return a_.tests_guess && a_.step + a_.now.error <= error_target();
    }
    /// It stays as it was, so that solving twice gives the x of solving once.
    KRYLITH_FUNCTION void accept_guess() {
        a_.saved.error = a_.step + a_.now.error;
        a_.tests_guess = false;
        restore();
        c_.iterations_ = 0;
        accept();
    }
    KRYLITH_FUNCTION double wanted_fall() const {
        return a_.estimate.wanted_fall(a_.level, a_.hidden, error_target(), c_.rule_.epsilon);
    }
    KRYLITH_FUNCTION void ask_for_cycle(bool polishes) {
        a_.fall = a_.scaled_excess > 1 ? 0.5 / a_.scaled_excess : 1;
        if (!is_within_target()) a_.fall = std::fmin(a_.fall, wanted_fall());
        if (polishes) ++a_.polishes;
        ++c_.restarts_;
        c_.phase_ = Phase::deepening;
    }
    /// The residual at the floor need not lie in the range of A, so such a cycle may never end.
    KRYLITH_FUNCTION void limit_polish() {
        const Index done = c_.iterations_;
        const Index limit = done + (c_.rule_.coverage == Coverage::all_modes ? 3
                                    : done < 20                              ? 40
                                                                             : 2 * done);
        if (a_.polishes == 1 || limit < c_.limit_) c_.limit_ = limit;
        if (a_.polishes > 1) return;
        a_.is_measuring = true;
        a_.counted_iterations = done;
        a_.history = c_.history_;
        c_.history_ = nullptr;
    }

    KRYLITH_FUNCTION void take_survey(const Survey& survey) {
        const double epsilon = c_.rule_.epsilon;
        a_.scaled = survey.residual.root();
        if (survey.rhs.root() > 0) a_.now.scaled_residual = a_.scaled / survey.rhs.root();
        a_.scaled_per_plain = c_.residual_ > 0 ? a_.scaled / c_.residual_ : 0;
        a_.light = survey.sizes.light();
        a_.contrast = survey.contrast.value;
        a_.level = Level::of(survey, a_.x_norm, epsilon);
        // Factors have no use for a cycle but to refine. An operator's own product rounds too, and
        // one probe gives its terms only in the mean.
        if (c_.rule_.coverage == Coverage::all_modes)
            a_.level.is_at_floor =
                a_.level.value <= std::sqrt(epsilon) * 1e-3 || a_.level.is_at_floor;
        if (!c_.rule_.has_entries && a_.scaled <= 4 * epsilon * survey.terms.root())
            a_.level.is_at_floor = true;
        a_.now.backward_error =
            c_.rule_.has_entries ? survey.backward_error.value : a_.scaled / survey.terms.root();
        if (c_.rule_.has_entries && a_.now.residual_is_met && is_as_good_as_any())
            a_.level.is_at_floor = true;
        a_.scaled_excess =
            c_.rule_.scaled ? survey.scaled_excess(c_.relative(target()), epsilon) : 0;
        // Multigrid that is slow has missed some modes, and so may have missed others.
        const bool is_slow = static_cast<double>(c_.iterations_) >
                             10 - 12 * std::log10(std::fmax(c_.reported_, epsilon));
        a_.hidden = HiddenGain::of(survey, is_slow ? Coverage::unknown : c_.rule_.coverage,
                                   error_target(), epsilon);
        // Probes show no weak links, but the rows of unlike size that come with them.
        a_.hidden.suspected = std::fmax(a_.hidden.suspected, std::fmin(a_.unevenness, 1 / epsilon));
        a_.hidden.possible = std::fmax(a_.hidden.possible, a_.hidden.suspected);
    }
    /// Turns the rate from the waypoints into a gain, unless heavy rows made up their residuals.
    KRYLITH_FUNCTION void take_last_waypoint(const Survey& survey) {
        if (a_.waypoint_residual > 0 && c_.residual_ <= 0.1 * a_.waypoint_residual)
            a_.rate = a_.step / a_.waypoint_residual;
        if (a_.rate > 0 && a_.level.value > 0 && !a_.level.is_at_floor &&
            a_.scaled <= 100 * c_.reported_ * survey.rhs.root())
            a_.estimate.note_gain(a_.rate * c_.residual_ / a_.level.value);
        a_.waypoint_residual = 0;
    }

    KRYLITH_FUNCTION void start_fitting() {
        a_.is_fitting = true;
        a_.estimate = {};
        a_.saved = {};
        a_.least_level = HUGE_VAL;
        a_.polishes = 0;
        a_.waypoint_residual = a_.scaled_excess = 0;
    }
    /// The level is that of the normal equations, whose condition is the square of B's.
    KRYLITH_FUNCTION void take_fit(const Survey& survey) {
        const double epsilon = c_.rule_.epsilon, rest = c_.reported_;
        const double image = std::sqrt(std::fmax(1 - rest * rest, epsilon)),
                     terms = survey.terms.root() * (survey.sizes.heaviest.value / c_.b_norm_);
        a_.level = {a_.normal * rest / image, a_.normal * rest <= epsilon * (rest + terms)};
        // An x that has run off has a high floor, and a residual to match.
        if (c_.has_saved_ && c_.residual_ > 1.01 * c_.saved_residual_ &&
            c_.residual_ > std::sqrt(epsilon) * c_.b_norm_)
            a_.level.is_at_floor = a_.now.residual_is_met = false;
        a_.now.residual_is_met = a_.now.residual_is_met || a_.level.is_at_floor;
        a_.now.backward_error = epsilon * a_.unevenness / 16;
        // A small residual may be no misfit, but lie along a singular vector that LSMR has yet to
        // meet. So the caution applies to |B^H r| over |r|, however small r is.
        a_.hidden.possible = a_.hidden.suspected =
            std::fmax(a_.unevenness * a_.unevenness,
                      HiddenGain::caution(error_target(), HUGE_VAL) / std::fmax(rest, epsilon));
        a_.hidden.bound = HUGE_VAL;
        a_.hidden.is_thorough = false;
    }
};

}  // namespace krylith::detail
