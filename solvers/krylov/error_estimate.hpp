#pragma once

#include <krylith/operator.hpp>

#include "solvers/krylov/survey.hpp"

// The estimate of the relative error in x, which every route shares. See docs/internals.md.
namespace krylith::detail {

/// The estimate that a solve must reach. `etol` is below 0 where the caller gave none.
KRYLITH_FUNCTION double error_target(double etol, double relative_tolerance) {
    return etol >= 0 ? etol : 100 * relative_tolerance;
}

/// What a survey says of the *gain*, the relative error over the scaled residual, in modes that an
/// iteration may not have met yet.
struct HiddenGain {
    static constexpr double small_order = 1000;

    /// What weak links, or unknowns in different units, make likely.
    double suspected = 1;
    /// What cancellation could cause unseen. It only sends a solve deeper, and no further than to
    /// the rounding floor.
    double possible = 1;
    /// What a dominant diagonal allows at most (Varah 1975), or a graph without a ground.
    double bound = HUGE_VAL;
    /// A small system affords a cycle at the floor in any case, and a deep one.
    bool is_thorough = false;

    KRYLITH_FUNCTION static HiddenGain of(const Survey& survey, Coverage coverage, double target,
                                          double epsilon) {
        HiddenGain gain;
        if (survey.margin.value < RowProfile::no_margin)
            gain.bound = std::ldexp(2.0, survey.margin.value);
        // A graph without a ground is singular, so refinement at the floor would show nothing.
        // Apart from its null space it is at worst a chain of its weakest links. A larger x has run
        // off.
        const double chain =
            std::ldexp(survey.sizes.rows * survey.sizes.rows, survey.whole_contrast());
        if (survey.has_ground.value == 0 && survey.radii > 0 &&
            survey.terms.root() <= 4 * chain * survey.rhs.root() &&
            survey.residual.root() <= 1e-3 * survey.rhs.root())
            gain.bound = chain;
        const bool is_like_diffusion = survey.radii <= 1.8 * survey.sizes.rows;
        if (coverage > Coverage::smooth_modes ||
            (coverage == Coverage::smooth_modes && is_like_diffusion))
            return gain;
        gain.is_thorough = survey.sizes.rows <= small_order && coverage == Coverage::unknown;
        gain.suspected = std::fmin(std::ldexp(1.0, survey.whole_contrast()), 1 / epsilon);
        if (survey.margin.value == RowProfile::not_dominant &&
            !(coverage == Coverage::regular_modes && is_like_diffusion))
            gain.possible = caution(target, is_like_diffusion ? HUGE_VAL : survey.sizes.rows);
        gain.possible = std::fmax(gain.possible, gain.suspected);
        return gain;
    }
    /// A looser target buys less caution, and a small system can afford more.
    KRYLITH_FUNCTION static double caution(double target, double order) {
        const double usual = std::fmax(1.0, std::fmin(1 / target, 1e6));
        return order <= small_order ? usual * usual : usual;
    }
};

/// A scaled residual relative to x: a normwise backward error.
struct Level {
    double value = HUGE_VAL;
    bool is_at_floor = false;

    KRYLITH_FUNCTION static Level of(const Survey& survey, double x_norm, double epsilon) {
        const double residual = survey.residual.root(), terms = survey.terms.root();
        return {residual == 0 ? 0 : residual / std::fmin(x_norm, terms),
                residual <= epsilon * terms};
    }
};

/// Follows one x from verdict to verdict. A step of x over which the residual fell shows the error
/// that x had at its start, the *anchor*, and so the gain.
class ErrorEstimate {
public:
    /// A gain that was seen over one step may be this much larger over the next.
    static constexpr double safety = 3;
    /// The residual must fall to this share for a step to show the error.
    static constexpr double telling_fall = 0.05;

    KRYLITH_FUNCTION double value() const { return value_; }
    KRYLITH_FUNCTION double gain() const { return gain_; }
    KRYLITH_FUNCTION bool has_anchor() const { return anchor_.value < HUGE_VAL; }
    KRYLITH_FUNCTION void note_gain(double gain) {
        gain_ = std::fmax(std::fmax(gain_, 1.0), safety * gain);
    }

    /// Takes the level of the present x, its step from the anchor, and the share of the residual
    /// that the last cycle left by its own account. Returns whether this x is the new anchor.
    KRYLITH_FUNCTION bool take(Level level, double step, double left, const HiddenGain& hidden,
                               double epsilon) {
        const bool is_refined =
            has_anchor() && (anchor_.is_at_floor ||
                             (level.is_at_floor && left <= telling_fall && !hidden.is_thorough));
        const bool tells =
            level.value <= telling_fall * anchor_.value || (is_refined && left <= telling_fall);
        // Over many digits the error may fall far more slowly than the residual.
        if (has_anchor() && (tells || is_refined || gain_ > 0) && level.value > 0)
            note_gain(step / std::fmax(level.value,
                                       std::fmin(anchor_.value, 10 * std::sqrt(anchor_.value) *
                                                                    std::sqrt(level.value))));
        value_ = level.value == 0 ? 0 : hidden.bound * level.value;
        // At the floor the residual shows only the rounding of x, and the step alone the error.
        if (is_refined) {
            const double rest = std::fmax(gain_, hidden.suspected) * anchor_.value;
            value_ = std::fmin(value_, std::fmax(step / std::fmax(1 - left, telling_fall),
                                                 rest * std::fmin(left, 1.0)));
        } else if (gain_ > 0) {
            value_ = std::fmin(value_, std::fmax(gain_, hidden.possible) * level.value);
        }
        if (has_anchor()) value_ = std::fmin(value_, anchor_error_ + step);
        if (level.value > 0) value_ = std::fmax(value_, epsilon);
        if (has_anchor() && !tells && !level.is_at_floor && !anchor_.is_at_floor) return false;
        anchor_ = level;
        anchor_error_ = value_;
        return true;
    }

    /// The share of its first residual that the next cycle should leave, from an x at this level.
    KRYLITH_FUNCTION double wanted_fall(Level level, const HiddenGain& hidden, double target,
                                        double epsilon) const {
        const double unseen = level.is_at_floor ? hidden.suspected : hidden.possible;
        const double needed =
            0.5 * target / (std::fmin(std::fmax(gain_, unseen), hidden.bound) * level.value);
        if (level.is_at_floor)
            return std::fmin(needed, hidden.is_thorough ? std::cbrt(epsilon) / 5 : 0.01);
        // Only a long step shows a gain, and a restart lowers the residual sooner than the error.
        const double most = gain_ > 0 || hidden.bound * level.value <= 100 * target ? 0.2 : 0.01;
        return std::fmin(std::fmax(needed, 0.1 * epsilon / level.value), most);
    }

private:
    double value_ = HUGE_VAL, gain_ = 0, anchor_error_ = HUGE_VAL;
    Level anchor_;
};

}  // namespace krylith::detail
