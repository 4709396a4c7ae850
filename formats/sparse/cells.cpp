// Each cell grows from a random row, a layer of neighbours in each round, until it meets others:
// a Voronoi diagram of the graph.

#include "formats/sparse/cells.hpp"

#include "device/atomic.hpp"
#include "device/total.hpp"
#include "device/warp.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A claim on a row is a cell, and above it the rounds that were left. So the earliest is the
/// highest, in whatever order they come.
constexpr int cell_bits = 25, cell_mask = (1 << cell_bits) - 1, most_rounds = 62;
constexpr int seed_claim = most_rounds << cell_bits, final_claim = (most_rounds + 1) << cell_bits;
constexpr int most_splits = 2;

struct CountJumps {
    PatternView pattern;
    Index stretch;

    KRYLITH_FUNCTION Index operator()(Index k) const {
        const Index row = k * stretch;
        if (pattern.length(row) == 0 || pattern.length(row + 1) == 0) return 0;
        const auto jumps = [&](Index a, Index b) {
            const Index gap = pattern.columns[a] - pattern.columns[b];
            return 512 * (gap < 0 ? -gap : gap) > pattern.cols;
        };
        const Index middle = pattern.offsets[row + 1];
        return Index{jumps(pattern.offsets[row], middle) &&
                     jumps(middle - 1, pattern.offsets[row + 2] - 1)};
    }
};

struct CountRepeats {
    /// A multiple of the usual counts of a node's unknowns.
    static constexpr int shift = 60;
    PatternView pattern;
    Index stretch;

    KRYLITH_FUNCTION Index operator()(Index sample) const {
        const Index row = sample * stretch, own = pattern.offsets[row],
                    other = pattern.offsets[row + shift];
        bool same = pattern.length(row) == pattern.length(row + shift);
        for (Index k = 0; same && k < pattern.length(row); ++k)
            same = pattern.columns[own + k] + shift == pattern.columns[other + k];
        return Index{same};
    }
};

/// Each stretch of rows has one seed. A row that no cell reaches stays with its stretch.
struct Sow {
    int stretch;
    int* claims;

    KRYLITH_FUNCTION void operator()(Index row) const {
        const int cell = static_cast<int>(row) / stretch;
        const bool is_seed =
            static_cast<int>(scramble(cell) >> 33) % stretch == row - Index{cell} * stretch;
        claims[row] = (is_seed ? seed_claim : 0) | cell;
    }
};

/// Counts the rows of the layer. Most rows are not in it, so where they are short, a thread looks
/// at a `count` of them.
struct Grow {
    static constexpr int most = 4;
    PatternView pattern;
    int* claims;
    int rounds_left, count;

    KRYLITH_FUNCTION Index operator()(Index thread) const {
        unsigned in_layer = 0;
        for (int b = 0; b < most; ++b) {
            const Index row = thread * count + b;
            if (b < count && row < pattern.rows &&
                peek_cached(claims[row]) >> cell_bits == rounds_left)
                in_layer |= 1U << b;
        }
        for (unsigned left = in_layer; left != 0; left &= left - 1) {
            const Index row = thread * count + count_lanes(~left & (left - 1));
            const int next = peek_cached(claims[row]) - (1 << cell_bits);
            for (Index k = pattern.offsets[row], end = pattern.offsets[row + 1]; k < end; ++k)
                raise_atomically(claims[pattern.columns[k]], next);
        }
        return count_lanes(in_layer);
    }
};

struct CountCellRows {
    const int* claims;
    int* sizes;
    KRYLITH_FUNCTION void operator()(Index row) const {
        add_atomically(sizes[claims[row] & cell_mask], 1);
    }
};

struct CountParts {
    const int* sizes;
    int limit;
    Index* parts;

    KRYLITH_FUNCTION void operator()(Index cell) const {
        parts[cell] = sizes[cell] > limit ? 3 * Index{sizes[cell]} / limit : 1;
    }
};

/// In a cell of several parts, each grows anew from the row that draws its highest lot.
struct Lottery {
    int* claims;
    const Index* first_parts;
    int* highest;

    KRYLITH_FUNCTION int first_part(Index row) const {
        return static_cast<int>(first_parts[claims[row] & cell_mask]);
    }
    KRYLITH_FUNCTION int parts(Index row) const {
        return static_cast<int>(first_parts[(claims[row] & cell_mask) + 1]) - first_part(row);
    }
    KRYLITH_FUNCTION bool is_split(Index row) const { return parts(row) > 1; }
    KRYLITH_FUNCTION static int lot(Index row) { return static_cast<int>(scramble(row) >> 33); }
    KRYLITH_FUNCTION int part_of(Index row) const {
        return first_part(row) + lot(row) % parts(row);
    }
};

