#include <algorithm>
#include <bit>

#include "device/host/clones.hpp"
#include "formats/host_row_sum.hpp"
#include "formats/sliced/product.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr Index slices_per_task = 64;
constexpr Index pieces_per_task = 64;
/// How far ahead entries are fetched; a CPU's own prefetcher stops at each page.
constexpr Index prefetched_entries = Index{16} * warp_lanes;

template <class Item>
void prefetch_step(const Item* items) {
    const auto ahead = reinterpret_cast<const char*>(items + prefetched_entries);
    for (std::size_t line = 0; line < warp_lanes * sizeof(Item); line += 64)
        __builtin_prefetch(ahead + line);
}

Index lowest_lane(std::uint64_t lanes) { return __builtin_ctzll(lanes); }

/// One column of a product. `Contiguous` x lets the compiler use vector instructions.
template <class T, bool Contiguous>
class HostProduct {
    using N = Number<T>;

public:
    HostProduct(const SlicedProduct<T>& product, Index column)
        : product_(product),
          index_(product.index),
          column_(column),
          x_(product.x.data + column * product.x.col_stride),
          stride_(product.x.row_stride) {}

    void multiply_slice(Index s) const {
        const Slice slice = index_.slices[s];
        const Index first_row = s * warp_lanes;
        N sums[warp_lanes]{};
        if (slice.encoding == Encoding::diagonals) {
            add_diagonals(slice, first_row, sums);
        } else if (slice.encoding == Encoding::narrow) {
            add_jagged<std::uint16_t>(slice, first_row, sums);
        } else {
            add_jagged<std::int32_t>(slice, first_row, sums);
        }
        const int count = static_cast<int>(std::min<Index>(warp_lanes, index_.rows - first_row));
        with_store([&](auto store) {
            for (int lane = 0; lane < count; ++lane) {
                if (!has_lane(slice.long_rows, lane)) store(first_row + lane, sums[lane]);
            }
        });
    }

    /// The first piece of a row does all of it.
    void multiply_piece(Index p) const {
        const Piece piece = index_.pieces[p];
        if (piece.ordinal != 0) return;
        const Piece last = index_.pieces[p + piece.pieces_of_row - 1];
        const Index end = last.first_entry + last.length;
        const void* columns = index_.long_columns.data;
        const N sum =
            index_.long_columns.wide
                ? long_row(static_cast<const std::int64_t*>(columns), piece.first_entry, end)
                : long_row(static_cast<const std::int32_t*>(columns), piece.first_entry, end);
        with_store([&](auto store) { store(piece.row, sum); });
    }

private:
    /// The choice is made outside the loop, and the copies cannot alias y.
    template <class Use>
    void with_store(Use use) const {
        const Elements<T> y = product_.y;
        if (product_.relaxation.wanted()) {
            use([y, j = column_, relaxation = product_.relaxation](Index row, N sum) {
                relaxation.store(row, j, sum, y(row, j));
            });
        } else {
            use([y, j = column_, blend = product_.blend](Index row, N sum) {
                blend.store(sum, y(row, j));
            });
        }
    }

    N x(Index i) const { return x_[Contiguous ? i : i * stride_]; }

    template <class Column>
    N long_row(const Column* columns, Index k, Index end) const {
        return sum_of_row<N>(k, end, [&](Index e) {
            return conj_if(product_.conjugate, product_.long_values[e]) * x(columns[e]);
        });
    }

    /// Adds consecutive values to the given lanes, and returns the value after them.
    const N* add_run(const N* values, bool conjugate, std::uint32_t lanes, Index first_column,
                     N* __restrict sums) const {
        if (lanes == ~0U) {
            for (int lane = 0; lane < warp_lanes; ++lane) {
                sums[lane] += conj_if(conjugate, values[lane]) * x(first_column + lane);
            }
            return values + warp_lanes;
        }
        if ((lanes & (lanes + (lanes & -lanes))) == 0) {  // One run without holes.
            const Index first = std::countr_zero(lanes), end = warp_lanes - std::countl_zero(lanes);
            for (Index lane = first; lane < end; ++lane) {
                sums[lane] += conj_if(conjugate, *values++) * x(first_column + lane);
            }
            return values;
        }
        for (; lanes != 0; lanes &= lanes - 1) {
            const Index lane = lowest_lane(lanes);
            sums[lane] += conj_if(conjugate, *values++) * x(first_column + lane);
        }
        return values;
    }

