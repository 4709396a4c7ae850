#pragma once

#include <krylith/kernels/number.hpp>
#include <krylith/solver.hpp>

namespace krylith::detail {

/// The stop rule's state for one right-hand side, in device memory. A solve is a row of cycles.
/// Each starts from the true residual, and lasts until the method ends it for some cause; then the
/// true residual is computed again, and it alone can say `converged`.
class Column {
public:
    struct Rule {
        double rtol, atol;
        Index max_iterations;
        /// Of the scalar type.
        double epsilon;
        /// How many iterations a cycle may go on without a new lowest residual.
        Index patience;
    };

    // What a method uses.

    KRYLITH_FUNCTION bool iterating() const { return phase_ == Phase::iterating; }
    /// True also after the cycle has ended, while x takes its last update.
    KRYLITH_FUNCTION bool in_cycle() const { return iterating() || phase_ == Phase::ended; }
    /// A power of two near the cycle's first residual. A method works on r / scale, so that its
    /// inner products stay in range whatever the size of b.
    KRYLITH_FUNCTION double scale() const { return scale_; }
    /// The norm of the cycle's first residual, over `scale`.
    KRYLITH_FUNCTION double first_norm() const { return residual_ / scale_; }
    KRYLITH_FUNCTION double epsilon() const { return rule_.epsilon; }

    /// Counts an iteration, whose residual over `scale` has this norm, and tests it.
    KRYLITH_FUNCTION void count_iteration(double norm) {
        ++iterations_;
        note_estimate(norm * scale_);
        if (!kernels::is_finite(norm)) return end_cycle(Status::non_finite);
        if (norm <= goal_) return end_cycle(Status::converged);
        if (iterations_ >= rule_.max_iterations) return end_cycle(Status::iteration_limit);
        if (norm < lowest_) {
            lowest_ = norm;
            lowest_at_ = iterations_;
        }
        // After growth by 1 / epsilon, no digit of x is left to build on.
        if (iterations_ - lowest_at_ > rule_.patience || norm * rule_.epsilon > 1)
            end_cycle(Status::stagnation);
    }
    /// `breakdown`, and `iteration_limit` for a cycle of limited length, lead to a restart.
    KRYLITH_FUNCTION void end_cycle(Status cause) {
        if (!iterating()) return;
        phase_ = Phase::ended;
        status_ = cause;
    }

    // What the driver uses.

    KRYLITH_FUNCTION void start(const Rule& rule, double b_norm, double* history) {
        *this = {};
        rule_ = rule;
        b_norm_ = b_norm;
        history_ = history;
    }

    /// Takes the norm of the true residual, and finishes, starts a cycle, or asks to be confirmed.
    KRYLITH_FUNCTION void judge(double residual) {
        residual_ = b_norm_ == 0 ? 0 : residual;
        if (cycles_ == 0) note_estimate(residual_);
        if (!kernels::is_finite(residual_) || !kernels::is_finite(b_norm_))
            return finish(Status::non_finite);
        if (residual_ == 0) return finish(Status::converged);
        if (residual_ + noise_ > target()) return go_on();
        phase_ = Phase::unconfirmed;
    }

    /// Takes |A (s x)| for random signs s. Times the unit roundoff, that is how far rounding moves
    /// the residual. Restarts can fit x to the rounding of one product, so only a residual that
    /// meets the rule with this much to spare also does when someone else computes it.
    KRYLITH_FUNCTION void confirm(double probe_norm) {
        noise_ = 0.5 * rule_.epsilon * probe_norm;
        if (residual_ + noise_ <= target()) return finish(Status::converged);
        if (!(noise_ < target())) return finish(Status::stagnation);
        phase_ = Phase::unjudged;
    }

    KRYLITH_FUNCTION bool done() const { return phase_ == Phase::done; }
    KRYLITH_FUNCTION bool unconfirmed() const { return phase_ == Phase::unconfirmed; }
    KRYLITH_FUNCTION bool has_zero_rhs() const { return b_norm_ == 0; }
    KRYLITH_FUNCTION Status status() const { return status_; }
    KRYLITH_FUNCTION Index iterations() const { return iterations_; }
    KRYLITH_FUNCTION double relative_residual() const { return relative(residual_); }
    KRYLITH_FUNCTION double relative_estimate() const { return relative(estimate_); }

private:
    enum class Phase { unjudged, iterating, ended, unconfirmed, done };
    static constexpr int max_fruitless_cycles = 4;

    /// Starts another cycle, unless the last one gave cause not to.
    KRYLITH_FUNCTION void go_on() {
        const bool first = cycles_++ == 0;
        const bool claimed = !first && status_ == Status::converged;
        const bool broke = status_ == Status::breakdown;
        if (!first && !claimed && !broke && status_ != Status::iteration_limit)
            return finish(status_);
        if (iterations_ >= rule_.max_iterations) return finish(Status::iteration_limit);

        // A restarted method may creep. A cycle that ended early must gain more to earn another.
        const double gain = claimed || broke ? 0.9 : 0.9999;
        fruitless_cycles_ = first || residual_ < gain * best_ ? 0 : fruitless_cycles_ + 1;
        if (fruitless_cycles_ == max_fruitless_cycles)
            return finish(broke ? Status::breakdown : Status::stagnation);
        best_ = first ? residual_ : std::fmin(best_, residual_);

        int exponent = 0;
        std::frexp(residual_, &exponent);
        scale_ = std::ldexp(1.0, exponent < -1000 ? -1000 : exponent > 1000 ? 1000 : exponent);
        // Aim lower after a false claim. Below epsilon, a recurrence says nothing about x.
        goal_ = std::fmax((claimed ? 0.5 : 1) * ((target() - noise_) / scale_),
                          rule_.epsilon * first_norm());
        lowest_ = first_norm();
        lowest_at_ = iterations_;
        phase_ = Phase::iterating;
    }

    KRYLITH_FUNCTION double target() const { return std::fmax(rule_.rtol * b_norm_, rule_.atol); }
    KRYLITH_FUNCTION double relative(double norm) const {
        return b_norm_ == 0 ? 0 : norm / b_norm_;
    }
    KRYLITH_FUNCTION void note_estimate(double norm) {
        estimate_ = norm;
        if (history_ != nullptr) history_[iterations_] = relative(norm);
    }
    KRYLITH_FUNCTION void finish(Status status) {
        phase_ = Phase::done;
        status_ = status;
    }

    Phase phase_ = Phase::unjudged;
    Status status_ = Status::converged;
    Index iterations_ = 0, lowest_at_ = 0, cycles_ = 0;
    double scale_ = 1, goal_ = 0, estimate_ = 0, lowest_ = 0;
    double* history_ = nullptr;
    Rule rule_{};
    double b_norm_ = 0, residual_ = 0, best_ = 0, noise_ = 0;
    int fruitless_cycles_ = 0;
};

}  // namespace krylith::detail
