#pragma once

#include <algorithm>
#include <cstring>

#include <krylith/kernels/number.hpp>
#include <krylith/kernels/runtime.hpp>
#ifdef __CUDACC__
#include <krylith/kernels/launch.cuh>
// One program may hold a pass compiled by nvcc and by g++; the two must not share a symbol.
#define KRYLITH_COMPILER with_nvcc
#else
#define KRYLITH_COMPILER without_nvcc
#endif

namespace krylith::detail {

template <class Pass>
concept HasBegin = requires(Pass pass) {
    pass.begin(Index{});
};

template <class Pass>
KRYLITH_FUNCTION bool begin_column(Pass& pass, [[maybe_unused]] Index column) {
    if constexpr (HasBegin<Pass>) {
        return pass.begin(column);
    } else {
        return true;
    }
}

template <class Pass>
using SumOf = std::invoke_result_t<const Pass&, Index, Index>;

template <class Step>
struct OneColumn {
    Step step;
    KRYLITH_FUNCTION void operator()(Index i, Index /*column*/) const { step(i); }
};

/// Cuts rows into chunks by their count alone, so a sum's order does not depend on the threads.
struct HostChunks {
    Index rows, least = 2048;
    Index size = std::max(least, ceil_div(rows, 1024));
    Index count = ceil_div(rows, size);

    Index begin(Index chunk) const { return chunk * size; }
    Index end(Index chunk) const { return std::min(rows, (chunk + 1) * size); }
};

template <class Pass>
void for_each_on_host(Index rows, Index columns, const Pass& pass) {
    // Without a sum the cuts are free, and a few thousand heavy rows must reach all threads.
    const HostChunks chunks{rows, 256};
    const auto task = [&](Index k) {
        const Index column = k / chunks.count, chunk = k % chunks.count, end = chunks.end(chunk);
        Pass local = pass;
        if (!begin_column(local, column)) return;
        for (Index i = chunks.begin(chunk); i < end; ++i) local(i, column);
    };
    run_on_host(chunks.count * columns, task);
}

/// A sum over several processes takes two runs: one that `collects` each column's own total, and
/// after those have been combined, one without rows that finishes.
template <class Sum>
struct SharedTotals {
    Sum* of_column = nullptr;
    bool collects = false;

    /// True if `sum` is now the total that the pass finishes with.
    KRYLITH_FUNCTION bool exchange(Index column, Sum& sum) const {
        if (of_column == nullptr) return true;
        if (collects) {
            of_column[column] = sum;
        } else {
            sum = of_column[column];
        }
        return !collects;
    }
};

/// MPI's buffers have no stated alignment.
template <class Sum>
void add_bytes(void* sum, const void* term) {
    Sum both[2];
    std::memcpy(&both[0], sum, sizeof(Sum));
    std::memcpy(&both[1], term, sizeof(Sum));
    both[0] += both[1];
    std::memcpy(sum, &both[0], sizeof(Sum));
}

template <class Pass>
void reduce_on_host(const Device& device, Index rows, Index columns, const Pass& pass,
                    SharedTotals<SumOf<Pass>> shared) {
    using Sum = SumOf<Pass>;
    const HostChunks chunks{rows};
    auto* partials = static_cast<Sum*>(reduction_scratch(device).partials);
    for (Index column = 0; column < columns; ++column) {
        Pass begun = pass;
        if (!begin_column(begun, column)) continue;
        const auto task = [&](Index chunk) {
            const Pass local = begun;
            const Index end = chunks.end(chunk);
            Sum sum{};
            for (Index i = chunks.begin(chunk); i < end; ++i) sum += local(i, column);
            partials[chunk] = sum;
        };
        run_on_host(chunks.count, task);
        Sum total{};
        for (Index chunk = 0; chunk < chunks.count; ++chunk) total += partials[chunk];
        if (shared.exchange(column, total)) begun.finish(column, total);
    }
}

#ifdef __CUDACC__
template <class Pass>
__global__ __launch_bounds__(block_threads) void for_each_kernel(Pass pass, Index rows,
                                                                 Index first_column) {
    await_earlier_kernels();
    const Index column = first_column + blockIdx.y, stride = Index{gridDim.x} * block_threads;
    if (!begin_column(pass, column)) return;
#pragma unroll 1
    for (Index i = Index{blockIdx.x} * block_threads + threadIdx.x; i < rows; i += stride) {
        pass(i, column);
    }
}

template <class Pass>
__global__ __launch_bounds__(block_threads) void reduce_kernel(Pass pass, Index rows,
                                                               Index first_column,
                                                               ReductionScratch scratch,
                                                               SharedTotals<SumOf<Pass>> shared) {
    await_earlier_kernels();
    using Sum = SumOf<Pass>;
    const Index column = first_column + blockIdx.y, stride = Index{gridDim.x} * block_threads;
    if (!begin_column(pass, column)) return;
    Sum sum{};
#pragma unroll 1
    for (Index i = Index{blockIdx.x} * block_threads + threadIdx.x; i < rows; i += stride) {
        sum += pass(i, column);
    }
    Sum* partials = static_cast<Sum*>(scratch.partials) + Index{blockIdx.y} * gridDim.x;
    if (grid_sum(sum, partials, scratch.tickets + blockIdx.y) && shared.exchange(column, sum))
        pass.finish(column, sum);
}

template <class Pass>
void for_each_on_cuda(const Device& device, Index rows, Index columns, const Pass& pass) {
    launch_for_each(device, reinterpret_cast<const void*>(for_each_kernel<Pass>), &pass, rows,
                    columns);
}
#endif

}  // namespace krylith::detail

