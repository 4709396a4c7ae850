#include <algorithm>

#include <krylith/kernels.hpp>

#include "device/build.hpp"
#include "formats/sliced/product.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr int block_warps = block_threads / warp_lanes;

struct Knobs { int ahead; int prefetch_bytes; int policy; };
int knob(const char* name, int fallback) { const char* v = getenv(name); return v ? atoi(v) : fallback; }

/// Loads what is read once, and so should leave the caches first.
template <class Value>
__device__ __forceinline__ Value stream(const Value* address) {
    return __ldcs(address);
}
__device__ __forceinline__ Complex<float> stream(const Complex<float>* address) {
    const float2 pair = __ldcs(reinterpret_cast<const float2*>(address));
    return {pair.x, pair.y};
}
__device__ __forceinline__ Complex<double> stream(const Complex<double>* address) {
    const double2 pair = __ldcs(reinterpret_cast<const double2*>(address));
    return {pair.x, pair.y};
}

__device__ __forceinline__ void prefetch(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// One warp's share of a product with up to `Columns` columns. It issues the loads of `Batch`
/// entries a lane before it uses any: waiting for memory is nearly all of its time.
template <class T, int Columns, int Batch, bool WithDot>
class WarpProduct {
    using N = Number<T>;
    using RowSums = Sums<N, Columns>;

public:
    __device__ WarpProduct(const SlicedProduct<T>& product, Knobs knobs)
        : product_(product), index_(product.index), knobs_(knobs), lane_(threadIdx.x % warp_lanes),
          first_column_(Columns == 1 ? 0 : Index{blockIdx.y} * Columns) {}

    Wide<T> dot{};

    __device__ __forceinline__ void multiply_slice(Index s) {
        const Slice slice = load_slice(s);
        if (knobs_.ahead > 0) prefetch_after(s);
        const Index row = s * warp_lanes + lane_;
        const char* x = x_at(row);
        RowSums sums{};
        if (slice.encoding == Encoding::narrow) {
            add_steps<std::uint16_t>(slice, x, sums);
        } else if (slice.encoding == Encoding::wide) {
            add_steps<std::int32_t>(slice, x, sums);
        } else if (slice.mirrored == 0 && knobs_.policy != 1) {
            add_steps<void>(slice, x, sums);
        } else {
            add_steps<Link>(slice, x, sums);
        }
        if (row < index_.rows && !has_lane(slice.long_rows, lane_)) store(row, sums);
    }

    __device__ __forceinline__ void multiply_piece(Index p) {
        const Piece piece = index_.pieces[p];
        RowSums sums = warp_sum(index_.long_columns.wide ? piece_terms<std::int64_t, 1>(piece)
                                                         : piece_terms<std::int32_t, Batch>(piece));
        if (!WithDot && piece.pieces_of_row > 1) {
            auto* partials = reinterpret_cast<RowSums*>(product_.piece_sums);
            const Index first = p - piece.ordinal;
            bool last = false;
            if (lane_ == 0) {
                partials[p] = sums;
                last = arrives_last(product_.tickets + first, piece.pieces_of_row);
            }
            if (!__any_sync(~0U, last)) return;
            __syncwarp();
            sums = {};
            for (int k = lane_; k < piece.pieces_of_row; k += warp_lanes) sums += partials[first + k];
            sums = warp_sum(sums);
        }
        if (lane_ == 0) store(piece.row, sums);
    }

private:
    __device__ __forceinline__ Slice load_slice(Index s) const {
        // Word by word: the compiler would load the small members one by one.
        const auto* source = reinterpret_cast<const std::uint64_t*>(index_.slices + s);
        const std::uint64_t words[] = {source[0], source[1], source[2]};
        Slice slice;
        static_assert(sizeof(slice) == sizeof(words));
        memcpy(&slice, words, sizeof(slice));
        return slice;
    }

    __device__ __forceinline__ void prefetch_after(Index s) const {
        const Index next = s + knobs_.ahead;
        if (next + knobs_.ahead >= index_.slice_count) return;
        if (lane_ == 0) prefetch(index_.slices + next + knobs_.ahead);
        const Slice* slice = index_.slices + next;
        const Step* words = index_.words + slice->first_word + lane_ * 4;
        if (words < index_.words + slice[1].first_word) prefetch(words);
#if __CUDA_ARCH__ >= 900
        if (knobs_.prefetch_bytes > 0 && lane_ == 0) {
            const auto first = reinterpret_cast<std::uintptr_t>(product_.values + slice->first_value) & ~std::uintptr_t{15};
            const int bytes = min(knobs_.prefetch_bytes, static_cast<int>((slice[1].first_value - slice->first_value) * sizeof(N))) & ~15;
            if (bytes > 0) asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes));
        }
#endif
    }

    __device__ __forceinline__ bool has_column(int c) const {
        return c == 0 || first_column_ + c < product_.columns;
    }
    __device__ __forceinline__ int row_bytes() const {
        return static_cast<int>(product_.x.row_stride * sizeof(N));
    }
    __device__ __forceinline__ const char* x_at(Index row) const {
        return reinterpret_cast<const char*>(product_.x.data + first_column_ * product_.x.col_stride) + row * row_bytes();
    }

    /// Adds each active value times the row of x that lies its distance from `x`.
    template <int Count, class Distance>
    __device__ __forceinline__ void add_terms(const bool (&active)[Count], const N (&values)[Count],
                                              const Distance (&distances)[Count], const char* x,
                                              RowSums& sums) const {
        N factors[Count][Columns];
#pragma unroll
        for (int b = 0; b < Count; ++b) {
            const N* row = reinterpret_cast<const N*>(x + Index{distances[b]} * row_bytes());
#pragma unroll
            for (int c = 0; c < Columns; ++c) {
                factors[b][c] = active[b] && has_column(c) ? row[c * product_.x.col_stride] : N(0);
            }
        }
#pragma unroll
        for (int b = 0; b < Count; ++b) {
#pragma unroll
            for (int c = 0; c < Columns; ++c) sums[c] += conj_if(product_.conjugate, values[b]) * factors[b][c];
        }
    }

    /// `Tail` is what follows the slice's steps: nothing, links, or the entries' own distances.
    template <class Tail>
    __device__ __forceinline__ void add_steps(const Slice& slice, const char* x, RowSums& sums) const {
        constexpr bool linked = std::is_same_v<Tail, Link>;
        const auto* steps = reinterpret_cast<const uint2*>(index_.steps_of(slice));
        const Tail* tail = index_.tail_of<Tail>(slice);
        const N* stored = product_.values + slice.first_value;
        const std::uint32_t own_lane = 1U << lane_;
        int position = 0;
#pragma unroll 1
        for (int first = 0; first < slice.steps; first += Batch) {
            Step batch[Batch];
            [[maybe_unused]] Link links[Batch];
#pragma unroll
            for (int b = 0; b < Batch; ++b) {
                const uint2 word = first + b < slice.steps ? steps[first + b] : uint2{};
                batch[b] = {static_cast<int>(word.x), word.y};
                if constexpr (linked) links[b] = first + b < slice.mirrored ? tail[first + b] : Link{};
            }
            bool active[Batch];
            N values[Batch];
            int distances[Batch];
#pragma unroll
            for (int b = 0; b < Batch; ++b) {
                const Step step = batch[b];
                active[b] = (step.lanes & own_lane) != 0;
                distances[b] = step.distance;
                int at = position + __popc(step.lanes & (own_lane - 1));
                if constexpr (linked) {
                    const bool mirrored = first + b < slice.mirrored;
                    if (mirrored) at = links[b].position(step, lane_);
                    if (!mirrored) position += __popc(step.lanes);
                    // Not streamed: each value is read twice, and the second time from the cache.
                    values[b] = active[b] ? conj_if(mirrored && slice.conjugate, stored[at]) : N(0);
                } else {
                    position += __popc(step.lanes);
                    values[b] = active[b] ? stream(stored + at) : N(0);
                    if constexpr (std::is_integral_v<Tail>) distances[b] += active[b] ? stream(tail + at) : 0;
                }
            }
            add_terms(active, values, distances, x, sums);
        }
    }

    template <class Column, int Count>
    __device__ __forceinline__ RowSums piece_terms(const Piece& piece) const {
        const Column* columns = static_cast<const Column*>(index_.long_columns.data) + piece.first_entry + lane_;
        const N* stored = product_.long_values + piece.first_entry + lane_;
        RowSums sums{};
#pragma unroll 1
        for (int first = 0; first < piece.length; first += Count * warp_lanes) {
            bool active[Count];
            N values[Count];
            Column distances[Count];
#pragma unroll
            for (int b = 0; b < Count; ++b) {
                const int k = first + b * warp_lanes;
                active[b] = k + lane_ < piece.length;
                distances[b] = active[b] ? stream(columns + k) : 0;
                values[b] = active[b] ? stream(stored + k) : N(0);
            }
            add_terms(active, values, distances, x_at(0), sums);
        }
        return sums;
    }

    __device__ __forceinline__ void store(Index row, const RowSums& sums) {
        if constexpr (WithDot) {
            dot += inner(product_.w(row), sums[0]);
            product_.y(row) = sums[0];
        } else {
            Blend<T> blend = product_.blend;
            blend.load();
#pragma unroll
            for (int c = 0; c < Columns; ++c) {
                if (has_column(c)) blend.store(sums[c], product_.y(row, first_column_ + c));
            }
        }
    }

    const SlicedProduct<T>& product_;
    const SlicedView& index_;
    Knobs knobs_;
    int lane_;
    Index first_column_;
};

