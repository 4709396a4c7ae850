#pragma once

#include <krylith/method/column.hpp>

#include "solvers/krylov/assessment.hpp"
#include "solvers/krylov/outcome.hpp"

namespace krylith::detail {

/// The moves that every verdict is made of: to start a cycle, to keep an x or go back to it, and to
/// end. `Refiner` and `ConvergenceTest` decide between them.
class Sequencer {
public:
    /// Whether the error is estimated at all, and whether a closer look needs the rows' profiles.
    KRYLITH_FUNCTION bool estimates() const { return c_.rule_.etol != 0; }
    KRYLITH_FUNCTION bool surveys() const { return estimates() || c_.rule_.scaled; }
    KRYLITH_FUNCTION double error_target() const {
        return detail::error_target(c_.rule_.etol, c_.relative(target()));
    }
    /// Any x is within a target of 1, and none within that of a tolerance of 0.
    KRYLITH_FUNCTION bool demands_error() const { return error_target() > 0 && error_target() < 1; }

protected:
    using Column = kernels::Column;
    using Phase = Column::Phase;
    using Checkpoint = Column::Checkpoint;
    using Anchoring = Assessment::Anchoring;
    static constexpr int max_fruitless_restarts = 4;

    KRYLITH_FUNCTION Sequencer(Column& column, Assessment& assessment)
        : c_(column), a_(assessment) {}

    /// The cycle ends when the method's estimate falls to this share of `goal`.
    KRYLITH_FUNCTION void start_cycle(double goal, double share = 1) {
        const int exponent = binary_exponent(c_.residual_);
        c_.scale_ = std::ldexp(1.0, exponent < -1000 ? -1000 : exponent > 1000 ? 1000 : exponent);
        aim_at(share * (goal / c_.scale_));
        c_.normal_goal_ = std::fmax(0.9 * c_.rule_.rtol, c_.rule_.epsilon);
        c_.any_gain_ = c_.real_gain_ = {DBL_MAX, c_.iterations_};
        c_.limit_ = c_.rule_.max_iterations;
        a_.cycle_unit = c_.estimate_ = c_.residual_;
        c_.waypoint_ = 0;
        c_.phase_ = Phase::iterating;
    }
    /// Below epsilon, a recurrence says nothing about x.
    KRYLITH_FUNCTION void aim_at(double scaled_goal) {
        c_.goal_ = std::fmax(scaled_goal, c_.rule_.epsilon * c_.first_norm());
    }

    KRYLITH_FUNCTION void save() {
        c_.checkpoint_ = Checkpoint::save;
        c_.has_saved_ = true;
        c_.saved_residual_ = c_.residual_;
        c_.saved_reported_ = c_.reported_;
        a_.saved = a_.now;
    }
    KRYLITH_FUNCTION void restore() {
        c_.checkpoint_ = Checkpoint::restore;
        c_.residual_ = c_.saved_residual_;
        c_.reported_ = c_.saved_reported_;
        a_.now = a_.saved;
    }

    /// At the floor, the x with the larger residual may well be the better one.
    KRYLITH_FUNCTION bool errors_decide() const {
        const double less = std::fmin(a_.now.error, a_.saved.error);
        return a_.refines && !a_.now.residual_is_met && less <= most_error_at_floor &&
               std::fmax(a_.now.error, a_.saved.error) > std::fmax(4 * less, error_target());
    }

    /// x is right. An operator's residual must still be confirmed, since it has no accurate one.
    KRYLITH_FUNCTION void accept() {
        a_.polishes = 0;
        if (a_.is_fitting && c_.residual_ * (1 + 2 * c_.rule_.epsilon) > target())
            return finish(Status::least_squares);
        finish(Status::converged);
        if (c_.rule_.has_entries) return;
        c_.phase_ = Phase::unconfirmed;
        c_.probes_ = 0;
        // The probe takes the place of the copy of x.
        c_.has_saved_ = false;
        a_.saved = {};
    }
    /// Goes back to a better x, unless a sound iteration was merely cut short: the residual of CG
    /// may rise while its error falls.
    KRYLITH_FUNCTION void fail(Status status) {
        const bool cut_short = status == Status::iteration_limit || status == Status::stopped;
        const bool keeps = errors_decide() ? a_.now.error < a_.saved.error
                           : a_.saved.residual_is_met
                               ? a_.now.residual_is_met && a_.now.level <= a_.saved.level
                               : a_.now.residual_is_met || c_.residual_ <= c_.saved_residual_ ||
                                     (cut_short && c_.residual_ <= 1.01 * c_.estimate_);
        if (c_.has_saved_ && !(keeps && has_finite_figures())) restore();
        finish(status);
        if (a_.now.residual_is_met || (status != Status::stagnation && status != Status::breakdown))
            return;
        c_.phase_ = Phase::stalled;
        c_.probes_ = 0;
    }
    KRYLITH_FUNCTION void finish(Status status) {
        c_.phase_ = Phase::done;
        c_.status_ = status;
    }

    /// The cycle ended at its length, or on LSMR's word, and another may follow.
    KRYLITH_FUNCTION bool was_restarted() const {
        return c_.status_ == Status::iteration_limit || c_.status_ == Status::least_squares;
    }
    KRYLITH_FUNCTION bool has_finite_figures() const {
        return c_.x_is_finite_ && kernels::is_finite(c_.residual_) &&
               kernels::is_finite(c_.b_norm_);
    }
    KRYLITH_FUNCTION bool out_of_iterations() const {
        return c_.iterations_ >= c_.rule_.max_iterations;
    }
    KRYLITH_FUNCTION double target() const {
        return std::fmax(c_.rule_.rtol * c_.b_norm_, c_.rule_.atol);
    }

    Column& c_;
    Assessment& a_;
};

}  // namespace krylith::detail
