#pragma once

#include <bit>

#include <krylith/kernels/passes.hpp>

// Code for the 32 lanes of a warp that also runs on the host, where one thread plays every lane.
namespace krylith::detail {

inline constexpr int warp_lanes = 32;

KRYLITH_FUNCTION int count_lanes(std::uint32_t mask) {
#ifdef __CUDA_ARCH__
    return __popc(mask);
#else
    // For a plain x86-64, std::popcount is a call into the compiler's library.
    mask -= (mask >> 1) & 0x55555555U;
    mask = (mask & 0x33333333U) + ((mask >> 2) & 0x33333333U);
    return static_cast<int>((((mask + (mask >> 4)) & 0x0F0F0F0FU) * 0x01010101U) >> 24);
#endif
}

KRYLITH_FUNCTION bool has_lane(std::uint32_t mask, int lane) { return ((mask >> lane) & 1U) != 0; }

/// How many lanes of `mask` come before `lane`.
KRYLITH_FUNCTION int rank_of(std::uint32_t mask, int lane) {
    return count_lanes(mask & ((1U << lane) - 1));
}

/// A variable that each lane has its own copy of.
template <class Value>
class PerLane {
public:
#ifdef __CUDA_ARCH__
    KRYLITH_FUNCTION Value& operator[](int /*lane*/) { return value_; }

private:
    Value value_{};
#else
    KRYLITH_FUNCTION Value& operator[](int lane) { return values_[lane]; }

private:
    Value values_[warp_lanes]{};
#endif
};

template <class Action>
KRYLITH_FUNCTION void each_lane(Action action) {
#ifdef __CUDA_ARCH__
    action(static_cast<int>(threadIdx.x % warp_lanes));
#else
    for (int lane = 0; lane < warp_lanes; ++lane) action(lane);
#endif
}

/// Calls `action(k)` for 0 <= k < count, with neighbouring k on neighbouring lanes.
template <class Count, class Action>
KRYLITH_FUNCTION void spread_over_lanes(Count count, Action action) {
#ifdef __CUDA_ARCH__
    for (Count k = threadIdx.x % warp_lanes; k < count; k += warp_lanes) action(k);
#else
    for (Count k = 0; k < count; ++k) action(k);
#endif
}

/// Each lane waits for the others, and then sees what they wrote.
KRYLITH_FUNCTION void meet_lanes() {
#ifdef __CUDA_ARCH__
    __syncwarp();
#endif
}

/// True where the warp's one copy of a result should be written.
KRYLITH_FUNCTION bool is_leader() {
#ifdef __CUDA_ARCH__
    return threadIdx.x % warp_lanes == 0;
#else
    return true;
#endif
}

/// The mask of the lanes for which `test(lane)` holds.
template <class Test>
KRYLITH_FUNCTION std::uint32_t lanes_where(Test test) {
    std::uint32_t mask = 0;
#ifdef __CUDA_ARCH__
    mask = __ballot_sync(~0U, test(static_cast<int>(threadIdx.x % warp_lanes)));
#else
    for (int lane = 0; lane < warp_lanes; ++lane) mask |= (test(lane) ? 1U : 0U) << lane;
#endif
    return mask;
}

#ifdef __CUDACC__
/// The sum up to this lane, within its group of `width` lanes.
__device__ __forceinline__ int running_sum(int count, int width = warp_lanes) {
    for (int distance = 1; distance < width; distance *= 2) {
        const int earlier = __shfl_up_sync(~0U, count, distance, width);
        if (static_cast<int>(threadIdx.x & (width - 1)) >= distance) count += earlier;
    }
    return count;
}
#endif

template <class Term>
KRYLITH_FUNCTION int lanes_min(Term term) {
    int least = INT32_MAX;
    each_lane([&](int lane) {
        const int value = term(lane);
        least = value < least ? value : least;
    });
#if __CUDA_ARCH__ >= 800
    least = __reduce_min_sync(~0U, least);
#elif defined(__CUDA_ARCH__)
    for (int distance = warp_lanes / 2; distance > 0; distance /= 2) {
        least = min(least, __shfl_xor_sync(~0U, least, distance));
    }
#endif
    return least;
}

template <class Term>
KRYLITH_FUNCTION int lanes_max(Term term) {
    return ~lanes_min([&](int lane) { return ~term(lane); });
}

template <class Task>
struct WarpOfThreads {
    Task task;
    KRYLITH_FUNCTION void operator()(Index thread) const { task(thread / warp_lanes); }
};

/// Calls `task(k)` for 0 <= k < count, each by one whole warp.
template <class Task>
void for_each_warp(const Device& device, Index count, const Task& task) {
    if (count == 0) return;
    if (!device.is_cuda()) return for_each_on_host(count, 1, OneColumn<Task>{task});
#ifdef __CUDACC__
    for_each_on_cuda(device, count * warp_lanes, 1, OneColumn<WarpOfThreads<Task>>{{task}});
#endif
}

}  // namespace krylith::detail
