#pragma once

#include <vector>

#include "device/warp.hpp"

// Code for a block of threads with shared memory that also runs on the host, where one thread plays
// them all in turn. That is slow, and lets tests run the same code anywhere.
namespace krylith::detail {

template <class Thread>
struct ThreadBlock {
    /// On a GPU, only the calling thread's own.
    Thread* threads;

    /// Calls `action(thread)` for each.
    template <class Action>
    KRYLITH_FUNCTION void each(Action action) const {
#ifdef __CUDA_ARCH__
        action(*threads);
#else
        for (int k = 0; k < Thread::threads; ++k) action(threads[k]);
#endif
    }
    /// The same, and then each sees what the others wrote.
    template <class Action>
    KRYLITH_FUNCTION void step(Action action) const {
        each(action);
#ifdef __CUDA_ARCH__
        __syncthreads();
#endif
    }
};

struct ThreadPlace {
    int block, thread;
    void* shared;
};

#ifdef __CUDACC__
template <class Thread, class Task>
__global__ __launch_bounds__(Thread::threads, Thread::blocks_at_once) void block_kernel(
    const __grid_constant__ Task task) {
    extern __shared__ __align__(16) char block_memory[];
    await_earlier_kernels();
    Thread own(task, {static_cast<int>(blockIdx.x), static_cast<int>(threadIdx.x), block_memory});
    Thread::run({&own});
}
#endif

/// Each thread is a `Thread(task, place)`, and `Thread::run(block)` takes a block through its
/// steps.
template <class Thread, class Task>
void for_each_block(const Device& device, Index blocks, int shared_bytes, const Task& task) {
    if (device.is_cuda()) {
#ifdef __CUDACC__
        launch(device, block_kernel<Thread, Task>, {blocks, 1, Thread::threads, shared_bytes},
               task);
#endif
        return;
    }
    std::vector<kernels::Complex<double>> shared(ceil_div(shared_bytes, 16));
    std::vector<Thread> threads;
    for (int block = 0; block < blocks; ++block) {
        threads.clear();
        for (int k = 0; k < Thread::threads; ++k)
            threads.emplace_back(task, ThreadPlace{block, k, shared.data()});
        Thread::run({threads.data()});
    }
}

/// The most that one block can have. The host imitates an H100.
inline int most_shared_bytes(const Device& device) {
    if constexpr (KRYLITH_WITH_CUDA != 0) {
        if (device.is_cuda()) return gpu_sizes(device).shared_bytes;
    }
    return 227 << 10;
}

}  // namespace krylith::detail
