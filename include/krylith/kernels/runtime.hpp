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

/// Refers to a caller's `task(k)`. There are thousands of tasks, and a std::function for each would
/// take far longer to compile.
class TaskRef {
public:
    template <class Task>
    TaskRef(const Task& task) : task_(&task), call_(call<Task>) {}
    void operator()(Index k) const { call_(task_, k); }

private:
    template <class Task>
    static void call(const void* task, Index k) {
        (*static_cast<const Task*>(task))(k);
    }

    const void* task_;
    void (*call_)(const void*, Index);
};

/// Of `unknown` ones, the first runs alone, and shows whether the others are worth sharing out.
enum class TaskLength { unknown, long_ones };

/// Calls `task` for 0 <= k < count, on the host's threads: Kokkos' where the application has
/// started those, and otherwise our own.
void run_on_host(Index count, TaskRef task, TaskLength length = TaskLength::unknown);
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

inline constexpr Index max_grid_y = 65535;
/// The launches of `for_each` and `reduce`, over all columns. `shared` is a `SharedTotals`.
void launch_for_each(const Device& device, const void* kernel, const void* pass, Index rows,
                     Index columns);
void launch_reduce(const Device& device, const void* kernel, const void* pass, Index rows,
                   Index columns, Index sum_bytes, const void* shared);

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
