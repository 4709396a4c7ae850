#include <algorithm>

#include "formats/sliced/storage.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// What a warp spends on a long row beyond its entries, in the time of one step.
constexpr int long_row_overhead = 8;
constexpr int least_step_limit = 32;

/// The rows of one slice in compressed form, less its long ones.
class SliceRows {
public:
    KRYLITH_FUNCTION SliceRows(const PatternView& pattern, Index slice, std::uint32_t long_rows)
        : columns_(pattern.columns), first_row_(slice * warp_lanes) {
        each_lane([&](int lane) {
            const Index row = first_row_ + lane;
            if (row >= pattern.rows || has_lane(long_rows, lane)) return;
            first_[lane] = pattern.offsets[row];
            length_[lane] = static_cast<int>(pattern.length(row));
        });
    }

    KRYLITH_FUNCTION int width() {
        return lanes_max([&](int lane) { return length_[lane]; });
    }
    KRYLITH_FUNCTION int distance(int lane, int k) {
        return static_cast<int>(columns_[first_[lane] + k] - first_row_ - lane);
    }

    /// The step that takes entry k of every row, at the least distance among them.
    KRYLITH_FUNCTION Step jagged_step(int k) {
        return {
            lanes_min([&](int lane) { return k < length_[lane] ? distance(lane, k) : INT32_MAX; }),
            lanes_where([&](int lane) { return k < length_[lane]; })};
    }
    KRYLITH_FUNCTION int spread(int k, Step step) {
        return lanes_max(
            [&](int lane) { return k < length_[lane] ? distance(lane, k) - step.distance : 0; });
    }

    /// The next diagonal that any row has an entry on; one without lanes after the last.
    KRYLITH_FUNCTION Step next_diagonal() {
        PerLane<int> next;
        each_lane([&](int lane) {
            next[lane] = taken_[lane] < length_[lane] ? distance(lane, taken_[lane]) : INT32_MAX;
        });
        const int nearest = lanes_min([&](int lane) { return next[lane]; });
        if (nearest == INT32_MAX) return {0, 0};
        each_lane([&](int lane) { taken_[lane] += next[lane] == nearest ? 1 : 0; });
        return {nearest, lanes_where([&](int lane) { return next[lane] == nearest; })};
    }

private:
    IndexPointer columns_;
    Index first_row_;
    PerLane<Index> first_;
    PerLane<int> length_, taken_;
};

/// For each slice, what it needs of each array; after the scan, where that starts.
struct Shares {
    Index *values, *words, *pieces, *long_entries;
};

struct PlanSlice {
    PatternView pattern;
    int step_limit;
    Slice* slices;
    Shares shares;

    KRYLITH_FUNCTION int capped_length(Index row) const {
        const Index length = row < pattern.rows ? pattern.length(row) : 0;
        return length > step_limit ? step_limit + 1 : static_cast<int>(length);
    }
    KRYLITH_FUNCTION bool reaches_too_far(Index row) const {
        if (capped_length(row) == 0) return false;
        return row - pattern.columns[pattern.offsets[row]] > max_distance ||
               pattern.columns[pattern.offsets[row + 1] - 1] - row > max_distance;
    }

    /// A slice takes as many steps as its longest row, so it gives up rows while that saves time.
    KRYLITH_FUNCTION int cheapest_width(Index first_row) const {
        const int longest = lanes_max([&](int lane) { return capped_length(first_row + lane); });
        const int shortest = lanes_min([&](int lane) { return capped_length(first_row + lane); });
        if (longest <= step_limit && longest - shortest <= long_row_overhead && shortest > 0)
            return longest;
        const int limit = step_limit;
        constexpr int widths = max_steps + 1;
        const int best = lanes_min([&](int lane) {
            const int own = capped_length(first_row + lane), width = own > limit ? 0 : own;
            int cost = width;
            for (int other = 0; other < warp_lanes; ++other) {
                const int length = capped_length(first_row + other);
                if (length > width) cost += long_row_overhead + length / warp_lanes;
            }
            return cost * widths + width;
        });
        return best % widths;
    }