    void add_diagonals(const Slice& slice, Index first_row, N* __restrict sums) const {
        const Step* steps = index_.steps_of(slice);
        const N* values = product_.values + slice.first_value;
        const bool conjugate_mirror = product_.conjugate != slice.conjugate;
        for (int k = 0; k < slice.mirrored; ++k) {
            // Mirrored values lie in short runs all over the cache, which no prefetcher foresees.
            const MirrorLink link = index_.tail_of<MirrorLink>(slice)[k];
            for (int lane = 0; lane < warp_lanes; lane += 64 / sizeof(N)) {
                __builtin_prefetch(values + link.start(steps[k].distance, lane) + lane);
            }
        }
        for (int k = 0; k < slice.mirrored; ++k) {
            const Step step = steps[k];
            const MirrorLink link = index_.tail_of<MirrorLink>(slice)[k];
            const std::uint32_t low = step.lanes & (~0U >> (step.distance & (warp_lanes - 1)));
            const Index first_column = first_row + step.distance;
            const N* low_end =
                add_run(values + link.low, conjugate_mirror, low, first_column, sums);
            add_run(low_end + (link.high - link.low), conjugate_mirror, step.lanes ^ low,
                    first_column, sums);
        }
        for (int k = slice.mirrored; k < slice.steps; ++k) {
            prefetch_step(values);
            values = add_run(values, product_.conjugate, steps[k].lanes,
                             first_row + steps[k].distance, sums);
        }
    }

    template <class Rest>
    void add_jagged(const Slice& slice, Index first_row, N* __restrict sums) const {
        const N* values = product_.values + slice.first_value;
        const Rest* rests = index_.tail_of<Rest>(slice);
        for (int k = 0; k < slice.steps; ++k) {
            const Step step = index_.steps_of(slice)[k];
            const Index first_column = first_row + step.distance;
            prefetch_step(values);
            prefetch_step(rests);
            const auto add = [&](Index lane) {
                sums[lane] +=
                    conj_if(product_.conjugate, *values++) * x(first_column + lane + *rests++);
            };
            if (step.lanes == ~0U) {
                for (int lane = 0; lane < warp_lanes; ++lane) add(lane);
            } else {
                for (std::uint32_t lanes = step.lanes; lanes != 0; lanes &= lanes - 1)
                    add(lowest_lane(lanes));
            }
        }
    }

    const SlicedProduct<T>& product_;
    SlicedView index_;
    Index column_;
    const N* x_;
    Index stride_;
};

/// All the columns of a task follow each other, while its part of the matrix is in the cache.
template <class T, bool Contiguous>
KRYLITH_CPU_CLONES void run_task(const SlicedProduct<T>& product, Index t, Index slice_tasks) {
    const SlicedView& index = product.index;
    for (Index column = 0; column < product.columns; ++column) {
        const HostProduct<T, Contiguous> one(product, column);
        if (t < slice_tasks) {
            const Index end = std::min(index.slice_count, (t + 1) * slices_per_task);
            for (Index s = t * slices_per_task; s < end; ++s) one.multiply_slice(s);
        } else {
            const Index first = (t - slice_tasks) * pieces_per_task;
            const Index end = std::min(index.piece_count, first + pieces_per_task);
            for (Index p = first; p < end; ++p) one.multiply_piece(p);
        }
    }
}

template <class T, bool Contiguous>
void run_tasks(const SlicedProduct<T>& product) {
    const SlicedView& index = product.index;
    const Index slice_tasks = ceil_div(index.slice_count, slices_per_task);
    const auto task = [&](Index t) { run_task<T, Contiguous>(product, t, slice_tasks); };
    run_on_host(slice_tasks + ceil_div(index.piece_count, pieces_per_task), task);
}

}  // namespace

template <Scalar T>
void multiply_sliced_on_host(SlicedProduct<T> product) {
    product.blend.load();
    if (product.x.row_stride == 1) return run_tasks<T, true>(product);
    run_tasks<T, false>(product);
}

#define KRYLITH_INSTANTIATE(T) template void multiply_sliced_on_host(SlicedProduct<T>);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
