#include "formats/pattern.hpp"

#include <algorithm>

#include <krylith/kernels/sums.hpp>

#include "device/atomic.hpp"
#include "device/total.hpp"

namespace krylith::detail {
namespace {

struct CopyOffsets {
    const Index* from;
    IndexPointer to;
    KRYLITH_FUNCTION void operator()(Index k) const { to.set(k, from[k]); }
};

struct CountColumn {
    IndexPointer columns;
    int* counts;
    KRYLITH_FUNCTION void operator()(Index k) const { add_atomically(counts[columns[k]], 1); }
};

struct RowLength {
    PatternView pattern;
    KRYLITH_FUNCTION kernels::Largest<Index> operator()(Index row) const {
        return {pattern.length(row)};
    }
};

struct DifferentRow {
    PatternView a, b;
    KRYLITH_FUNCTION FirstFound operator()(Index row) const {
        const Index length = a.length(row), first_a = a.offsets[row], first_b = b.offsets[row];
        bool differs = length != b.length(row);
        for (Index k = 0; !differs && k < length; ++k) {
            differs = a.columns[first_a + k] != b.columns[first_b + k];
        }
        return FirstFound::at(row, differs);
    }
};

}  // namespace

Pattern Pattern::allocate(const Device& device, Index rows, Index cols, Index entries) {
    // cuSPARSE wants one width for both arrays.
    const bool wide = needs_wide_indices(std::max({rows, cols, entries}));
    return {rows, cols, IndexArray(device, rows + 1, wide), IndexArray(device, entries, wide)};
}

Pattern Pattern::from_lengths(Index cols, kernels::Array<Index> lengths) {
    const Index entries = counts_to_offsets(lengths);
    Pattern pattern = allocate(lengths.device(), lengths.size() - 1, cols, entries);
    kernels::for_each(lengths.device(), lengths.size(),
                      CopyOffsets{lengths.data(), pattern.offsets.pointer()});
    return pattern;
}

Index Pattern::longest_row() const {
    if (!known_longest) known_longest = total(device(), rows, RowLength{view()}).value;
    return *known_longest;
}

kernels::Array<int> column_lengths(const Pattern& pattern) {
    kernels::Array<int> lengths(pattern.device(), pattern.cols);
    lengths.clear();
    kernels::for_each(pattern.device(), pattern.entries(),
                      CountColumn{pattern.columns.pointer(), lengths.data()});
    return lengths;
}

std::optional<Index> first_different_row(const Pattern& a, const Pattern& b) {
    if (&a == &b) return std::nullopt;
    const FirstFound row = total(a.device(), a.rows, DifferentRow{a.view(), b.view()});
    return row.found() ? std::optional(row.position()) : std::nullopt;
}

void require_same_pattern(const Pattern& expected, const Pattern& given) {
    if (const auto row = first_different_row(expected, given)) {
        refuse("set_values: row ", *row, " of the source has other columns than the ",
               "matrix; expected the same pattern");
    }
}

}  // namespace krylith::detail