namespace krylith::kernels {
inline namespace KRYLITH_COMPILER {

/// Calls `pass(i, j)` for every row i and column j, in any order. If the pass has
/// `bool begin(Index j)`, a copy of it runs that first: there it loads the column's scalars into
/// its members, and returns false to leave the column out.
template <class Pass>
void for_each(const Device& device, Index rows, Index columns, const Pass& pass) {
    if (rows == 0) return;
    if (!device.is_cuda()) return detail::for_each_on_host(rows, columns, pass);
#ifdef __CUDACC__
    detail::for_each_on_cuda(device, rows, columns, pass);
#else
    detail::refuse_without_nvcc();
#endif
}

template <class Pass>
void for_each(const Space& space, Index columns, const Pass& pass) {
    for_each(space.device(), space.rows(), columns, pass);
}

/// Calls `step(i)` for 0 <= i < count, in any order.
template <class Step>
void for_each(const Device& device, Index count, const Step& step) {
    for_each(device, count, 1, detail::OneColumn<Step>{step});
}

/// As `for_each`, and adds up what the pass returns over each column, in a fixed order. Then calls
/// `pass.finish(j, total)` once, on the device: the place for a method's scalar step. Over a
/// distributed space, all columns share one MPI reduction, and every rank finishes with the same
/// totals.
template <class Pass>
void reduce(const Space& space, Index columns, const Pass& pass) {
    using Sum = detail::SumOf<Pass>;
    static_assert(sizeof(Sum) <= 1024);
    const Device& device = space.device();
    const auto run = [&](Index rows, detail::SharedTotals<Sum> shared) {
        if (!device.is_cuda()) return detail::reduce_on_host(device, rows, columns, pass, shared);
#ifdef __CUDACC__
        detail::launch_reduce(device, reinterpret_cast<const void*>(detail::reduce_kernel<Pass>),
                              &pass, rows, columns, sizeof(Sum), &shared);
#else
        detail::refuse_without_nvcc();
#endif
    };
    if (!space.distribution()) return run(space.rows(), {});
    detail::Communicator& communicator = *space.distribution()->communicator;
    auto* totals =
        static_cast<Sum*>(communicator.room(static_cast<std::size_t>(columns) * sizeof(Sum)));
    run(space.rows(), {totals, true});
    communicator.combine(columns, sizeof(Sum), detail::add_bytes<Sum>);
    run(0, {totals, false});
}

}  // namespace KRYLITH_COMPILER
}  // namespace krylith::kernels
