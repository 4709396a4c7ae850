#pragma once

#include <krylith/arrays.hpp>

namespace krylith::detail {

/// A rank's rows, cut into its own columns and the others'. Entries keep their order.
struct SplitRows {
    /// In the rank's own columns, counted from the first of them.
    std::vector<Index> block_offsets{0};
    std::vector<std::int32_t> block_columns;
    /// The rows that reach other columns, and those entries. Their columns count along `halo`.
    std::vector<Index> border_rows, border_offsets{0}, border_columns;
    /// The other ranks' columns that occur, in ascending order.
    std::vector<Index> halo;
    /// For each entry that was given.
    std::vector<bool> in_block;
};

struct RowsInput {
    Index rows, cols;
    Indices offsets, columns;
    Index entries;
    int base;
};

/// Checks the input.
SplitRows split_rows(const RowsInput& input, Index first_col, Index own_cols);

}  // namespace krylith::detail
