#pragma once

#include "device/primitives.hpp"
#include "device/team.hpp"
#include "formats/identical.hpp"

// The sliced format's records, and the index arithmetic that host and GPU share. A slice is 32
// rows, one a lane. It is read in steps, each of which gives one entry to some of the lanes. Only
// those lanes' values are stored, back to back, so there is no padding. docs/internals.md has a
// picture.
namespace krylith::detail {

/// How a slice stores its columns. An entry's column is its row, plus its step's distance, plus:
enum class Encoding : std::uint8_t {
    diagonals,  ///< nothing
    narrow,     ///< its own 16 bits
    wide,       ///< its own 32 bits
};

struct alignas(8) Step {
    std::int32_t distance;
    std::uint32_t lanes;
};

/// Where a step below the diagonal finds its values, if it stores none because they are those of
/// the mirrored step above. That one is spread over two slices, so there are two runs.
struct alignas(8) MirrorLink {
    std::int32_t low, high;

    /// What a lane adds its rank to. Relative to the slice's first value.
    KRYLITH_FUNCTION int start(int distance, int lane) const {
        return (distance & (warp_lanes - 1)) < warp_lanes - lane ? low : high;
    }
    KRYLITH_FUNCTION int position(Step step, int lane) const {
        return start(step.distance, lane) + rank_of(step.lanes, lane);
    }
};

struct alignas(8) Slice {
    Index first_value;
    /// In the index words: the steps, and after them the links or the entries' own distances.
    Index first_word;
    /// Rows that are left out of the slice, and stored as pieces.
    std::uint32_t long_rows;
    std::uint8_t steps;
    /// How many of the first steps have links.
    std::uint8_t mirrored;
    Encoding encoding;
    /// Linked values are conjugated: the Hermitian case.
    bool conjugate;
};

inline constexpr int max_steps = 255;
/// A row that reaches farther from the diagonal is stored as a long one, with whole columns.
inline constexpr Index max_distance = (Index{1} << 30) - 1;
/// After the last slice's words: a kernel reads whole batches of steps and links.
inline constexpr int spare_words = 16;
inline constexpr int piece_entries = 1024;

/// Part of a long row, which one warp multiplies. A row's pieces are consecutive.
struct alignas(16) Piece {
    Index row;
    Index first_entry;
    std::int32_t length;
    std::int32_t ordinal;
    std::int32_t pieces_of_row;
    /// Named, so that it is written: kernels load whole records.
    std::int32_t padding = 0;

    /// The place of its first entry within the row.
    KRYLITH_FUNCTION Index skipped() const { return Index{ordinal} * piece_entries; }
};

/// The index side of a sliced matrix, as a kernel holds it.
struct SlicedView {
    Index rows, slice_count, piece_count;
    Slice* slices;
    Step* words;
    Piece* pieces;
    IndexPointer long_columns;
    /// Where the columns are renumbered: the matrix's own number of each.
    const int* originals;

    KRYLITH_FUNCTION Index original(Index column) const {
        return originals != nullptr ? originals[column] : column;
    }

    KRYLITH_FUNCTION Step* steps_of(const Slice& slice) const { return words + slice.first_word; }
    template <class Item>
    KRYLITH_FUNCTION Item* tail_of(const Slice& slice) const {
        return reinterpret_cast<Item*>(steps_of(slice) + slice.steps);
    }

    /// Calls `visit(column, position, mirrored)` for each entry of a row that is not long, in
    /// order.
    template <class Visit>
    KRYLITH_FUNCTION void visit_row(Index row, Visit visit) const {
        const Slice slice = slices[row / warp_lanes];
        int stored = 0;
        for (int k = 0; k < slice.steps; ++k) {
            const std::uint32_t lanes = steps_of(slice)[k].lanes;
            if (has_lane(lanes, static_cast<int>(row % warp_lanes)))
                visit_entry(slice, row, k, stored, visit);
            if (k >= slice.mirrored) stored += count_lanes(lanes);
        }
    }
    /// The same by a team, whose lanes take the steps in turn: `visit(ordinal in the row, column,
    /// position, mirrored)`. So what they write lies side by side. Every lane of the warp calls it.
    template <class Visit>
    KRYLITH_FUNCTION void visit_share(const Team& team, Index thread, Visit visit) const {
        const Index row = team.row(thread);
        const Slice slice = slices[row / warp_lanes];
        const int lane = team.lane(thread);
        int seen = 0, stored = 0;
        for (int k = lane; k - lane < slice.steps; k += team.size) {
            const std::uint32_t lanes = k < slice.steps ? steps_of(slice)[k].lanes : 0;
            const bool has_entry = has_lane(lanes, static_cast<int>(row % warp_lanes));
            const std::uint32_t entries = team.where(has_entry);
            const int before =
                team.take_places(k >= slice.mirrored ? count_lanes(lanes) : 0, stored);
            const auto visit_own = [&](Index column, Index position, bool mirrored) {
                visit(seen + rank_of(entries, lane), column, position, mirrored);
            };
            if (has_entry) visit_entry(slice, row, k, before, visit_own);
            seen += count_lanes(entries);
        }
    }

private:
    template <class Visit>
    KRYLITH_FUNCTION void visit_entry(const Slice& slice, Index row, int k, int stored,
                                      Visit& visit) const {
        const int lane = static_cast<int>(row % warp_lanes);
        const Step step = steps_of(slice)[k];
        const bool mirrored = k < slice.mirrored;
        const int at = mirrored ? tail_of<MirrorLink>(slice)[k].position(step, lane)
                                : stored + rank_of(step.lanes, lane);
        Index column = row + step.distance;
        if (slice.encoding == Encoding::narrow) column += tail_of<std::uint16_t>(slice)[at];
        if (slice.encoding == Encoding::wide) column += tail_of<std::int32_t>(slice)[at];
        visit(original(column), slice.first_value + at, mirrored);
    }
};

}  // namespace krylith::detail
