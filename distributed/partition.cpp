#include "distributed/partition.hpp"

#include <algorithm>

#include <krylith/mpi.hpp>

namespace krylith::detail {
namespace {

Index item(const Indices& indices, Index k) {
    return indices.wide() ? static_cast<const std::int64_t*>(indices.data())[k]
                          : static_cast<const std::int32_t*>(indices.data())[k];
}

void require_ascending(const Indices& offsets) {
    for (Index k = 1; k < offsets.size(); ++k) {
        if (item(offsets, k) >= item(offsets, k - 1)) continue;
        refuse("row_offsets[", k, "] is ", item(offsets, k), "; expected at least ",
               item(offsets, k - 1), ", the offset before it");
    }
}

void check_sizes(const RowsInput& input, Index own_cols) {
    if (input.base != 0 && input.base != 1) refuse("base is ", input.base, "; expected 0 or 1");
    if (own_cols > INT32_MAX)
        refuse("a rank has ", own_cols, " columns of its own; the limit is ", INT32_MAX);
    if (input.columns.size() != input.entries) {
        refuse("col_indices has ", input.columns.size(), " items; expected ", input.entries,
               ", as values has");
    }
    if (input.rows == 0 && input.entries == 0 && input.offsets.size() == 0) return;
    if (input.offsets.size() != input.rows + 1)
        refuse("row_offsets has ", input.offsets.size(), " items; expected ", input.rows + 1);
    if (input.offsets.data() == nullptr || (input.entries > 0 && input.columns.data() == nullptr))
        refuse("row_offsets or col_indices is a null pointer");
    require_ascending(input.offsets);
    const Index first = item(input.offsets, 0), last = item(input.offsets, input.rows);
    if (first != input.base || last != input.entries + input.base) {
        refuse("row_offsets runs from ", first, " to ", last, "; expected ", input.base, " to ",
               input.entries + input.base);
    }
}

}  // namespace

SplitRows split_rows(const RowsInput& input, Index first_col, Index own_cols) {
    check_sizes(input, own_cols);
    SplitRows split;
    split.block_offsets.reserve(input.rows + 1);
    split.block_columns.reserve(input.entries);
    split.in_block.assign(input.entries, true);
    for (Index row = 0, k = 0; row < input.rows; ++row) {
        for (const Index end = item(input.offsets, row + 1) - input.base; k < end; ++k) {
            const Index given = item(input.columns, k);
            if (given < input.base || given - input.base >= input.cols) {
                refuse("col_indices[", k, "] is ", given, ", which is out of range; expected ",
                       input.base, " to ", input.cols - 1 + input.base);
            }
            if (const Index own = given - input.base - first_col; own >= 0 && own < own_cols) {
                split.block_columns.push_back(static_cast<std::int32_t>(own));
            } else {
                split.border_columns.push_back(given - input.base);
                split.in_block[k] = false;
            }
        }
        split.block_offsets.push_back(std::ssize(split.block_columns));
        if (std::ssize(split.border_columns) > split.border_offsets.back()) {
            split.border_rows.push_back(row);
            split.border_offsets.push_back(std::ssize(split.border_columns));
        }
    }
    std::vector<Index>& halo = split.halo = split.border_columns;
    std::sort(halo.begin(), halo.end());
    halo.erase(std::unique(halo.begin(), halo.end()), halo.end());
    for (Index& column : split.border_columns)
        column = std::lower_bound(halo.begin(), halo.end(), column) - halo.begin();
    return split;
}

}  // namespace krylith::detail

std::vector<krylith::Index> krylith::mpi::balanced_partition(Indices row_offsets, int parts) {
    using detail::item;
    if (parts < 1) detail::refuse("balanced_partition: parts is ", parts, "; expected 1 or more");
    if (row_offsets.size() < 1 || row_offsets.data() == nullptr)
        detail::refuse("balanced_partition: row_offsets is empty; expected rows + 1 items");
    detail::require_ascending(row_offsets);
    const Index rows = row_offsets.size() - 1;
    const auto entries_before = [&](Index row) {
        return static_cast<double>(item(row_offsets, row) - item(row_offsets, 0));
    };
    std::vector<Index> starts{0};
    for (int part = 1; part < parts; ++part) {
        // A row goes to the part that holds its middle.
        const double goal = entries_before(rows) * part / parts;
        Index row = starts.back();
        while (row < rows && entries_before(row) + entries_before(row + 1) < 2 * goal) ++row;
        starts.push_back(row);
    }
    starts.push_back(rows);
    return starts;
}
