#pragma once

#include "device/atomic.hpp"
#include "device/primitives.hpp"
#include "device/warp.hpp"

// Rows that wait for each other, in one kernel: each polls the results of those it needs (Liu, Li,
// Hogg, Duff and Vinter, "A synchronization-free algorithm for parallel sparse triangular solves",
// 2016).
namespace krylith::detail {

/// Row i needs the rows `needs[offsets[i]]` up to `needs[offsets[i + 1]]`.
struct Precedence {
    Index rows;
    IndexPointer offsets, needs;
    /// Rows need later ones, and not earlier ones.
    bool backward;
    /// For the GPU, if any: a better order to start them in, with each after those it needs.
    IndexPointer order;
    /// For the GPU: room for one counter.
    int* tickets;

    KRYLITH_FUNCTION Index plain_row(Index k) const { return backward ? rows - 1 - k : k; }
};

#ifdef __CUDACC__
template <class Task>
__global__ __launch_bounds__(block_threads) void ordered_kernel(Precedence rows, int columns,
                                                                Task task) {
    await_earlier_kernels();
    while (true) {
        // Tickets start the rows in order, so whatever a warp waits for is already running.
        const int lane = threadIdx.x % warp_lanes;
        const int ticket = __shfl_sync(~0U, lane == 0 ? add_atomically(*rows.tickets, 1) : 0, 0);
        const Index k = Index{ticket / columns} * warp_lanes + lane, j = ticket % columns;
        if (k - lane >= rows.rows) return;
        bool waiting = k < rows.rows;
        const Index i = !waiting                     ? 0
                        : rows.order.data != nullptr ? rows.order[k]
                                                     : rows.plain_row(k);
        Index next = rows.offsets[i];
        const Index end = rows.offsets[i + 1];
        auto state = task.start(i, j);
        while (__any_sync(~0U, waiting)) {
            while (waiting && next < end && task.take(state, next, rows.needs[next], j)) ++next;
            if (!waiting || next < end) continue;
            task.finish(state, i, j);
            waiting = false;
        }
    }
}

template <class Task>
__global__ __launch_bounds__(block_threads) void ordered_warps_kernel(Precedence rows, Task task) {
    await_earlier_kernels();
    while (true) {
        const int k = __shfl_sync(~0U, is_leader() ? add_atomically(*rows.tickets, 1) : 0, 0);
        if (k >= rows.rows) return;
        task(rows.order.data != nullptr ? rows.order[k] : rows.plain_row(k));
    }
}
#endif

/// For each row i and column j: `state = task.start(i, j)`; `task.take(state, k, needs[k], j)` for
/// each need, again until it returns true; and `task.finish(state, i, j)`, which publishes the
/// result that others poll for. The host goes through the rows with one thread.
template <class Task>
void for_each_in_order(const Device& device, const Precedence& rows, Index columns,
                       const Task& task) {
    if (!device.is_cuda()) {
        const auto column = [&](Index j) {
            for (Index k = 0; k < rows.rows; ++k) {
                const Index i = rows.plain_row(k), end = rows.offsets[i + 1];
                auto state = task.start(i, j);
                for (Index next = rows.offsets[i]; next < end; ++next)
                    task.take(state, next, rows.needs[next], j);
                task.finish(state, i, j);
            }
        };
        return run_on_host(columns, column);
    }
#ifdef __CUDACC__
    if (rows.rows == 0) return;
    clear(device, rows.tickets, sizeof(int));
    const auto kernel = ordered_kernel<Task>;
    // In a good order, more warps would only poll, and take the cache's bandwidth from the others.
    const Index useful =
        ceil_div(resident_blocks(device, kernel), rows.order.data != nullptr ? 4 : 1);
    launch(device, kernel, {std::min(ceil_div(rows.rows * columns, block_threads), useful)}, rows,
           static_cast<int>(columns), task);
#endif
}

/// Calls `task(i)` for each row by one whole warp, which may wait for the rows that it needs.
template <class Task>
void for_each_warp_in_order(const Device& device, const Precedence& rows, const Task& task) {
    if (!device.is_cuda()) {
        for (Index k = 0; k < rows.rows; ++k) task(rows.plain_row(k));
        return;
    }
#ifdef __CUDACC__
    if (rows.rows == 0) return;
    clear(device, rows.tickets, sizeof(int));
    const auto kernel = ordered_warps_kernel<Task>;
    const Index blocks = ceil_div(rows.rows * warp_lanes, block_threads);
    launch(device, kernel, {std::min(blocks, resident_blocks(device, kernel))}, rows, task);
#endif
}

}  // namespace krylith::detail
