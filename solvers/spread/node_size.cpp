#include "solvers/spread/node_size.hpp"

#include "formats/spread/own_totals.hpp"

namespace krylith::detail {
namespace {

constexpr int largest_block = 8;

/// Bit s is set for each size s that is ruled out.
struct BrokenSizes {
    Index bits;
    KRYLITH_FUNCTION void operator+=(const BrokenSizes& other) { bits |= other.bits; }
};

struct FindBrokenSizes {
    PatternView pattern;
    Numbering rows, columns;

    KRYLITH_FUNCTION bool repeats_last_row(Index i) const {
        const Index first = pattern.offsets[i], length = pattern.length(i);
        bool same = length == pattern.length(i - 1);
        for (Index k = first; same && k < first + length; ++k)
            same = pattern.columns[k] == pattern.columns[k - length];
        return same;
    }
    /// Columns rise, so the two ends of each block tell.
    KRYLITH_FUNCTION bool has_full_blocks(Index i, int size) const {
        bool full = pattern.length(i) % size == 0;
        for (Index k = pattern.offsets[i]; full && k < pattern.offsets[i + 1]; k += size) {
            const Index first = columns.global(pattern.columns[k]);
            full = first % size == 0 &&
                   columns.global(pattern.columns[k + size - 1]) == first + size - 1;
        }
        return full;
    }
    KRYLITH_FUNCTION BrokenSizes operator()(Index i) const {
        const bool repeats = i == 0 || repeats_last_row(i);
        BrokenSizes broken{};
        for (int size = 2; size <= largest_block; ++size) {
            if ((!repeats && rows.global(i) % size != 0) || !has_full_blocks(i, size))
                broken.bits |= Index{1} << size;
        }
        return broken;
    }
};

}  // namespace

int block_size_of(const SpreadPattern& A) {
    const Index rows = A.known_rows.space().global_rows(), entries = A.global_entries();
    if (entries == 0 || entries / rows == rows) return 1;
    const BrokenSizes broken = total(
        A.known_rows,
        FindBrokenSizes{A.pattern->view(), A.known_rows.numbering(), A.known_columns.numbering()});
    int size = largest_block;
    while (size > 1 &&
           (rows < Index{8} * size || rows % size != 0 || (broken.bits >> size & 1) != 0))
        --size;
    return size;
}

}  // namespace krylith::detail
