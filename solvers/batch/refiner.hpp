#pragma once

#include "solvers/batch/judge.hpp"

namespace krylith::detail {

/// Goes on from an x that meets the residual rule until its error is small too, as `Refiner` does
/// for one system.
template <class T>
class SystemRefiner {
public:
    /// The next cycle is to solve for this unit times the residual, from that norm down to `goal`.
    double unit = 0, norm = 0, goal = 0;
    /// That cycle only measures, and so does not count.
    KRYLITH_FUNCTION bool measures() const { return polishes_ == 1; }
    KRYLITH_FUNCTION bool has_begun() const { return estimate_.has_anchor(); }

    /// Takes the `candidate` that the last cycle gave, and returns false once the report is final.
    /// `report` stays that of x, which takes the candidate's place if that is better.
    template <class Value>
    KRYLITH_FUNCTION bool take(SystemThreads& threads, const SystemJudge<T>& judge, Value value,
                               const kernels::Number<T>* candidate, kernels::Number<T>* x,
                               kernels::Number<T>* r, int rows, double residual, Status ending,
                               bool may_iterate, batch::SystemReport& report) {
        constexpr double epsilon = SystemJudge<T>::epsilon;
        const SystemSurvey now = judge.survey(
            threads, value, candidate, has_begun(), [&](int i) { return candidate[i] - x[i]; },
            Coverage::unknown);
        const bool is_met = residual <= judge.goal(), was_at_floor = polishes_ > 0;
        const bool gains = is_met && (now.level.is_at_floor || now.level.value < 0.9 * level_);
        steps_ += now.step;
        if (estimate_.take(now.level, steps_, ending == Status::converged ? fall_ : 1, now.hidden,
                           epsilon))
            steps_ = 0;
        const double error = estimate_.value(), target = judge.target();
        const bool is_right = error <= target && !(now.scaled_excess > 1);
        const bool goes_on = gains && !(was_at_floor && !(error < 0.5 * least_error_));
        if (goes_on || (is_met && is_right)) {
            threads.each(rows, [&](int i) { x[i] = candidate[i]; });
            report.residual = residual / judge.b_norm();
            report.error_estimate = target < HUGE_VAL ? error : std::fmin(error, 1.0);
            level_ = now.level.value;
            is_backward_stable_ = now.level.is_at_floor && now.backward_error <= 16 * epsilon;
        } else if (was_at_floor) {
            report.error_estimate = measures() ? error : std::fmax(report.error_estimate, now.step);
        }
        if (was_at_floor) least_error_ = error;
        if ((is_met && is_right) || (was_at_floor && report.error_estimate <= target)) {
            report.status = Status::converged;
            return false;
        }
        if (now.level.is_at_floor || was_at_floor) ++polishes_;
        if (!goes_on || !(may_iterate || measures())) {
            report.misses_target = is_backward_stable_;
            report.status = is_backward_stable_ ? Status::converged
                            : may_iterate       ? Status::stagnation
                                                : Status::iteration_limit;
            return false;
        }

        fall_ = now.scaled_excess > 1 ? 0.5 / now.scaled_excess : 1;
        if (error > target)
            fall_ = std::fmin(fall_, estimate_.wanted_fall(now.level, now.hidden, target, epsilon));
        unit = std::ldexp(1.0, -binary_exponent(std::fmax(now.scaled * now.light, 0x1p-1000)));
        const double negligible =
            polishes_ > 0 ? 0 : 0.3 * fall_ * now.scaled / std::sqrt(static_cast<double>(rows));
        norm = judge.rest(threads, value, candidate, r, unit, now.light, negligible);
        goal = std::fmax(fall_ * std::fmin(norm, now.scaled * now.light * unit), epsilon * norm);
        if (norm > 0) return true;
        report.status = Status::converged;
        return false;
    }

private:
    ErrorEstimate estimate_;
    double level_ = HUGE_VAL, least_error_ = HUGE_VAL, steps_ = 0, fall_ = 1;
    int polishes_ = 0;
    bool is_backward_stable_ = false;
};

}  // namespace krylith::detail