template <class T, int Columns, int Batch, int MinBlocks, bool WithDot>
__global__ __launch_bounds__(block_threads, MinBlocks) void sliced_kernel(
    const __grid_constant__ SlicedProduct<T> product, ReductionScratch scratch, Knobs knobs) {
    await_earlier_kernels();
    WarpProduct<T, Columns, Batch, WithDot> warp(product, knobs);
    const Index stride = Index{gridDim.x} * block_warps;
    Index item = Index{blockIdx.x} * block_warps + threadIdx.x / warp_lanes;
#pragma unroll 1
    for (; item < product.index.piece_count; item += stride) warp.multiply_piece(item);
#pragma unroll 1
    for (item -= product.index.piece_count; item < product.index.slice_count; item += stride) warp.multiply_slice(item);
    if constexpr (WithDot) {
        if (grid_sum(warp.dot, static_cast<Wide<T>*>(scratch.partials), scratch.tickets)) {
            *product.dot = Number<T>(warp.dot);
        }
    }
}

template <class T, int Columns, int Batch, int MinBlocks, bool WithDot = false>
void launch_sliced(const Device& device, const SlicedProduct<T>& product) {
    const auto kernel = sliced_kernel<T, Columns, Batch, MinBlocks, WithDot>;
    const Index items = product.index.piece_count + product.index.slice_count;
    const Index resident = resident_blocks(device, kernel);
    const Index blocks = std::min(ceil_div(items, block_warps), resident * knob("KNOB_WAVES", 1));
    const Knobs knobs{static_cast<int>(resident * block_warps * knob("KNOB_AHEAD", 0) / 4), knob("KNOB_PF", 0), knob("KNOB_POLICY", 0)};
    launch(device, kernel, {blocks, ceil_div(product.columns, Columns)}, product, reduction_scratch(device), knobs);
}

