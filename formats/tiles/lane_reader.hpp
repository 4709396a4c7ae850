#pragma once

#include "device/block.hpp"
#include "formats/tiles/product.hpp"
#include "formats/tiles/value_table.hpp"

namespace krylith::detail {

/// Streams one lane's entries. While a thread multiplies one batch, the next is on its way.
/// `Stored` is a value, or its number in a table, which lies first in shared memory.
template <class T, class Stored, int Size, int Batch>
class LaneReader {
    using N = kernels::Number<T>;
    static constexpr int elements = Size * Size;

public:
    static constexpr bool has_table = !std::same_as<Stored, N>;
    static constexpr int table_room = has_table ? ValueTable<T>::room : 0;

    /// Past the lane's end, both are zero.
    struct Entries {
        int codes[Batch];
        N blocks[Batch][elements];
    };

    KRYLITH_FUNCTION static void fetch_table(const TileProduct<T>& product, int thread, N* table) {
        if (thread < table_room) start_copy(table + thread, product.values + thread);
    }
    /// Of that lane of that tile.
    KRYLITH_FUNCTION static int first_step(const TileProduct<T>& product, int tile, unsigned lane) {
        constexpr int slices = tile_lanes(Size) / warp_lanes;
        return static_cast<int>(*advanced(product.index.slice_starts,
                                          tile * slices + static_cast<int>(lane / warp_lanes)));
    }
    KRYLITH_FUNCTION void open(const TileProduct<T>& product, int step, unsigned lane, int length) {
        codes_ = advanced(&product.index.codes[lane % warp_lanes].bits, step,
                          warp_lanes * sizeof(TileCode));
        if constexpr (has_table) {
            values_ = product.value_numbers;
        } else {
            values_ = product.values;
        }
        values_ =
            advanced(values_ + lane % warp_lanes, step, elements * warp_lanes * sizeof(Stored));
        left_ = length;
    }
    KRYLITH_FUNCTION void load_first() { load(even_, 0); }
    KRYLITH_FUNCTION void load_second() { load(odd_, Batch); }
    /// After those two, calls `add(entries, left)` for each batch. Its first `left` are the lane's.
    template <class Add>
    KRYLITH_FUNCTION void read(const N* table, Add add) {
        KRYLITH_KEEP_LOOP
        while (true) {
            add(decoded(even_, table, left_), left_);
            if (left_ <= Batch) return;
            load(even_, 2 * Batch);
            add(decoded(odd_, table, left_ - Batch), left_ - Batch);
            if (left_ <= 2 * Batch) return;
            load(odd_, 3 * Batch);
            left_ -= 2 * Batch;
            codes_ += 2 * Batch * warp_lanes;
            values_ += 2 * Batch * elements * warp_lanes;
        }
    }

private:
    struct Loaded {
        int codes[Batch];
        std::conditional_t<has_table, int, N> blocks[Batch][elements];
    };

    KRYLITH_FUNCTION void load(Loaded& loaded, int first) const {
        for (int b = 0; b < Batch; ++b) {
            const int step = first + b;
            loaded.codes[b] = step < left_ ? stream(codes_ + step * warp_lanes) : 0;
            for (int e = 0; e < elements; ++e)
                loaded.blocks[b][e] =
                    step < left_ ? stream(values_ + (step * elements + e) * warp_lanes) : Stored(0);
        }
    }
    KRYLITH_FUNCTION static Entries decoded(const Loaded& loaded, [[maybe_unused]] const N* table,
                                            [[maybe_unused]] int left) {
        Entries entries;
        for (int b = 0; b < Batch; ++b) {
            entries.codes[b] = loaded.codes[b];
            for (int e = 0; e < elements; ++e) {
                if constexpr (has_table) {
                    entries.blocks[b][e] = b < left ? table[loaded.blocks[b][e]] : N(0);
                } else {
                    entries.blocks[b][e] = loaded.blocks[b][e];
                }
            }
        }
        return entries;
    }

    const std::uint16_t* codes_ = nullptr;
    const Stored* values_ = nullptr;
    int left_ = 0;
    Loaded even_{}, odd_{};
};

/// Of element k of the x that belongs to these nodes.
template <int Size>
KRYLITH_FUNCTION int row_among(const int* nodes, int k) {
    const auto element = static_cast<unsigned>(k);
    return stream(advanced(nodes, static_cast<int>(element / Size))) * Size +
           static_cast<int>(element % Size);
}

}  // namespace krylith::detail