struct DrawLots : Lottery {
    KRYLITH_FUNCTION void operator()(Index row) const {
        if (is_split(row)) raise_atomically(highest[part_of(row)], lot(row));
    }
};

struct SowAgain : Lottery {
    KRYLITH_FUNCTION void operator()(Index row) const {
        claims[row] = !is_split(row)                      ? final_claim | first_part(row)
                      : highest[part_of(row)] == lot(row) ? seed_claim | part_of(row)
                                                          : first_part(row);
    }
};

void grow_cells(const Pattern& pattern, int* claims) {
    const int count = pattern.entries() < 10 * pattern.rows ? Grow::most : 1;
    const Index threads = ceil_div(pattern.rows, count);
    for (int left = most_rounds; left > 1; --left) {
        const Grow layer{pattern.view(), claims, left, count};
        // Only every sixth round makes the host wait.
        if (left % 6 != 3) {
            for_each(pattern.device(), threads, layer);
        } else if (total(pattern.device(), threads, layer) == 0) {
            return;
        }
    }
}

/// A row goes over to the cell that most of its neighbours are in, among its own and the first few
/// others. That smooths the borders.
struct Settle {
    PatternView pattern;
    const int* claims;
    IndexPointer rows, cells;

    KRYLITH_FUNCTION void operator()(Index row) const {
        constexpr int count = 5;
        int named[count] = {claims[row] & cell_mask}, votes[count] = {};
        for (Index k = pattern.offsets[row], end = pattern.offsets[row + 1]; k < end; ++k) {
            const int cell = claims[pattern.columns[k]] & cell_mask;
            bool is_counted = false;
            for (int c = 0; c < count; ++c) {
                const bool takes = !is_counted && (named[c] == cell || (c > 0 && votes[c] == 0));
                named[c] = takes ? cell : named[c];
                votes[c] += int{takes};
                is_counted = is_counted || takes;
            }
        }
        for (int c = 1; c < count; ++c) {
            named[0] = votes[c] > votes[0] ? named[c] : named[0];
            votes[0] = larger(votes[0], votes[c]);
        }
        rows.set(row, row);
        cells.set(row, named[0]);
    }
};

}  // namespace

bool is_scrambled(const Pattern& pattern) {
    const Index samples = std::min<Index>(pattern.rows / 2, 4096);
    return samples > 0 && 2 * total(pattern.device(), samples,
                                    CountJumps{pattern.view(), pattern.rows / samples}) >
                              samples;
}

bool has_diagonals(const Pattern& pattern) {
    const Index rows = pattern.rows - CountRepeats::shift, samples = std::min<Index>(rows, 4096);
    // An odd stretch does not keep to one face of a grid whose sides are powers of two.
    return samples > 0 && 2 * total(pattern.device(), samples,
                                    CountRepeats{pattern.view(), (rows / samples - 1) | 1}) >
                              samples;
}

Cells Cells::of(const Pattern& pattern, int mean_size, std::optional<int> limit) {
    const Device& device = pattern.device();
    const Index rows = pattern.rows;
    const Array<int> claims(device, rows);
    for_each(device, rows, Sow{mean_size, claims.data()});
    grow_cells(pattern, claims.data());
    Index count = ceil_div(rows, mean_size);
    for (int split = 0; limit && split < most_splits; ++split) {
        Array<int> sizes(device, count);
        sizes.clear();
        for_each(device, rows, CountCellRows{claims.data(), sizes.data()});
        Array<Index> parts(device, count + 1);
        for_each(device, count, CountParts{sizes.data(), *limit, parts.data()});
        const Index before = std::exchange(count, counts_to_offsets(parts));
        if (count == before) break;
        Array<int> highest(device, count);
        highest.clear();
        const Lottery lottery{claims.data(), parts.data(), highest.data()};
        for_each(device, rows, DrawLots{lottery});
        for_each(device, rows, SowAgain{lottery});
        grow_cells(pattern, claims.data());
    }
    Cells found{count, IndexArray(device, rows), IndexArray(device, rows)};
    for_each(device, rows,
             Settle{pattern.view(), claims.data(), found.rows.pointer(), found.cells.pointer()});
    sort_by_key(found.cells, found.rows, found.count);
    return found;
}

}  // namespace krylith::detail