template <class T>
struct PackRows {
    Elements<const T> x;
    int columns;
    Number<T>* packed;

    KRYLITH_FUNCTION void operator()(Index k) const {
        const Index row = k / columns_per_pass;
        const int column = static_cast<int>(k % columns_per_pass);
        if (column < columns) packed[row * columns + column] = x(row, column);
    }
};

}  // namespace

template <Scalar T>
void multiply_sliced_on_cuda(const SlicedIndex& index, SlicedProduct<T> product) {
    const Device& device = index.device();
    if (product.x.row_stride > INT32_MAX / static_cast<Index>(sizeof(T))) {
        refuse("apply: the row stride of x is ", product.x.row_stride, "; expected less than 2 GiB");
    }
    constexpr int shrink = sizeof(T) == 16 ? 2 : 1;
    if constexpr (std::is_same_v<T, double>) {
        const int v = knob("KNOB_V", 0);
        if (product.dot != nullptr) {
            if (v == 1) return launch_sliced<T, 1, 8, 3, true>(device, product);
            if (v == 2) return launch_sliced<T, 1, 4, 5, true>(device, product);
            if (v == 3) return launch_sliced<T, 1, 4, 6, true>(device, product);
        } else if (product.columns == 1) {
            if (v == 1) return launch_sliced<T, 1, 8, 3>(device, product);
            if (v == 2) return launch_sliced<T, 1, 4, 5>(device, product);
            if (v == 3) return launch_sliced<T, 1, 4, 6>(device, product);
        } else if (product.columns == 8) {
            if (v == 1) return launch_sliced<T, 8, 2, 3>(device, product);
            if (v == 2) return launch_sliced<T, 8, 4, 3>(device, product);
            if (v == 3) return launch_sliced<T, 8, 2, 4>(device, product);
        }
    }
    if (product.dot != nullptr) return launch_sliced<T, 1, 8 / shrink, 4, true>(device, product);
    if (product.columns == 1) return launch_sliced<T, 1, 8 / shrink, 4>(device, product);
    if (product.columns <= 4) return launch_sliced<T, 4, 4 / shrink, 3>(device, product);

    // The sums of a row's pieces have room for one pass.
    const Index per_launch = columns_per_pass * (index.census.split_rows > 0 ? 1 : max_grid_y);
    for (Index left = product.columns; left > 0; left -= per_launch) {
        product.columns = std::min(left, per_launch);
        launch_sliced<T, columns_per_pass, 4 / shrink, 2>(device, product);
        product.x.data += per_launch * product.x.col_stride;
        product.y.data += per_launch * product.y.col_stride;
    }
}

template <Scalar T>
void pack_rows_on_cuda(const View<const T>& x, const View<T>& packed) {
    for_each(x.device(), x.rows() * columns_per_pass,
             PackRows<T>{x, static_cast<int>(x.cols()), numbers(packed.data())});
}

#define KRYLITH_INSTANTIATE(T)                                                 \
    template void multiply_sliced_on_cuda(const SlicedIndex&, SlicedProduct<T>); \
    template void pack_rows_on_cuda(const View<const T>&, const View<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
