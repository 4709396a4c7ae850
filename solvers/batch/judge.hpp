#pragma once

#include "device/host/clones.hpp"
#include "solvers/batch/system.hpp"
#include "solvers/krylov/error_estimate.hpp"
#include "vectors/residual.hpp"

namespace krylith::detail {

/// What a closer look at one system's x shows.
struct SystemSurvey {
    Level level;
    HiddenGain hidden;
    double step, scaled, scaled_excess, light, backward_error;
};

/// The stop rule of one system. Residuals are measured in a unit near the norm of b.
template <Scalar T>
class SystemJudge {
    using N = kernels::Number<T>;

public:
    static constexpr double epsilon = sizeof(Real<T>) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;

    KRYLITH_FUNCTION SystemJudge(SystemThreads& threads, const BatchJob<T>& job, Index system)
        : layout_(job.layout), rule_(job.rule), b_(&job.b(0, system)) {
        using namespace kernels;
        const double largest =
            threads
                .total(layout_.rows,
                       [&](int i) {
                           return Largest<double>{std::fabs(real(b_[i])) / 2 +
                                                  std::fabs(imag(b_[i])) / 2 +
                                                  (b_[i] == N(0) ? 0 : DBL_TRUE_MIN)};
                       })
                .value;
        int exponent = 0;
        std::frexp(is_finite(largest) ? largest : 1, &exponent);
        scale_ = std::ldexp(1.0, exponent < -1000 ? 1000 : exponent > 1000 ? -1000 : -exponent);
        b_norm_ = std::sqrt(threads.total(
            layout_.rows, [&](int i) { return magnitude_squared(widen(b_[i]) * scale_); }));
        // Less what rounding may have done to the two norms.
        goal_ = std::fmax(job.rule.rtol * b_norm_, job.rule.atol * scale_) *
                (1 - (layout_.rows + 8) * DBL_EPSILON);
    }

    /// From the caller's units to ours.
    KRYLITH_FUNCTION double scale() const { return scale_; }
    KRYLITH_FUNCTION double b_norm() const { return b_norm_; }
    KRYLITH_FUNCTION double goal() const { return goal_; }
    KRYLITH_FUNCTION bool surveys() const { return rule_.etol != 0; }
    /// For the error; infinite where none is in force.
    KRYLITH_FUNCTION double target() const {
        const double own = error_target(rule_.etol, goal_ / b_norm_);
        return own > 0 && own < 1 ? own : HUGE_VAL;
    }

    /// Sets r = scale (b - A x), and returns no less than its norm. `value(slot)` gives A's
    /// entries. An x that is not finite gives NaN, even where A has no entry for it.
    template <class Value>
    KRYLITH_FUNCTION double residual(SystemThreads& threads, Value value, const N* x, N* r) const {
        using namespace kernels;
        threads.meet();
        return std::sqrt(threads.total(layout_.rows, [&](int i) {
            const Wide<T> rest = row(i, value, x).rest * (scale_ / boost());
            r[i] = N(rest);
            return magnitude_squared(rest) + (rest == Wide<T>(0) ? 0 : DBL_MIN) +
                   (is_finite(x[i]) ? 0 : NAN);
        }));
    }

    /// The relative error that a strictly dominant diagonal allows (Varah 1975), for the r that
    /// `residual` gave. That settles most systems of a time step, for far less than a survey.
    /// It is infinite without such a diagonal, or if the scaled residual is too large.
    template <class Value>
    KRYLITH_FUNCTION double dominance_bound(SystemThreads& threads, Value value, const N* x,
                                            const N* r) const {
        using namespace kernels;
        const auto sums = threads.total(layout_.rows, [&](int i) {
            double own = 0, all = 0;
            layout_.visit_row(i, [&](int slot) {
                const double size = magnitude(value(slot));
                all += size;
                if (layout_.columns[slot] == i) own = size;
            });
            const double margin = 2 * own - all, unit = 1 / (own * b_norm_);
            const double rest = magnitude(r[i]) * unit, given = magnitude(b_[i]) * scale_ * unit,
                         size = magnitude(x[i]) * (scale_ / b_norm_),
                         error = margin > 1e-6 * own ? rest * own / margin : HUGE_VAL;
            return Sums<double, 4>{error * error, size * size, rest * rest, given * given};
        });
        const double allowed = 10 * goal_ / b_norm_;
        const bool is_in_range = sums[1] > 0x1p-800 && sums[1] < 0x1p800;
        return is_in_range && sums[2] <= allowed * allowed * sums[3]
                   ? std::fmax(2 * std::sqrt(sums[0] / sums[1]), epsilon)
                   : HUGE_VAL;
    }

