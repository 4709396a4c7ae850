#pragma once

#include <krylith/kernels.hpp>

#include "device/loads.hpp"
#include "formats/sliced/product.hpp"

namespace krylith::detail {

/// How x is read. All but `plain` load a batch's columns first and then its elements of x, with
/// barriers between: to save registers the compiler would wait for each in turn. `in_parts` takes
/// several launches, each for a part of x; `with_hubs` has x's first elements in shared memory.
enum class Reading { plain, staged, in_parts, with_hubs };

/// One warp's share of a product with up to `Columns` columns. It issues the loads of `Batch`
/// entries a lane before it uses any: waiting for memory is nearly all of its time.
template <class T, int Columns, int Batch, Ending End, Reading Read = Reading::plain>
class WarpProduct {
    using N = kernels::Number<T>;
    using RowSums = kernels::Sums<N, Columns>;
    static_assert(2 * Batch <= spare_words);

public:
    __device__ explicit WarpProduct(const SlicedProduct<T>& product)
        : product_(product),
          index_(product.index),
          lane_(threadIdx.x % warp_lanes),
          first_column_(Columns == 1 ? 0 : Index{blockIdx.y} * Columns) {}

    kernels::Wide<T> dot{};
    const N* hubs = nullptr;
    int hub_count = 0;

    __device__ __forceinline__ void multiply_slice(int s) {
        const Slice slice = load_slice(s);
        const Index row = Index{s} * warp_lanes + lane_;
        if (Read == Reading::in_parts && product_.part > 0 && slice.encoding != Encoding::wide)
            return;
        if (End == Ending::relax && row < index_.rows)
            product_.prefetch_relaxation(row, first_column_);
        RowSums sums{};
        if (slice.mirrored != 0) {
            add_steps<MirrorLink>(slice, row, sums);
        } else if (slice.encoding == Encoding::diagonals) {
            add_steps<void>(slice, row, sums);
        } else if (slice.encoding == Encoding::narrow) {
            add_steps<std::uint16_t>(slice, row, sums);
        } else {
            add_steps<std::int32_t>(slice, row, sums);
        }
        if (row < index_.rows && !has_lane(slice.long_rows, lane_)) store(row, sums);
    }

    __device__ __forceinline__ void multiply_piece(int p) {
        if (Read == Reading::in_parts && product_.part > 0) return;
        const Piece piece = index_.pieces[p];
        RowSums sums = warp_sum(index_.long_columns.wide ? piece_terms<std::int64_t, 1>(piece)
                                                         : piece_terms<std::int32_t, Batch>(piece));
        if (End != Ending::dot && piece.pieces_of_row > 1) {
            // Whichever piece of the row ends last adds them all up, in their own order.
            auto* partials = reinterpret_cast<RowSums*>(product_.piece_sums);
            const int first = p - piece.ordinal;
            bool last = false;
            if (lane_ == 0) {
                partials[p] = sums;
                last = arrives_last(product_.tickets + first, piece.pieces_of_row);
            }
            if (!__any_sync(~0U, last)) return;
            __syncwarp();
            sums = {};
            for (int k = lane_; k < piece.pieces_of_row; k += warp_lanes)
                sums += partials[first + k];
            sums = warp_sum(sums);
        }
        if (lane_ == 0) store(piece.row, sums);
    }

private:
    __device__ __forceinline__ Slice load_slice(int s) const {
        // Word by word: the compiler would load the small members one by one.
        const auto* source = reinterpret_cast<const std::uint64_t*>(index_.slices + s);
        const std::uint64_t words[] = {source[0], source[1], source[2]};
        Slice slice;
        static_assert(sizeof(slice) == sizeof(words));
        memcpy(&slice, words, sizeof(slice));
        return slice;
    }

    __device__ __forceinline__ bool has_column(int c) const {
        return c == 0 || first_column_ + c < product_.columns;
    }
    __device__ __forceinline__ const N* x_at(Index row) const {
        return &product_.x(row, first_column_);
    }
    __device__ __forceinline__ const N* rows_on(const N* x, int rows) const {
        return advanced(x, rows, static_cast<int>(product_.x.row_stride * sizeof(N)));
    }
    __device__ __forceinline__ const N* rows_on(const N* x, Index rows) const {
        return x + rows * product_.x.row_stride;
    }

    /// Adds each active value times the row of x that lies its distance from `x`, which is row
    /// `origin`. `Loaded` distances come from memory, each with its value.
    template <bool Loaded, int Count, class Distance>
    __device__ __forceinline__ void add_terms(const bool (&active)[Count], const N (&values)[Count],
                                              const Distance (&distances)[Count], const N* x,
                                              Index origin, RowSums& sums) const {
        N factors[Count][Columns];
        if (Loaded && Read != Reading::plain) __syncwarp();
#pragma unroll
        for (int b = 0; b < Count; ++b) {
            const N* row = rows_on(x, distances[b]);
            if constexpr (Read == Reading::with_hubs) {
                const int column = static_cast<int>(origin + distances[b]);
                row = (column < hub_count ? hubs : product_.x.data) + column;
            }
#pragma unroll
            for (int c = 0; c < Columns; ++c)
                factors[b][c] = active[b] && has_column(c) ? row[c * product_.x.col_stride] : N(0);
        }
        if (Loaded && Read != Reading::plain) __syncwarp();
#pragma unroll
        for (int b = 0; b < Count; ++b) {
#pragma unroll
            for (int c = 0; c < Columns; ++c)
                sums[c] += kernels::conj_if(product_.conjugate, values[b]) * factors[b][c];
        }
    }

