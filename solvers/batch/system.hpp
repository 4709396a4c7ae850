#pragma once

#include <krylith/kernels.hpp>

#include "device/loads.hpp"
#include "solvers/batch/job.hpp"

namespace krylith::detail {

/// The threads that work on one system: a block on a GPU, and one on the host. Each has the same
/// rows in every loop, so it needs to `meet` the others only before it reads theirs.
class SystemThreads {
public:
    static constexpr int long_sum_bytes = 152;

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
        // Two rooms take turns, since a slow warp may still read the last sum. The few long sums
        // share one, and wait for it.
        static_assert(sizeof(Sum) <= long_sum_bytes);
        if constexpr (sizeof(Sum) > 32) meet();
        Sum* of_warp = static_cast<Sum*>(room(sizeof(Sum) > 32 ? 2 : turn_ ^= 1));
        if (rank() % warp_lanes == 0) of_warp[rank() / warp_lanes] = own;
        meet();
        own = of_warp[rank() & (warps - 1)];
#pragma unroll 1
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
        __shared__ __align__(16) char rooms[16 * (64 + long_sum_bytes)];
        return rooms + 16 * 32 * turn;
    }
#endif
    [[maybe_unused]] int turn_ = 0;
};

/// A power of two of them, so that a sum's second step is a butterfly too.
inline constexpr int most_system_threads = 512;

}  // namespace krylith::detail