    /// `change(i)` is how far x has moved since the last survey, if there was one.
    template <class Value, class Change>
    KRYLITH_FUNCTION SystemSurvey survey(SystemThreads& threads, Value value, const N* x,
                                         bool has_moved, Change change, Coverage coverage) const {
        using namespace kernels;
        const int rows = layout_.rows;
        const double x_norm =
            threads.total(rows, [&](int i) { return SumOfSquares::of(x[i]); }).root();
        Survey sums{};
        threads.each(rows, [&](int i) {
            const Row own = row(i, value, x);
            sums += Survey::of(own.rest, binary_exponent(boost()) - 1, b_[i], own.profile,
                               std::sqrt(epsilon / rows) * x_norm);
        });
        sums = threads.sum(sums);
        const double step =
            has_moved
                ? threads
                      .total(rows,
                             [&](int i) {
                                 return Movement::of(x[i], change(i), row(i, value, x).profile);
                             })
                      .relative()
                : 0;
        return {Level::of(sums, x_norm, epsilon),
                HiddenGain::of(sums, coverage, target(), epsilon),
                step,
                sums.residual.root(),
                sums.scaled_excess(goal_ / b_norm_, epsilon),
                sums.sizes.light(),
                sums.backward_error.value};
    }

    /// Sets r = unit (b - A x) but for the heavy rows that are solved, and returns its norm.
    template <class Value>
    KRYLITH_FUNCTION double rest(SystemThreads& threads, Value value, const N* x, N* r, double unit,
                                 double light, double negligible) const {
        using namespace kernels;
        return std::sqrt(threads.total(layout_.rows, [&](int i) {
            const Row own = row(i, value, x);
            const bool drops = is_heavy_and_solved(magnitude(own.rest) / boost(), own.profile,
                                                   light, negligible, epsilon);
            r[i] = drops ? N(0) : N(own.rest * (unit / boost()));
            return magnitude_squared(r[i]);
        }));
    }

private:
    struct Row {
        /// Times `boost()`.
        kernels::Wide<T> rest;
        RowProfile profile;
    };

    /// Tiny terms are scaled before they can underflow, and others after they have cancelled.
    KRYLITH_FUNCTION double boost() const { return scale_ > 0x1p500 ? scale_ : 1; }
    template <class Value>
    KRYLITH_FUNCTION void subtract(RowSum<T>& sum, int i, int slot, Value value, const N* x) const {
        const int column = layout_.columns[slot];
        sum.subtract(value(slot), kernels::widen(x[column]) * boost(), column == i);
    }
    /// Without a clone, each fused product is a call of the C library. GCC 13 would leave the
    /// lambda of `visit_row` outside it.
    template <class Value>
    KRYLITH_CPU_CLONES RowSum<T> sum_on_host(int i, Value value, const N* x) const {
        RowSum<T> sum{};
        for (int k = 0; k < layout_.lengths[i]; ++k)
            subtract(sum, i, layout_.starts[i] + k, value, x);
        return sum;
    }
    template <class Value>
    KRYLITH_FUNCTION Row row(int i, Value value, const N* x) const {
#ifdef __CUDA_ARCH__
        RowSum<T> sum{};
        layout_.visit_row(i, [&](int slot) { subtract(sum, i, slot, value, x); });
#else
        RowSum<T> sum = sum_on_host(i, value, x);
#endif
        return {sum.template residual<double>(kernels::widen(b_[i]) * boost()),
                sum.entries.profile(boost())};
    }

    const BatchView& layout_;
    const BatchRule& rule_;
    const N* b_;
    double scale_, b_norm_, goal_;
};

}  // namespace krylith::detail
