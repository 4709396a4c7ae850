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
    };

    // What a method uses.

    KRYLITH_FUNCTION bool iterating() const { return phase_ == Phase::iterating; }
    /// True also after the cycle has ended, while x takes its last update.
    KRYLITH_FUNCTION bool in_cycle() const { return phase_ != Phase::done; }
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
        if (iterations_ >= rule_.max_iterations) end_cycle(Status::iteration_limit);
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

    /// Takes the norm of the true residual, and either finishes or starts a cycle.
    KRYLITH_FUNCTION void judge(double residual) {
        const bool first = phase_ == Phase::unstarted;
        residual_ = b_norm_ == 0 ? 0 : residual;
        if (first) note_estimate(residual_);
        const double target = std::fmax(rule_.rtol * b_norm_, rule_.atol);
        if (!kernels::is_finite(residual_) || !kernels::is_finite(b_norm_)) return finish(Status::non_finite);
        if (residual_ <= target) return finish(Status::converged);

        const bool claimed = !first && status_ == Status::converged;
        const bool broke = status_ == Status::breakdown;
        if (!first && !claimed && !broke && status_ != Status::iteration_limit) return finish(status_);
        if (iterations_ >= rule_.max_iterations) return finish(Status::iteration_limit);

        // A restarted method may creep. A cycle that ended early must gain more to earn another.
        const double gain = claimed || broke ? 0.9 : 0.9999;
        fruitless_cycles_ = first || residual_ < gain * best_ ? 0 : fruitless_cycles_ + 1;
        if (fruitless_cycles_ == max_fruitless_cycles) return finish(broke ? Status::breakdown : Status::stagnation);
        best_ = first ? residual_ : std::fmin(best_, residual_);

        int exponent = 0;
        std::frexp(residual_, &exponent);
        scale_ = std::ldexp(1.0, exponent < -1000 ? -1000 : exponent > 1000 ? 1000 : exponent);
        // Aim lower after a false claim. Below epsilon, a recurrence says nothing about x.
        goal_ = std::fmax((claimed ? 0.5 : 1) * (target / scale_), rule_.epsilon * first_norm());
        phase_ = Phase::iterating;
    }

    KRYLITH_FUNCTION bool has_zero_rhs() const { return b_norm_ == 0; }
    KRYLITH_FUNCTION Status status() const { return status_; }
    KRYLITH_FUNCTION Index iterations() const { return iterations_; }
    KRYLITH_FUNCTION double relative_residual() const { return relative(residual_); }
    KRYLITH_FUNCTION double relative_estimate() const { return relative(estimate_); }

private:
    enum class Phase { unstarted, iterating, ended, done };
    static constexpr int max_fruitless_cycles = 4;

    KRYLITH_FUNCTION double relative(double norm) const { return b_norm_ == 0 ? 0 : norm / b_norm_; }
    KRYLITH_FUNCTION void note_estimate(double norm) {
        estimate_ = norm;
        if (history_ != nullptr) history_[iterations_] = relative(norm);
    }
    KRYLITH_FUNCTION void finish(Status status) {
        phase_ = Phase::done;
        status_ = status;
    }

    Phase phase_ = Phase::unstarted;
    Status status_ = Status::converged;
    Index iterations_ = 0;
    double scale_ = 1, goal_ = 0, estimate_ = 0;
    double* history_ = nullptr;
    Rule rule_{};
    double b_norm_ = 0, residual_ = 0, best_ = 0;
    int fruitless_cycles_ = 0;
};

}  // namespace krylith::detail
