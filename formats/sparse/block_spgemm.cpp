// The pattern of the product is found between blocks, which is many times less work than between
// entries. Then each thread of a GPU sums a part of one block, in the order of A's entries.

#include "formats/sparse/block_spgemm.hpp"

#include "formats/sparse/host_spgemm.hpp"
#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// The part of a block whose sums a thread holds in registers.
constexpr int part_rows = 3, part_columns = 6;

/// A team takes `part_rows` rows of a row of blocks, and each of its lanes a block at a time.
template <class T>
struct SumBlockParts {
    Team team;
    BlockView of_a, of_b, of_c;
    const Number<T>*a_values, *b_values;
    Number<T>* c_values;

    KRYLITH_FUNCTION int parts() const { return (of_c.height + part_rows - 1) / part_rows; }

    KRYLITH_FUNCTION void sum(Index block_row, Index block, int top, int left) const {
        const int rows = of_c.height - top, columns = of_c.width - left;
        const Index block_column = of_c.columns[block],
                    a_stride = of_a.length(block_row) * of_a.width;
        Number<T> sums[part_rows][part_columns]{};
        const Number<T>* a = a_values + of_a.position(block_row, of_a.offsets[block_row], top);
        for (Index k = of_a.offsets[block_row], end = of_a.offsets[block_row + 1]; k < end;
             ++k, a += of_a.width) {
            const Index middle = of_a.columns[k], found = of_b.find(middle, block_column);
            if (found < 0) continue;
            const Index b_stride = of_b.length(middle) * of_b.width;
            const Number<T>* b = b_values + of_b.position(middle, found, 0) + left;
            for (int m = 0; m < of_a.width; ++m, b += b_stride) {
                Number<T> factors[part_rows], row[part_columns];
                for (int r = 0; r < part_rows; ++r)
                    factors[r] = r < rows ? a[r * a_stride + m] : Number<T>(0);
                for (int c = 0; c < part_columns; ++c) row[c] = c < columns ? b[c] : Number<T>(0);
                for (int r = 0; r < part_rows; ++r) {
                    for (int c = 0; c < part_columns; ++c) sums[r][c] += factors[r] * row[c];
                }
            }
        }
        for (int r = 0; r < part_rows; ++r) {
            const Index to = of_c.position(block_row, block, top + r) + left;
            for (int c = 0; c < part_columns; ++c) {
                if (r < rows && c < columns) c_values[to + c] = sums[r][c];
            }
        }
    }
    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index block_row = team.row(thread) / parts();
        const int top = static_cast<int>(team.row(thread) % parts()) * part_rows;
        for (Index k = of_c.offsets[block_row] + team.lane(thread); k < of_c.offsets[block_row + 1];
             k += team.size) {
            for (int left = 0; left < of_c.width; left += part_columns)
                sum(block_row, k, top, left);
        }
    }
};

/// Puts A's values into the blocks that cover them.
template <class T>
struct SpreadIntoBlocks : RowTeams<T> {
    BlockView blocks;
    Number<T>* filled;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread), block_row = i / blocks.height;
        this->visit_entries(thread, [&](Index k, Index j) {
            const Index block = blocks.find(block_row, j / blocks.width);
            filled[blocks.position(block_row, block, i % blocks.height) + j % blocks.width] =
                this->A.values[k];
        });
    }
};

}  // namespace

template <Scalar T>
Csr<T> BlockSpgemm<T>::multiply(const Csr<T>& A, const BlockPattern& of_a, const Csr<T>& B,
                                const BlockPattern& of_b, const BlockPattern& of_result) {
    const Device& device = A.pattern->device();
    const bool is_full = A.values.size() == of_a.entries();
    Values<T> filled(device, is_full ? 0 : of_a.entries());
    if (!is_full) {
        filled.clear();
        const auto teams = RowTeams<T>::of(A, RowWork::writing);
        for_each(device, teams.threads(),
                 SpreadIntoBlocks<T>{teams, BlockView(of_a), filled.data()});
    }
    Csr<T> C = Csr<T>::on(of_result.expanded());
    if (!device.is_cuda()) {
        HostSpgemm<T>::fill_blocks(BlockView(of_a), (is_full ? A.values : filled).data(),
                                   BlockView(of_b), B.values.data(), BlockView(of_result),
                                   C.values.data());
        return C;
    }
    const Pattern& blocks = *of_result.blocks;
    const SumBlockParts<T> pass{Team::for_entries(device, blocks.entries(), blocks.rows, 1),
                                BlockView(of_a),
                                BlockView(of_b),
                                BlockView(of_result),
                                (is_full ? A.values : filled).data(),
                                B.values.data(),
                                C.values.data()};
    for_each(device, blocks.rows * pass.parts() * pass.team.size, pass);
    return C;
}

KRYLITH_INSTANTIATE_CLASS(BlockSpgemm);

}  // namespace krylith::detail