    KRYLITH_FUNCTION void operator()(Index s) const {
        const Index first_row = s * warp_lanes;
        const int cut = cheapest_width(first_row);
        Slice slice{};
        slice.long_rows = lanes_where([&](int lane) {
            return capped_length(first_row + lane) > cut || reaches_too_far(first_row + lane);
        });

        SliceRows rows(pattern, s, slice.long_rows);
        const int width = rows.width();
        int entries = 0;
        bool fits_narrow = true;
        for (int k = 0; k < width; ++k) {
            const Step step = rows.jagged_step(k);
            entries += count_lanes(step.lanes);
            fits_narrow = fits_narrow && rows.spread(k, step) <= UINT16_MAX;
        }
        // Diagonals win while their extra steps take less room than 16 bits an entry, and little
        // time.
        const int spare_steps = entries / 4 < width / 2 + 2 ? entries / 4 : width / 2 + 2;
        const int limit = width + spare_steps < max_steps ? width + spare_steps : max_steps;
        int diagonals = 0;
        while (diagonals <= limit && rows.next_diagonal().lanes != 0) ++diagonals;

        slice.encoding = diagonals <= limit ? Encoding::diagonals
                         : fits_narrow      ? Encoding::narrow
                                            : Encoding::wide;
        slice.steps = static_cast<std::uint8_t>(diagonals <= limit ? diagonals : width);
        if (is_leader()) publish(s, slice, entries);
    }

    KRYLITH_FUNCTION void publish(Index s, const Slice& slice, int entries) const {
        Index pieces = 0, long_entries = 0;
        for (int lane = 0; lane < warp_lanes && slice.long_rows != 0; ++lane) {
            if (!has_lane(slice.long_rows, lane)) continue;
            const Index length = pattern.length(s * warp_lanes + lane);
            long_entries += length;
            pieces += (length + piece_entries - 1) / piece_entries;
        }
        const int tail_bytes = entries * 2 * static_cast<int>(slice.encoding);
        slices[s] = slice;
        shares.values[s] = entries;
        shares.words[s] = slice.steps + (tail_bytes + 7) / 8;
        shares.pieces[s] = pieces;
        shares.long_entries[s] = long_entries;
    }
};

struct WriteSlice {
    PatternView pattern;
    SlicedView index;
    Shares shares;

    KRYLITH_FUNCTION void operator()(Index s) const {
        const Slice planned = index.slices[s];
        const Slice slice{shares.values[s],
                          shares.words[s],
                          planned.long_rows,
                          planned.steps,
                          0,
                          planned.encoding,
                          false};
        SliceRows rows(pattern, s, slice.long_rows);
        int stored = 0;
        for (int k = 0; k < slice.steps; ++k) {
            const bool diagonal = slice.encoding == Encoding::diagonals;
            const Step step = diagonal ? rows.next_diagonal() : rows.jagged_step(k);
            if (is_leader()) index.steps_of(slice)[k] = step;
            if (diagonal) continue;
            each_lane([&](int lane) {
                if (!has_lane(step.lanes, lane)) return;
                const int at = stored + rank_of(step.lanes, lane);
                const int rest = rows.distance(lane, k) - step.distance;
                if (slice.encoding == Encoding::narrow) {
                    index.tail_of<std::uint16_t>(slice)[at] = static_cast<std::uint16_t>(rest);
                } else {
                    index.tail_of<std::int32_t>(slice)[at] = rest;
                }
            });
            stored += count_lanes(step.lanes);
        }
        if (!is_leader()) return;
        index.slices[s].first_value = slice.first_value;
        index.slices[s].first_word = slice.first_word;
        if (slice.long_rows != 0) list_pieces(s, slice.long_rows);
    }

    KRYLITH_FUNCTION void list_pieces(Index s, std::uint32_t long_rows) const {
        Index piece = shares.pieces[s], entry = shares.long_entries[s];
        for (int lane = 0; lane < warp_lanes; ++lane) {
            if (!has_lane(long_rows, lane)) continue;
            const Index row = s * warp_lanes + lane;
            Index left = pattern.length(row);
            const auto count = static_cast<int>((left + piece_entries - 1) / piece_entries);
            for (int ordinal = 0; ordinal < count; ++ordinal) {
                const int length = left < piece_entries ? static_cast<int>(left) : piece_entries;
                index.pieces[piece++] = {row, entry, length, ordinal, count};
                entry += length;
                left -= length;
            }
        }
    }
};

