#include "formats/sparse/block_pattern.hpp"

#include "device/total.hpp"
#include "formats/sparse/assemble.hpp"
#include "formats/sparse/row_teams.hpp"
#include "formats/sparse/spgemm.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct CountUnevenRows {
    PatternView pattern;
    int size;

    KRYLITH_FUNCTION Index operator()(Index node) const {
        const Index length = pattern.length(node * size);
        bool is_even = length % size == 0;
        for (int u = 1; u < size; ++u)
            is_even = is_even && pattern.length(node * size + u) == length;
        return Index{!is_even};
    }
};

struct ListBlockRows {
    PatternView pattern, blocks;
    int size;

    KRYLITH_FUNCTION void operator()(Index node) const {
        blocks.offsets.set(node, pattern.offsets[node * size] / (size * size));
    }
};

/// Counts the blocks that are not full. Columns rise, so a block's two ends in each row tell.
struct ListBlocks : PatternTeams {
    IndexPointer columns;
    BlockView blocks;

    KRYLITH_FUNCTION Index operator()(Index thread) const {
        const Index node = team.row(thread);
        if (node >= A.rows) return 0;
        const int size = blocks.width;
        Index broken = 0;
        for (Index k = A.offsets[node] + team.lane(thread); k < A.offsets[node + 1];
             k += team.size) {
            const Index column = columns[blocks.position(node, k, 0)] / size;
            A.columns.set(k, column);
            for (int u = 0; u < size; ++u) {
                const Index at = blocks.position(node, k, u);
                broken += Index{columns[at] != column * size ||
                                columns[at + size - 1] != (column + 1) * size - 1};
            }
        }
        return broken;
    }
};

struct ExpandBlocks {
    Team team;
    BlockView blocks;
    PatternView entries;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index row = team.row(thread), block_row = row / blocks.height;
        const Index first = blocks.offsets[block_row],
                    start = blocks.position(block_row, first, row % blocks.height);
        const auto length = static_cast<unsigned>(blocks.length(block_row) * blocks.width);
        const auto width = static_cast<unsigned>(blocks.width);
        for (auto k = static_cast<unsigned>(team.lane(thread)); k < length; k += team.size)
            entries.columns.set(start + k, blocks.columns[first + k / width] * width + k % width);
        if (team.lane(thread) == 0) entries.offsets.set(row + 1, start + length);
    }
};

}  // namespace

std::optional<BlockPattern> BlockPattern::of(const std::shared_ptr<const Pattern>& pattern,
                                             int size) {
    if (size == 1) return BlockPattern{pattern, 1, 1};
    const Device& device = pattern->device();
    const Index nodes = pattern->rows / size;
    if (pattern->rows % size != 0 || pattern->cols % size != 0 ||
        pattern->entries() % (size * size) != 0 ||
        total(device, nodes, CountUnevenRows{pattern->view(), size}) > 0)
        return std::nullopt;
    const BlockPattern found{
        std::make_shared<const Pattern>(Pattern::allocate(device, nodes, pattern->cols / size,
                                                          pattern->entries() / size / size)),
        size, size};
    for_each(device, nodes + 1, ListBlockRows{pattern->view(), found.blocks->view(), size});
    const auto teams = PatternTeams::of(*found.blocks, RowWork::writing);
    const ListBlocks pass{teams, pattern->columns.pointer(), BlockView(found)};
    return total(device, teams.threads(), pass) == 0 ? std::optional(found) : std::nullopt;
}

Pattern BlockPattern::expanded() const {
    const Device& device = blocks->device();
    Pattern pattern =
        Pattern::allocate(device, blocks->rows * height, blocks->cols * width, entries());
    clear(device, pattern.offsets.data(), pattern.offsets.wide() ? 8 : 4);
    const Team team = Team::for_entries(device, entries(), pattern.rows, 4);
    for_each(device, pattern.rows * team.size,
             ExpandBlocks{team, BlockView(*this), pattern.view()});
    return pattern;
}

BlockPattern BlockPattern::operator*(const BlockPattern& right) const {
    const auto with_zeros = [](const std::shared_ptr<const Pattern>& pattern) {
        Csr<float> csr{pattern, Values<float>(pattern->device(), pattern->entries())};
        csr.values.clear();
        return csr;
    };
    return {Spgemm<float>::multiply(with_zeros(blocks), with_zeros(right.blocks)).pattern, height,
            right.width};
}

BlockPattern BlockPattern::transposed() const {
    return {detail::transposed(*blocks).pattern, width, height};
}

}  // namespace krylith::detail
