#include "formats/sparse/pattern.hpp"

#include <algorithm>

#include <krylith/kernels/sums.hpp>

#include "device/atomic.hpp"
#include "device/total.hpp"

namespace krylith::detail {
namespace {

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

template <class T>
struct PlaceEntry {
    CsrView<T> from, to;
    KRYLITH_FUNCTION FirstFound operator()(Index k) const {
        const Index row = from.row_of(k), place = to.find(row, from.columns[k]);
        if (place >= 0) to.values[place] = from.values[k];
        return FirstFound::at(row, place < 0 && !(from.values[k] == kernels::Number<T>(0)));
    }
};

struct CountUp {
    IndexPointer numbers;
    KRYLITH_FUNCTION void operator()(Index k) const { numbers.set(k, k); }
};

}  // namespace

IndexArray counting(const Device& device, Index count, bool wide) {
    IndexArray array(device, count, wide);
    for_each(device, count, CountUp{array.pointer()});
    return array;
}

Pattern Pattern::allocate(const Device& device, Index rows, Index cols, Index entries) {
    // cuSPARSE wants one width for both arrays.
    const bool wide = needs_wide_indices(std::max({rows, cols, entries}));
    return {rows, cols, IndexArray(device, rows + 1, wide), IndexArray(device, entries, wide)};
}

Pattern Pattern::from_lengths(Index cols, kernels::Array<Index> lengths) {
    const Index entries = counts_to_offsets(lengths);
    Pattern pattern = allocate(lengths.device(), lengths.size() - 1, cols, entries);
    kernels::for_each(lengths.device(), lengths.size(),
                      CopyIndices{{lengths.data(), true}, pattern.offsets.pointer()});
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

template <Scalar T>
Values<T> Embedding<T>::values_on(const Pattern& pattern, const Csr<T>& source) {
    Values<T> values(pattern.device(), pattern.entries());
    values.clear();
    const FirstFound row =
        total(pattern.device(), source.pattern->entries(),
              PlaceEntry<T>{CsrView<T>(source), {pattern.view(), values.data()}});
    if (row.found())
        refuse("set_values: row ", row.position(),
               " of the source has other columns than the matrix; expected the same pattern, or a "
               "part of it");
    return values;
}

KRYLITH_INSTANTIATE_CLASS(Embedding);

}  // namespace krylith::detail