struct WriteLongColumns {
    PatternView pattern;
    SlicedView index;

    KRYLITH_FUNCTION void operator()(Index p) const {
        const Piece piece = index.pieces[p];
        const Index source = pattern.offsets[piece.row] + piece.skipped();
        spread_over_lanes(piece.length, [&](int k) {
            index.long_columns.set(piece.first_entry + k, pattern.columns[source + k]);
        });
    }
};

struct RankPiece {
    const Piece* pieces;
    IndexPointer ranks, order;

    KRYLITH_FUNCTION void operator()(Index p) const {
        ranks.set(p, pieces[p].pieces_of_row > 1
                         ? 0
                         : (piece_entries - pieces[p].length) / warp_lanes + 1);
        order.set(p, p);
    }
};

struct PickPiece {
    const Piece* from;
    IndexPointer order;
    Piece* to;
    KRYLITH_FUNCTION void operator()(Index p) const { to[p] = from[order[p]]; }
};

/// Longest rows first, so that the warps of a block finish together.
Array<Piece> sorted_by_length(const Array<Piece>& pieces) {
    const Device& device = pieces.device();
    IndexArray ranks(device, pieces.size(), needs_wide_indices(pieces.size())),
        order(device, pieces.size(), ranks.wide());
    for_each(device, pieces.size(), RankPiece{pieces.data(), ranks.pointer(), order.pointer()});
    sort_by_key(ranks, order, piece_entries / warp_lanes + 2);
    Array<Piece> sorted(device, pieces.size());
    for_each(device, pieces.size(), PickPiece{pieces.data(), order.pointer(), sorted.data()});
    return sorted;
}

/// A row's columns need not be sorted, if no two can be `max_distance` apart.
SlicedIndex encode_rows(const Device& device, const PatternView& pattern, Index entries,
                        int most_steps) {
    const Index count = ceil_div(pattern.rows, warp_lanes);
    Array<Slice> slices(device, count);
    Array<Index> values(device, count + 1), words(device, count + 1);
    Array<Index> pieces(device, count + 1), long_entries(device, count + 1);
    const Shares shares{values.data(), words.data(), pieces.data(), long_entries.data()};

    // Few slices cannot fill a GPU, and then a warp for each longer row finishes sooner.
    const auto step_limit =
        static_cast<int>(std::clamp<Index>(count / 8, least_step_limit, most_steps));
    for_each_warp(device, count, PlanSlice{pattern, step_limit, slices.data(), shares});

    SlicedIndex index{
        pattern.rows,
        pattern.cols,
        entries,
        counts_to_offsets(values),
        std::move(slices),
        Array<Step>(device, counts_to_offsets(words)),
        Array<Piece>(device, counts_to_offsets(pieces)),
        IndexArray(device, counts_to_offsets(long_entries), needs_wide_indices(pattern.cols)),
        Array<int>(device)};
    index.words.clear();
    for_each_warp(device, count, WriteSlice{pattern, index.view(), shares});
    for_each_warp(device, index.pieces.size(), WriteLongColumns{pattern, index.view()});
    if (device.is_cuda()) index.pieces = sorted_by_length(index.pieces);
    index.count_encodings();
    return index;
}

}  // namespace

SlicedIndex SlicedIndex::encode(const Pattern& pattern) {
    SlicedIndex index = encode_rows(pattern.device(), pattern.view(), pattern.entries(), max_steps);
    if (!index.is_scattered()) return index;
    if (auto renumbering = renumber_by_popularity(pattern)) {
        PatternView renumbered = pattern.view();
        renumbered.columns = renumbering->columns.pointer();
        // Such rows differ widely in length, and a long slice would keep one warp busy to the end.
        index = encode_rows(pattern.device(), renumbered, pattern.entries(), least_step_limit);
        index.originals = std::move(renumbering->originals);
    }
    return index;
}

}  // namespace krylith::detail
