#pragma once

#include "device/atomic.hpp"
#include "device/primitives.hpp"
#include "device/warp.hpp"

// Tasks that wait for each other, in one kernel: each polls the flags of those it needs (Liu, Li,
// Hogg, Duff and Vinter, "A synchronization-free algorithm for parallel sparse triangular solves",
// 2016).
namespace krylith::detail {

/// Task i needs the tasks `needs[offsets[i]]` up to `needs[offsets[i + 1]]`.
struct Precedence {
    Index count;
    IndexPointer offsets, needs;
    /// Tasks need later ones, and not earlier ones.
    bool backward;
    /// For the GPU, if any: a better order to start them in, with each after those it needs.
    IndexPointer order;
    /// Room for `count + 1` flags.
    int* done;

    KRYLITH_FUNCTION Index plain_task(Index k) const { return backward ? count - 1 - k : k; }
};

#ifdef __CUDACC__
template <class Task>
__global__ __launch_bounds__(block_threads) void ordered_kernel(Precedence tasks, Task task) {
    await_earlier_kernels();
    while (true) {
        // Tickets start the tasks in order, so whatever a warp waits for is already running.
        const int lane = threadIdx.x % warp_lanes;
        const int ticket =
            __shfl_sync(~0U, lane == 0 ? add_atomically(tasks.done[tasks.count], 1) : 0, 0);
        const Index k = Index{ticket} * warp_lanes + lane;
        if (k - lane >= tasks.count) return;
        bool waiting = k < tasks.count;
        const Index i = !waiting                      ? 0
                        : tasks.order.data != nullptr ? tasks.order[k]
                                                      : tasks.plain_task(k);
        Index next = tasks.offsets[i];
        const Index end = tasks.offsets[i + 1];
        while (__any_sync(~0U, waiting)) {
            while (waiting && next < end && peek(tasks.done[tasks.needs[next]]) != 0) ++next;
            if (!waiting || next < end) continue;
            __threadfence();
            task(i);
            __threadfence();
            post(tasks.done[i], 1);
            waiting = false;
        }
    }
}
#endif

/// Calls `task(i)` for each, after those it needs. The host uses one thread.
template <class Task>
void for_each_in_order(const Device& device, const Precedence& tasks, const Task& task) {
    if (!device.is_cuda()) {
        for (Index k = 0; k < tasks.count; ++k) task(tasks.plain_task(k));
        return;
    }
#ifdef __CUDACC__
    if (tasks.count == 0) return;
    clear(device, tasks.done, static_cast<std::size_t>(tasks.count + 1) * sizeof(int));
    const auto kernel = ordered_kernel<Task>;
    // More warps would only poll, and take the cache's bandwidth from those that work.
    const Index blocks = std::min(ceil_div(tasks.count, block_threads),
                                  ceil_div(resident_blocks(device, kernel), 4));
    launch(device, kernel, {blocks}, tasks, task);
#endif
}

}  // namespace krylith::detail
