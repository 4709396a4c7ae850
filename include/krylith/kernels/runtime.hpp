#pragma once

#include <functional>

#include <krylith/space.hpp>

// What the templates of kernels.hpp need from the compiled library.
namespace krylith::detail {

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

/// A device's room for the partial results of one reduction. Tickets are zero between launches.
struct ReductionScratch {
    static constexpr Index bytes = Index{4} << 20;
    static constexpr Index ticket_count = 4096;
    void* partials;
    unsigned* tickets;
};
ReductionScratch reduction_scratch(const Device& device);

/// Of `unknown` ones, the first runs alone, and shows whether the others are worth sharing out.
enum class TaskLength { unknown, long_ones };

/// Calls `task` for 0 <= k < count, on the host's threads: Kokkos' where the application has
/// started those, and otherwise our own.
void run_on_host(Index count, const std::function<void(Index)>& task,
                 TaskLength length = TaskLength::unknown);
/// How many those are. No result may depend on it.
int host_threads();

inline constexpr int block_threads = 256;

struct Grid {
    Index x;
    Index y = 1;
    int threads = block_threads;
    int shared_bytes = 0;
};

struct GpuSizes {
    int multiprocessors, cache_bytes;
    /// The most that one block can have.
    int shared_bytes;
};
GpuSizes gpu_sizes(const Device& device);

/// How many blocks of `kernel` the GPU runs at once.
Index resident_blocks(const Device& device, const void* kernel);
void launch_kernel(const Device& device, const void* kernel, Grid grid, void** arguments);

/// Where a loop's test leaves its answer: in `flag`, or without one in a graph's condition.
struct LoopSignal {
    unsigned long long condition;
    int* flag;
};
void run_cuda_loop(const Device& device, const std::function<void(LoopSignal)>& test,
                   const std::function<void()>& body);

[[noreturn]] inline void refuse_without_nvcc() {
    refuse("a kernel was asked to run on a GPU, but its source file was not compiled by nvcc");
}

}  // namespace krylith::detail
