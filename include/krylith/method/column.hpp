#pragma once

#include <krylith/kernels/number.hpp>
#include <krylith/solver.hpp>

namespace krylith::detail {

class ConvergenceTest;
class Refiner;
class Sequencer;

struct StopRule {
    double rtol, atol;
    Index max_iterations;
    /// The scalar type's machine epsilon, and its least normal number.
    double epsilon, least_normal;
    /// What underflow may take from the norm of a product.
    double underflow;
    /// How many iterations a cycle may go on without a gain.
    Index patience;
    /// The target for the error: below 0 for the default, and 0 for none.
    double etol = 0;
    /// If not 0, a solve that will need more iterations than this is given up early.
    Index budget = 0;
    // These fill one word, so that a kernel copies no uninitialised byte.
    /// Of the preconditioner.
    Coverage coverage = Coverage::unknown;
    /// Whether the operator has entries, from which a residual can be computed accurately.
    bool has_entries = false;
    /// Whether the residual must also be small with each row scaled to its own size.
    bool scaled = false;
    /// Whether the method minimises a residual that need not vanish.
    bool fits = false;
    /// Whether the method lowers the residual of light rows as fast as that of heavy ones.
    bool counts_rows_alike = false;

    bool operator==(const StopRule&) const = default;
};

}  // namespace krylith::detail

namespace krylith::kernels {

/// The stop rule's state for one right-hand side, in device memory. A solve is a row of cycles.
/// Each starts from the true residual, and lasts until the method ends it for some cause; then the
/// solver computes the true residual again, and that alone can say `converged`.
class Column {
public:
    KRYLITH_FUNCTION bool iterating() const { return phase_ == Phase::iterating; }
    /// True also after the cycle has ended, while x takes its last update.
    KRYLITH_FUNCTION bool in_cycle() const { return iterating() || phase_ == Phase::ended; }
    /// A power of two near the cycle's first residual. A method works on r / scale, so that its
    /// inner products stay in range whatever the size of b.
    KRYLITH_FUNCTION double scale() const { return scale_; }
    /// The norm of the cycle's first residual, over `scale`.
    KRYLITH_FUNCTION double first_norm() const { return residual_ / scale_; }
    /// The iterations of this solve so far, over all its cycles.
    KRYLITH_FUNCTION Index iterations() const { return iterations_; }
    KRYLITH_FUNCTION double rtol() const { return rule_.rtol; }
    /// For least squares on an operator B: the cycle ends as `least_squares` when |B^H r| is at
    /// most this share of |B| |r|. The method's estimate of |B| serves the solver's own test too.
    KRYLITH_FUNCTION double normal_goal() const { return normal_goal_; }
    KRYLITH_FUNCTION void note_normal(double share, double operator_norm) {
        normal_estimate_ = share;
        operator_norm_ = operator_norm;
    }
    KRYLITH_FUNCTION double operator_norm() const { return operator_norm_; }
    /// The machine epsilon of the solver's scalar type.
    KRYLITH_FUNCTION double epsilon() const { return rule_.epsilon; }

    /// Counts an iteration, whose residual over `scale` has this norm, and tests it.
    KRYLITH_FUNCTION void count_iteration(double norm) { count_iteration(norm, norm); }
    /// For a method whose progress shows in another `measure` than the residual.
    KRYLITH_FUNCTION void count_iteration(double norm, double measure) {
        // One thread of a GPU runs this while all else waits, so it asks for everything at once.
        const Index done = iterations_ + 1, limit = limit_, patience = rule_.patience;
        const double goal = goal_, epsilon = rule_.epsilon;
        LastGain any_gain = any_gain_, real_gain = real_gain_;
        iterations_ = done;
        note_estimate(norm * scale_);
        const bool stalls = any_gain.note(measure, 0.999, done) > patience;
        const bool creeps = real_gain.note(measure, 0.5, done) > 10 * patience;
        any_gain_ = any_gain;
        real_gain_ = real_gain;
        if (!is_finite(norm)) return end_cycle(Status::non_finite);
        if (norm <= goal) return end_cycle(Status::converged);
        if (done >= limit) return end_cycle(Status::iteration_limit);
        // After growth by 1 / epsilon, no digit of x is left to build on.
        if (stalls || creeps || norm * epsilon > 1) end_cycle(Status::stagnation);
    }
    /// `breakdown`, and `iteration_limit` for a cycle of limited length, lead to a restart.
    KRYLITH_FUNCTION void end_cycle(Status cause) {
        if (!iterating()) return;
        phase_ = Phase::ended;
        status_ = cause;
    }
    /// For a method that needs A, or the preconditioner, to be definite: whether this <v, A v> or
    /// <v, M v> has the sign of this solve's first. Either sign will do, and 0 has neither.
    KRYLITH_FUNCTION bool keeps_operator_sign(double value) { return keeps(operator_sign_, value); }
    KRYLITH_FUNCTION bool keeps_preconditioner_sign(double value) {
        return keeps(preconditioner_sign_, value);
    }

private:
    friend class detail::ConvergenceTest;
    friend class detail::Refiner;
    friend class detail::Sequencer;
    /// docs/internals.md says what each means.
    enum class Phase {
        unjudged,
        iterating,
        ended,
        doubtful,
        deepening,
        unconfirmed,
        stalled,
        done
    };
    /// What is to be done with x, and with its copy from the best start of a cycle.
    enum class Checkpoint { none, save, restore };

    struct LastGain {
        double measure = DBL_MAX;
        Index iteration = 0;

        /// Returns the iterations since the measure last fell by `factor`.
        KRYLITH_FUNCTION Index note(double now, double factor, Index iterations) {
            if (now < factor * measure) *this = {now, iterations};
            return iterations - iteration;
        }
    };

    KRYLITH_FUNCTION static bool keeps(int& sign, double value) {
        if (sign == 0) sign = value < 0 ? -1 : 1;
        return sign * value > 0;
    }
    KRYLITH_FUNCTION double relative(double norm) const {
        return b_norm_ == 0 ? 0 : norm / b_norm_;
    }
    KRYLITH_FUNCTION void note_estimate(double norm) {
        estimate_ = norm;
        if (history_ != nullptr) history_[iterations_] = relative(norm);
    }

    // What every iteration reads comes first, so that it shares the cache's sectors.
    Phase phase_ = Phase::unjudged;
    Status status_ = Status::converged;
    int operator_sign_ = 0, preconditioner_sign_ = 0;
    /// The cycle ends at `limit_`.
    Index iterations_ = 0, limit_ = 0;
    double scale_ = 1, goal_ = 0, estimate_ = 0;
    /// The estimate at which x is next looked at, and the iterations since the last look.
    double waypoint_ = 0;
    Index since_waypoint_ = 0;
    LastGain any_gain_, real_gain_;
    double* history_ = nullptr;
    detail::StopRule rule_{};
    double b_norm_ = 0, residual_ = 0, best_ = 0, noise_ = 0, saved_residual_ = 0, floor_ = 0;
    /// The two residuals over the norm of b. These keep their digits where the norms are subnormal.
    double reported_ = 0, saved_reported_ = 0;
    double normal_goal_ = 0, normal_estimate_ = 0, operator_norm_ = 0;
    /// The least estimate so far, and what it was at the last look at the progress.
    double least_estimate_ = DBL_MAX;
    LastGain watched_;
    Index restarts_ = 0;
    int fruitless_restarts_ = 0, probes_ = 0;
    Checkpoint checkpoint_ = Checkpoint::none;
    bool has_saved_ = false, x_is_finite_ = true;
};

}  // namespace krylith::kernels
