#include <algorithm>

#include "formats/sliced/warp_product.cuh"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr int block_warps = block_threads / warp_lanes;

/// Which warp takes which piece or slice. A group is one of either for each warp of a block.
struct Schedule {
    int pieces, slices, groups;
    /// A block takes `rounds` groups: the first at `block_step` times its number, and then one
    /// every `round_step`.
    int rounds, block_step, round_step;
    /// The share of the groups that are pieces, times 2^31. Pieces wait for the cache's bandwidth
    /// and ragged slices for its latency, so an even mix of the two ends sooner than both in turn.
    unsigned piece_share;
    /// How many slices on to fetch a header, for the warp that will come to it next.
    int lookahead;
    /// The kernel adds up its blocks' dots. With many blocks, a second kernel is cheaper.
    bool totals_dot;

    __device__ int piece_groups_before(int group) const {
        return static_cast<int>(static_cast<std::uint64_t>(group) * piece_share >> 31);
    }
};

/// Multiplies piece or slice `own` of a group.
template <class Warp>
__device__ __forceinline__ void take(const Schedule& schedule, const Slice* slices, int group,
                                     int own, Warp& warp) {
    const int before = schedule.piece_groups_before(group);
    if (schedule.piece_groups_before(group + 1) > before) {
        const int p = before * block_warps + own;
        if (p < schedule.pieces) warp.multiply_piece(p);
        return;
    }
    const int s = (group - before) * block_warps + own;
    if (s < schedule.slices - schedule.lookahead) prefetch(slices + (s + schedule.lookahead));
    if (s < schedule.slices) warp.multiply_slice(s);
}

constexpr int hub_threads = 1024;
/// The rest of a multiprocessor's memory is left to the cache, which holds the loads in flight.
constexpr int hub_percent = 70;

/// One block fills a multiprocessor, and keeps the most popular elements of x for all its warps.
/// The slices of such a matrix differ widely, and often with a period, so a warp takes the block's
/// next when it is free, and the blocks move on by one place in each round.
template <class T, int Batch>
__global__ __launch_bounds__(hub_threads,
                             1) void hub_kernel(const __grid_constant__ SlicedProduct<T> product,
                                                Schedule schedule, int hub_count) {
    extern __shared__ __align__(16) char shared[];
    __shared__ unsigned taken;
    await_earlier_kernels();
    auto* hubs = reinterpret_cast<Number<T>*>(shared);
    for (int k = threadIdx.x; k < hub_count; k += hub_threads) hubs[k] = product.x(k);
    if (threadIdx.x == 0) taken = 0;
    __syncthreads();
    WarpProduct<T, 1, Batch, Ending::blend, Reading::with_hubs> warp(product);
    warp.hubs = hubs;
    warp.hub_count = hub_count;
    while (true) {
        const unsigned next = __shfl_sync(~0U, is_leader() ? atomicAdd(&taken, 1) : 0, 0),
                       round = next / block_warps;
        const int group = round * gridDim.x + (blockIdx.x + round) % gridDim.x;
        if (group >= schedule.groups) return;
        take(schedule, product.index.slices, group, next % block_warps, warp);
    }
}

template <class T, int Columns, int Batch, int MinBlocks, Ending End, Reading Read>
__global__ __launch_bounds__(block_threads, MinBlocks) void sliced_kernel(
    const __grid_constant__ SlicedProduct<T> product, Schedule schedule, Wide<T>* block_dots,
    unsigned* ticket) {
    await_earlier_kernels();
    WarpProduct<T, Columns, Batch, End, Read> warp(product);
    int group = blockIdx.x * schedule.block_step;
#pragma unroll 1
    for (int left = schedule.rounds; left > 0 && group < schedule.groups;
         --left, group += schedule.round_step)
        take(schedule, product.index.slices, group, threadIdx.x / warp_lanes, warp);
    if constexpr (End == Ending::dot) {
        if (schedule.totals_dot) {
            if (grid_sum(warp.dot, block_dots, ticket)) *product.dot = Number<T>(warp.dot);
        } else {
            const Wide<T> sum = block_sum(warp.dot);
            if (threadIdx.x == 0) block_dots[blockIdx.x] = sum;
        }
    }
}

