#pragma once

#include <krylith/kernels.hpp>

#include "device/loads.hpp"
#include "solvers/batch/job.hpp"
#include "vectors/residual.hpp"

namespace krylith::detail {

/// The threads that work on one system: a block on a GPU, and one on the host. Each has the same
/// rows in every loop, so it needs to `meet` the others only before it reads theirs.
class SystemThreads {
public:
#ifdef __CUDA_ARCH__
    KRYLITH_FUNCTION static int rank() { return static_cast<int>(threadIdx.x); }
    KRYLITH_FUNCTION static int size() { return static_cast<int>(blockDim.x); }
    KRYLITH_FUNCTION static void meet() { __syncthreads(); }
    /// Every thread gets the same bits, so all take the same branches. They meet on the way.
    template <class Sum>
    KRYLITH_FUNCTION Sum sum(Sum own) {
        own = warp_sum(own);
        const int warps = size() / warp_lanes;
        if (warps == 1) {
            __syncwarp();
            return own;
        }
        // Two rooms take turns, since a slow warp may still read the last sum.
        static_assert(sizeof(Sum) <= 32);
        Sum* of_warp = static_cast<Sum*>(room(turn_ ^= 1));
        if (rank() % warp_lanes == 0) of_warp[rank() / warp_lanes] = own;
        meet();
        own = of_warp[rank() & (warps - 1)];
        for (int distance = warps / 2; distance > 0; distance /= 2)
            own += from_other_lane(own, distance);
        return own;
    }
#else
    KRYLITH_FUNCTION static int rank() { return 0; }
    KRYLITH_FUNCTION static int size() { return 1; }
    KRYLITH_FUNCTION static void meet() {}
    template <class Sum>
    KRYLITH_FUNCTION Sum sum(Sum own) {
        return own;
    }
#endif

    template <class Visit>
    KRYLITH_FUNCTION static void each(int count, Visit visit) {
        KRYLITH_KEEP_LOOP
        for (int i = rank(); i < count; i += size()) visit(i);
    }
    template <class Term>
    KRYLITH_FUNCTION auto total(int count, Term term) {
        decltype(term(0)) own{};
        each(count, [&](int i) { own += term(i); });
        return sum(own);
    }

private:
#ifdef __CUDA_ARCH__
    KRYLITH_FUNCTION static void* room(int turn) {
        __shared__ __align__(16) char rooms[2][16 * 32];
        return rooms[turn];
    }
#endif
    [[maybe_unused]] int turn_ = 0;
};

/// A power of two of them, so that a sum's second step is a butterfly too.
inline constexpr int most_system_threads = 512;

/// The stop rule of one system. Residuals are measured in a unit near the norm of b.
template <Scalar T>
class SystemJudge {
    using N = kernels::Number<T>;

public:
    KRYLITH_FUNCTION SystemJudge(SystemThreads& threads, const BatchJob<T>& job, Index system)
        : layout_(job.layout), b_(&job.b(0, system)) {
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

    /// Sets r = scale (b - A x), and returns no less than its norm. `value(slot)` gives A's
    /// entries.
    template <class Value>
    KRYLITH_FUNCTION double residual(SystemThreads& threads, Value value, const N* x, N* r) const {
        using namespace kernels;
        // Tiny terms are scaled before they can underflow, and others after they have cancelled.
        const double before = scale_ > 0x1p500 ? scale_ : 1, after = scale_ / before;
        threads.meet();
        return std::sqrt(threads.total(layout_.rows, [&](int i) {
            RowSum<T> sum{};
            sum.subtract(N(-1), widen(b_[i]) * before);
            layout_.visit_row(i, [&](int slot) {
                sum.subtract(value(slot), widen(x[layout_.columns[slot]]) * before);
            });
            Wide<T> row = sum.parts[0].template overestimate<double>() * after;
            if constexpr (is_complex<T>)
                row.im = sum.parts[1].template overestimate<double>() * after;
            r[i] = N(row);
            return magnitude_squared(row) + (row == Wide<T>(0) ? 0 : DBL_MIN);
        }));
    }

private:
    const BatchView& layout_;
    const N* b_;
    double scale_, b_norm_, goal_;
};

}  // namespace krylith::detail
