#include "device/team.hpp"
#include "formats/sparse/assemble.hpp"
#include "formats/sparse/block_pattern.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// From the `InputOrder` of the blocks to that of their entries. A team takes a row of entries.
struct OrderEntries {
    Team team;
    BlockView blocks;
    bool by_columns;
    /// Null ones stand for 0, 1, 2 and so on.
    IndexPointer block_positions, block_groups, positions, groups;

    KRYLITH_FUNCTION static Index at(IndexPointer items, Index k) {
        return items.data != nullptr ? items[k] : k;
    }

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index size = blocks.width, block_row = team.row(thread) / size,
                    r = team.row(thread) % size;
        const Index first = blocks.offsets[block_row], end = blocks.offsets[block_row + 1];
        const Index before = at(block_groups, first),
                    row_start = (before * size + r * (at(block_groups, end) - before)) * size;
        for (Index k = team.lane(thread); k < (end - first) * size; k += team.size) {
            const Index block = first + k / size, c = k % size, given = at(block_groups, block);
            const Index copies = at(block_groups, block + 1) - given,
                        start = row_start + (given - before) * size + c * copies;
            for (Index copy = 0; copy < copies; ++copy)
                positions.set(start + copy, at(block_positions, given + copy) * size * size +
                                                (by_columns ? c * size + r : r * size + c));
            if (groups.data != nullptr)
                groups.set(blocks.position(block_row, block, r) + c + 1, start + copies);
        }
    }
};

}  // namespace

Assembly assemble_blocks(const Device& device, IndexInput input, int size, bool by_columns) {
    if (size < 1) refuse("block_size is ", size, "; expected 1 or more");
    const Index count = input.value_count, area = Index{size} * size;
    if (input.rows < 0 || input.cols < 0 || input.rows % size != 0 || input.cols % size != 0)
        refuse("the shape is ", input.rows, " x ", input.cols,
               "; expected multiples of the block size ", size);
    if (count % area != 0 || count / area != input.inner.size())
        refuse("values has ", count, " items; expected ", area, " for each of the ",
               input.inner.size(), " blocks");
    input.rows /= size;
    input.cols /= size;
    input.value_count /= area;
    const Assembly of_blocks = assemble(device, input);
    const BlockPattern blocks{of_blocks.pattern, size, size};

    const bool wide = needs_wide_indices(count);
    InputOrder order{IndexArray(device, count, wide)};
    if (of_blocks.order.groups) {
        order.groups.emplace(device, blocks.entries() + 1, wide);
        clear(device, order.groups->data(), order.groups->bytes());
    }
    const auto pointer = [](const std::optional<IndexArray>& array) {
        return array ? array->pointer() : IndexPointer{};
    };
    const Team team = Team::for_entries(device, count, input.rows * size, 4);
    for_each(device, input.rows * size * team.size,
             OrderEntries{team, BlockView(blocks), by_columns, pointer(of_blocks.order.positions),
                          pointer(of_blocks.order.groups), pointer(order.positions),
                          pointer(order.groups)});
    return {std::make_shared<const Pattern>(blocks.expanded()), std::move(order)};
}

}  // namespace krylith::detail