template <class T>
struct TotalDot {
    const Wide<T>* block_dots;
    Number<T>* dot;
    KRYLITH_FUNCTION Wide<T> operator()(Index block, Index /*column*/) const {
        return block_dots[block];
    }
    KRYLITH_FUNCTION void finish(Index /*column*/, Wide<T> sum) const { *dot = Number<T>(sum); }
};

/// The blocks' dots lie in the upper half of the device's scratch, clear of `reduce`'s own.
constexpr Index dot_offset = ReductionScratch::bytes / 2;
constexpr Index max_dot_blocks = dot_offset / sizeof(Complex<double>);

Schedule plan(const SlicedIndex& index, int columns, bool with_dot, Index resident) {
    const Index piece_groups = ceil_div(index.pieces.size(), block_warps);
    const Index groups = piece_groups + ceil_div(index.slices.size(), block_warps);
    if (groups > INT32_MAX / block_warps)
        refuse("apply: the matrix has ", index.rows, " rows; expected fewer than 2^35");
    Schedule schedule{static_cast<int>(index.pieces.size()), static_cast<int>(index.slices.size()),
                      static_cast<int>(groups)};
    schedule.piece_share = static_cast<unsigned>(ceil_div(piece_groups << 31, groups));

    // Blocks that start in order keep the rows in flight close together, and so x and mirrored
    // values in the cache. Short slices go several to a warp, to make up for a block's start.
    const bool light = columns == 1 && index.entries < 12 * index.rows;
    Index rounds = light ? (with_dot ? 4 : 2) : 1;
    if (with_dot) rounds = std::max(rounds, ceil_div(groups, max_dot_blocks));
    const bool one_wave = groups <= resident * (light && piece_groups == 0 ? 16 : 1);
    if (one_wave) rounds = ceil_div(groups, resident);
    schedule.rounds = static_cast<int>(rounds);
    schedule.block_step = one_wave ? 1 : schedule.rounds;
    schedule.round_step = one_wave ? static_cast<int>(ceil_div(groups, rounds)) : 1;
    schedule.lookahead =
        static_cast<int>(block_warps * (one_wave ? schedule.round_step : resident * rounds));
    schedule.totals_dot = one_wave;
    return schedule;
}

template <class T, int Columns, int Batch, int MinBlocks, Ending End = Ending::blend,
          Reading Read = Reading::plain>
void launch_sliced(const SlicedIndex& index, const SlicedProduct<T>& product) {
    const Device& device = index.device();
    const auto kernel = sliced_kernel<T, Columns, Batch, MinBlocks, End, Read>;
    const Schedule schedule =
        plan(index, Columns, End == Ending::dot, resident_blocks(device, kernel));
    const Index blocks = ceil_div(schedule.groups, schedule.rounds);
    const ReductionScratch scratch = reduction_scratch(device);
    auto* block_dots =
        reinterpret_cast<Wide<T>*>(static_cast<char*>(scratch.partials) + dot_offset);
    launch(device, kernel, {blocks, ceil_div(product.columns, Columns)}, product, schedule,
           block_dots, scratch.tickets);
    if (End == Ending::dot && !schedule.totals_dot)
        reduce(Space(device, blocks), 1, TotalDot<T>{block_dots, product.dot});
}

