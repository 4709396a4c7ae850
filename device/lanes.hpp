#pragma once

#include <vector>

#include "device/warp.hpp"

// Exchanges between the lanes of a warp, and shared memory for it. Every lane makes each call.
namespace krylith::detail {

/// What another lane holds. The present `each_lane` must not write it.
template <class Value>
KRYLITH_FUNCTION Value from_lane(PerLane<Value>& values, int source) {
#ifdef __CUDA_ARCH__
    int words[Words<Value>::count];
    memcpy(words, &values[0], sizeof(Value));
    for (int& word : words) word = __shfl_sync(~0U, word, source);
    Value value;
    memcpy(&value, words, sizeof(Value));
    return value;
#else
    return values[source & (warp_lanes - 1)];
#endif
}

/// The lowest lane of a mask, or -1.
KRYLITH_FUNCTION int first_lane(std::uint32_t mask) {
#ifdef __CUDA_ARCH__
    return __ffs(mask) - 1;
#else
    return mask == 0 ? -1 : std::countr_zero(mask);
#endif
}

/// Adds to each lane's count those of the lanes before it.
KRYLITH_FUNCTION void sum_up_lanes(PerLane<int>& counts) {
#ifdef __CUDA_ARCH__
    counts[0] = running_sum(counts[0]);
#else
    for (int lane = 1; lane < warp_lanes; ++lane) counts[lane] += counts[lane - 1];
#endif
}

template <class Term>
KRYLITH_FUNCTION std::uint32_t lanes_or(Term term) {
    std::uint32_t bits = 0;
    each_lane([&](int lane) { bits |= term(lane); });
#if __CUDA_ARCH__ >= 800
    bits = __reduce_or_sync(~0U, bits);
#elif defined(__CUDA_ARCH__)
    for (int distance = warp_lanes / 2; distance > 0; distance /= 2)
        bits |= __shfl_xor_sync(~0U, bits, distance);
#endif
    return bits;
}

/// The lanes that hold the same key as this one.
KRYLITH_FUNCTION std::uint32_t equal_lanes(PerLane<int>& keys, int lane) {
#ifdef __CUDA_ARCH__
    return __match_any_sync(~0U, keys[lane]);
#else
    return lanes_where([&](int other) { return keys[other] == keys[lane]; });
#endif
}

#ifdef __CUDACC__
template <class Task>
__global__ __launch_bounds__(block_threads / 2) void room_kernel(const __grid_constant__ Task task,
                                                                 int bytes) {
    extern __shared__ __align__(16) char rooms[];
    await_earlier_kernels();
    // From the shuffle the compiler learns that all lanes agree, and drops its checks for
    // divergence.
    const int warps = blockDim.x / warp_lanes, own = __shfl_sync(~0U, threadIdx.x / warp_lanes, 0);
    task(rooms + own * bytes, blockIdx.x * warps + own, gridDim.x * warps);
}
#endif

/// Calls `task(room, k, count)` for 0 <= k < count, each by one whole warp that has so many `bytes`
/// of shared memory to itself. They are a multiple of 16, and at most 64 KiB.
template <class Task>
void for_each_warp_with_room(const Device& device, Index count, int bytes, const Task& task) {
    if (count == 0) return;
    if (!device.is_cuda()) {
        std::vector<kernels::Complex<double>> room(bytes / 16);
        return task(reinterpret_cast<char*>(room.data()), 0, 1);
    }
#ifdef __CUDACC__
    const int warps = std::clamp((1 << 15) / bytes, 1, block_threads / 2 / warp_lanes);
    launch(device, room_kernel<Task>,
           {ceil_div(count, warps), 1, warps * warp_lanes, warps * bytes}, task, bytes);
#endif
}

}  // namespace krylith::detail
