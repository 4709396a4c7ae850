#pragma once

#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// A pattern of full blocks, with one index for each.
struct BlockPattern {
    std::shared_ptr<const Pattern> blocks;
    int height, width;

    /// Empty unless the pattern consists of full, aligned square blocks of this size.
    static std::optional<BlockPattern> of(const std::shared_ptr<const Pattern>& pattern, int size);

    Index entries() const { return blocks->entries() * height * width; }
    BlockPattern operator*(const BlockPattern& right) const;
    BlockPattern transposed() const;
    /// With an index for each entry.
    Pattern expanded() const;
};

/// Finds a block's values among those of the matrix, which lie row by row.
struct BlockView : PatternView {
    int height, width;

    explicit BlockView(const BlockPattern& pattern)
        : PatternView(pattern.blocks->view()), height(pattern.height), width(pattern.width) {}
    /// Where row `inner` of block k of that block row begins.
    KRYLITH_FUNCTION Index position(Index block_row, Index k, Index inner) const {
        const Index first = offsets[block_row];
        return (first * height + inner * length(block_row) + k - first) * width;
    }
};

}  // namespace krylith::detail