template <class T, int Batch>
void launch_with_hubs(const SlicedIndex& index, const SlicedProduct<T>& product) {
    const GpuSizes gpu = gpu_sizes(index.device());
    const int shared_bytes = gpu.shared_bytes / 1024 * hub_percent / 100 * 1024;
    const auto hubs =
        static_cast<int>(std::min<Index>(shared_bytes / sizeof(T), index.originals.size()));
    launch(index.device(), hub_kernel<T, Batch>,
           {gpu.multiprocessors, 1, hub_threads, shared_bytes}, product,
           plan(index, 1, false, gpu.multiprocessors * hub_threads / block_threads), hubs);
}

/// Where rows reach all over an x that the cache cannot hold, each launch takes a part of every
/// row. Columns are sorted, so that is mostly one part of x.
int parts_for(const SlicedIndex& index, std::size_t element_bytes) {
    if (index.is_renumbered() || 2 * index.counts.far_entries <= index.entries) return 1;
    const Index wanted = ceil_div(index.cols * static_cast<Index>(element_bytes),
                                  gpu_sizes(index.device()).cache_bytes * Index{2} / 5);
    // Each part reads and writes y again.
    return static_cast<int>(std::max<Index>(1, std::min(wanted, index.entries / index.rows / 4)));
}

/// Diagonals have no columns to load, and are better off with the registers that stages take.
template <class T, int Batch, int MinBlocks, Ending End>
void launch_whole(const SlicedIndex& index, const SlicedProduct<T>& product) {
    if (2 * index.counts.entries(Encoding::diagonals) > index.entries)
        return launch_sliced<T, 1, Batch, MinBlocks, End>(index, product);
    launch_sliced<T, 1, Batch, MinBlocks, End, Reading::staged>(index, product);
}

template <class T, int Batch>
void multiply_one_column(const SlicedIndex& index, SlicedProduct<T> product) {
    constexpr int blocks = 4;
    if (product.relaxation.wanted())
        return launch_sliced<T, 1, Batch, blocks, Ending::relax, Reading::staged>(index, product);
    if (product.dot != nullptr) return launch_whole<T, Batch, blocks, Ending::dot>(index, product);
    if (index.is_renumbered()) return launch_with_hubs<T, std::min(Batch, 6)>(index, product);
    product.parts = parts_for(index, sizeof(T));
    if (product.parts == 1) return launch_whole<T, Batch, blocks, Ending::blend>(index, product);
    for (; product.part < product.parts; ++product.part)
        launch_sliced<T, 1, Batch, blocks, Ending::blend, Reading::in_parts>(index, product);
}

}  // namespace

bool fuses_dot_on_cuda(const SlicedIndex& index, std::size_t element_bytes) {
    // The order in which a row's pieces end varies, and with it the warp that would add its term.
    return index.counts.split_rows == 0 && !index.is_renumbered() &&
           parts_for(index, element_bytes) == 1;
}

template <Scalar T>
void multiply_sliced_on_cuda(const SlicedIndex& index, SlicedProduct<T> product) {
    product.require_short_stride();
    constexpr int shrink = sizeof(T) == 16 ? 2 : 1;
    if (product.columns == 1)
        return multiply_one_column < T, shrink == 2 ? 4 : 7 > (index, product);
    const bool relaxes = product.relaxation.wanted();
    if (product.columns <= 4 && !relaxes) return launch_sliced<T, 4, 4 / shrink, 3>(index, product);

    // The sums of a row's pieces have room for one pass.
    const Index per_launch = columns_per_pass * (index.counts.split_rows > 0 ? 1 : max_grid_y);
    for (Index left = product.columns; left > 0; left -= per_launch) {
        product.columns = std::min(left, per_launch);
        if (relaxes) {
            launch_sliced<T, columns_per_pass, 2 / shrink, 4 - shrink, Ending::relax>(index,
                                                                                      product);
        } else {
            launch_sliced<T, columns_per_pass, 2 / shrink, 4 - shrink>(index, product);
        }
        product.skip_columns(per_launch);
    }
}

#define KRYLITH_INSTANTIATE(T) \
    template void multiply_sliced_on_cuda(const SlicedIndex&, SlicedProduct<T>);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
