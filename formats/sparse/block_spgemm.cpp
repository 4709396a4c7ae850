// The pattern of the product is found between blocks, which is many times less work than between
// entries. Then each lane of a GPU sums a column of one block, in the order of A's entries.

#include "formats/sparse/block_spgemm.hpp"

#include <krylith/kernels/sums.hpp>

#include "device/lanes.hpp"
#include "device/loads.hpp"
#include "formats/sparse/host_spgemm.hpp"
#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A warp takes some rows of a few neighbouring blocks of C, with a lane for each of their columns.
/// Its lanes first look at one block of A each, to see which of those that one adds to. Then they
/// go through these blocks of A together. `Inner` divides their width.
template <class T, int Rows, int Inner>
struct SumBlockColumns {
    BlockView of_a, of_b, of_c;
    const Number<T>*a_values, *b_values;
    Number<T>* c_values;
    /// The warps that share the blocks of one row.
    int shares;

    KRYLITH_FUNCTION int parts() const { return (of_c.height + Rows - 1) / Rows; }
    KRYLITH_FUNCTION int blocks_of_warp() const { return warp_lanes / of_c.width; }

    /// The blocks of one row of B that lie in the warp's columns. They follow each other.
    struct Run {
        Index first_value;
        int stride;
        /// Bit k is set if the warp's block k is among them.
        std::uint32_t blocks;
    };
    KRYLITH_FUNCTION Run run_of(Index middle, Index first_block, int count) const {
        const Index start = of_b.offsets[middle];
        const auto length = static_cast<int>(of_b.offsets[middle + 1] - start);
        // The low half of a wide index is the whole of it.
        const int b_step = of_b.columns.wide ? 2 : 1, c_step = of_c.columns.wide ? 2 : 1;
        const int* own = static_cast<const int*>(of_b.columns.data) + b_step * start;
        const int* wanted = static_cast<const int*>(of_c.columns.data) + c_step * first_block;
        // Rows of blocks are short, and a count needs no load to wait for another.
        int e = 0;
        for (int k = 0; k < length; ++k) e += int{own[b_step * k] < wanted[0]};
        Run run{(start * of_b.height + e) * of_b.width, length * of_b.width, 0};
        for (int k = 0; k < count && e < length; ++k) {
            if (own[b_step * e] != wanted[c_step * k]) continue;
            run.blocks |= 1U << k;
            ++e;
        }
        return run;
    }

    KRYLITH_FUNCTION void sum(Index block_row, int top, Index first_block, int count) const {
        using N = Number<T>;
        const Index first = of_a.offsets[block_row];
        const int length = static_cast<int>(of_a.length(block_row)), inner = of_a.width,
                  width = of_c.width, rows = of_c.height - top, a_stride = length * inner;
        const N* a = a_values + of_a.position(block_row, first, top);
        PerLane<Sums<N, Rows>> sums;
        PerLane<int> own_blocks;
        each_lane([&](int lane) { own_blocks[lane] = lane / width; });
        for (int passed = 0; passed < length; passed += warp_lanes) {
            PerLane<Run> runs;
            std::uint32_t left = lanes_where([&](int lane) {
                if (passed + lane >= length) return false;
                const Run run = runs[lane] =
                    run_of(of_a.columns[first + passed + lane], first_block, count);
                if (run.blocks == 0) return false;
                // The steps below follow each other, and should not each wait for the memory.
                for (int r = 0; r < Rows && r < rows; ++r)
                    prefetch(a + (r * a_stride + (passed + lane) * inner));
                for (int m = 0; m < inner; ++m)
                    prefetch(b_values + run.first_value + m * run.stride);
                return true;
            });
            for (; left != 0; left &= left - 1) {
                const int source = first_lane(left);
                each_lane([&](int lane) {
                    const Run run = from_lane(runs, source);
                    const int block = own_blocks[lane];
                    // A lane without a block reads one all the same, so that no lane leaves the
                    // others.
                    const bool adds = has_lane(run.blocks, block);
                    const N* b =
                        advanced(b_values + run.first_value,
                                 adds ? lane + (rank_of(run.blocks, block) - block) * width : 0);
                    add_products(advanced(a, (passed + source) * inner), a_stride, rows, b,
                                 run.stride, inner, adds, sums[lane]);
                });
            }
        }
        each_lane([&](int lane) {
            for (int r = 0; r < Rows; ++r) {
                if (r < rows && own_blocks[lane] < count)
                    c_values[of_c.position(block_row, first_block, top + r) + lane] = sums[lane][r];
            }
        });
    }
    /// The loads of `Inner` terms for each row are under way together.
    KRYLITH_FUNCTION static void add_products(const Number<T>* a, int a_stride, int rows,
                                              const Number<T>* b, int b_stride, int inner,
                                              bool adds, Sums<Number<T>, Rows>& sums) {
        KRYLITH_KEEP_LOOP
        for (int m = 0; m < inner; m += Inner) {
            Number<T> left[Rows][Inner], right[Inner];
            for (int t = 0; t < Inner; ++t) right[t] = *advanced(b, (m + t) * b_stride);
            for (int r = 0; r < Rows; ++r) {
                const Number<T>* row = advanced(a, (r < rows ? r : 0) * a_stride + m);
                for (int t = 0; t < Inner; ++t) left[r][t] = row[t];
            }
            meet_lanes();
            for (int r = 0; r < Rows; ++r) {
                for (int t = 0; t < Inner; ++t) {
                    if (adds) sums[r] += left[r][t] * right[t];
                }
            }
        }
    }
    KRYLITH_FUNCTION void operator()(Index warp) const {
        const auto within = static_cast<unsigned>(shares * parts());
        const Index block_row = static_cast<unsigned>(warp) / within,
                    end = of_c.offsets[block_row + 1];
        const auto own = static_cast<int>(static_cast<unsigned>(warp) % within);
        const int step = blocks_of_warp();
        for (Index k = of_c.offsets[block_row] + own % shares * step; k < end; k += shares * step)
            sum(block_row, own / shares * Rows, k,
                end - k < step ? static_cast<int>(end - k) : step);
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
Values<T> BlockSpgemm<T>::values(const Csr<T>& A, const BlockPattern& of_a, const Values<T>& b,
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
    const Number<T>* a = (is_full ? A.values : filled).data();
    const BlockView left(of_a), right(of_b), result(of_result);
    Values<T> c(device, of_result.entries());
    if (!device.is_cuda()) {
        HostSpgemm<T>::fill_blocks(left, a, right, b.data(), result, c.data());
        return c;
    }
    const Index blocks = ceil_div(of_result.blocks->entries(), std::max<Index>(result.rows, 1));
    const auto shares =
        static_cast<int>(std::clamp<Index>(blocks / (warp_lanes / result.width), 1, 64));
    const auto run = [&](const auto& pass) {
        for_each_warp(device, result.rows * pass.parts() * shares, pass);
    };
    if (left.width % 3 != 0) {
        run(SumBlockColumns<T, 4, 1>{left, right, result, a, b.data(), c.data(), shares});
    } else if (result.height <= 3) {
        run(SumBlockColumns<T, 3, 3>{left, right, result, a, b.data(), c.data(), shares});
    } else {
        run(SumBlockColumns<T, 6, 3>{left, right, result, a, b.data(), c.data(), shares});
    }
    return c;
}

KRYLITH_INSTANTIATE_CLASS(BlockSpgemm);

}  // namespace krylith::detail