    /// `Tail` is what follows the slice's steps: nothing, links, or the entries' own distances.
    template <class Tail>
    __device__ __forceinline__ void add_steps(const Slice& slice, Index row, RowSums& sums) const {
        const N* x = x_at(row);
        const auto* steps = reinterpret_cast<const int2*>(advanced(index_.steps_of(slice), 0));
        const int2* tail = advanced(steps, slice.steps);
        const N* stored = advanced(product_.values + slice.first_value, 0);
        const std::uint32_t own_lane = 1U << lane_;
        int position = 0, mirrored_left = slice.mirrored, count = slice.steps;
        if constexpr (Read == Reading::in_parts && std::is_same_v<Tail, std::int32_t>) {
            const int first = count * product_.part / product_.parts;
            for (int k = lane_; k < first; k += warp_lanes) position += __popc(steps[k].y);
            position = warp_sum(position);
            count = count * (product_.part + 1) / product_.parts - first;
            steps += first;
        }
#pragma unroll 1
        for (int left = count; left > 0; left -= Batch, mirrored_left -= Batch, steps += Batch) {
            bool active[Batch];
            N values[Batch];
            int distances[Batch];
#pragma unroll
            for (int b = 0; b < Batch; ++b) {
                const int2 step = steps[b];
                const auto lanes = static_cast<std::uint32_t>(step.y);
                active[b] = b < left && (lanes & own_lane) != 0;
                distances[b] = step.x;
                int start = position;
                if constexpr (std::is_same_v<Tail, MirrorLink>) {
                    const bool mirrored = b < mirrored_left;
                    if (mirrored) {
                        const int2 link = tail[b];
                        start = MirrorLink{link.x, link.y}.start(step.x, lane_);
                    } else {
                        position += __popc(lanes);
                    }
                    // Not streamed: each value is read twice, and the second time from the cache.
                    const N* value = advanced(stored, start + __popc(lanes & (own_lane - 1)));
                    values[b] =
                        active[b] ? kernels::conj_if(mirrored && slice.conjugate, *value) : N(0);
                } else {
                    const int at = start + __popc(lanes & (own_lane - 1));
                    position += __popc(lanes);
                    values[b] = active[b] ? stream(advanced(stored, at)) : N(0);
                    if constexpr (std::is_integral_v<Tail>) {
                        distances[b] +=
                            active[b] ? stream(advanced(reinterpret_cast<const Tail*>(tail), at))
                                      : 0;
                    }
                }
            }
            if constexpr (std::is_same_v<Tail, MirrorLink>) tail += Batch;
            add_terms<std::is_integral_v<Tail>>(active, values, distances, x, row, sums);
        }
    }

    template <class Column, int Count>
    __device__ __forceinline__ RowSums piece_terms(const Piece& piece) const {
        const Column* columns = advanced(
            static_cast<const Column*>(index_.long_columns.data) + piece.first_entry, lane_);
        const N* stored = advanced(product_.long_values + piece.first_entry, lane_);
        constexpr int span = Count * warp_lanes;
        RowSums sums{};
#pragma unroll 1
        for (int left = piece.length; left > 0; left -= span, columns += span, stored += span) {
            bool active[Count];
            N values[Count];
            Column distances[Count];
#pragma unroll
            for (int b = 0; b < Count; ++b) {
                active[b] = b * warp_lanes + lane_ < left;
                distances[b] = active[b] ? stream(columns + b * warp_lanes) : 0;
                values[b] = active[b] ? stream(stored + b * warp_lanes) : N(0);
            }
            add_terms<true>(active, values, distances, x_at(0), 0, sums);
        }
        return sums;
    }

    __device__ __forceinline__ void store(Index row, const RowSums& sums) {
        if constexpr (End == Ending::dot) {
            dot += kernels::inner(product_.w(row), sums[0]);
            product_.y(row) = sums[0];
        } else {
            kernels::Blend<T> blend = product_.blend;
            if (End == Ending::blend) blend.load();
#pragma unroll
            for (int c = 0; c < Columns; ++c) {
                if (!has_column(c)) continue;
                N& y = product_.y(row, first_column_ + c);
                if (Read == Reading::in_parts && product_.part > 0) {
                    y += blend.scaled(sums[c]);
                } else if constexpr (End == Ending::blend) {
                    blend.store(sums[c], y);
                } else {
                    product_.relaxation.store(row, first_column_ + c, sums[c], y);
                }
            }
        }
    }

    const SlicedProduct<T>& product_;
    const SlicedView& index_;
    int lane_;
    Index first_column_;
};

}  // namespace krylith::detail
