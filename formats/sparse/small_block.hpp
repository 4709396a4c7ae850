#pragma once

#include "formats/analysis/row_statistics.hpp"
#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// The block between two nodes, as one thread holds it.
template <Scalar T>
struct SmallBlock {
    static constexpr int most = RowStatistics::largest_node;
    using Number = kernels::Wide<T>;

    int size;
    Number at[most][most];

    /// A's entries in `size` rows and columns, which lie `stride` apart.
    KRYLITH_FUNCTION void read(const CsrView<T>& A, Index row, Index column, Index stride = 1) {
        for (int r = 0; r < size; ++r) {
            for (int c = 0; c < size; ++c)
                at[r][c] = kernels::widen(A.at(row + r * stride, column + c * stride));
        }
    }
    KRYLITH_FUNCTION Number of_product(const SmallBlock& right, int r, int c) const {
        Number sum = 0;
        for (int k = 0; k < size; ++k) sum += at[r][k] * right.at[k][c];
        return sum;
    }
    /// this = left this
    KRYLITH_FUNCTION void multiply_by(const SmallBlock& left) {
        for (int c = 0; c < size; ++c) {
            Number column[most];
            for (int r = 0; r < size; ++r) column[r] = left.of_product(*this, r, c);
            for (int r = 0; r < size; ++r) at[r][c] = column[r];
        }
    }

    /// Gauss-Jordan elimination with partial pivoting, after rows and columns have been
    /// equilibrated. A row counts as at least `sizes[r]` large. A pivot that is no more than
    /// `noise` is replaced by 1, and those are counted.
    KRYLITH_FUNCTION int invert(double noise, const double* sizes = nullptr) {
        using namespace kernels;
        double rows[most], columns[most];
        for (int r = 0; r < size; ++r) {
            double largest = sizes != nullptr ? sizes[r] : 0;
            for (int c = 0; c < size; ++c) largest = kernels::larger(largest, magnitude(at[r][c]));
            rows[r] = largest > DBL_MIN ? 1 / largest : 1;
        }
        for (int c = 0; c < size; ++c) {
            double largest = 0;
            for (int r = 0; r < size; ++r)
                largest = kernels::larger(largest, magnitude(at[r][c]) * rows[r]);
            // A single column has no units of its own, and its pivot must be free to look small.
            columns[c] = largest > DBL_MIN && size > 1 ? 1 / largest : 1;
            for (int r = 0; r < size; ++r) at[r][c] = at[r][c] * rows[r] * columns[c];
        }
        int swaps[most], replaced = 0;
        for (int k = 0; k < size; ++k) {
            swaps[k] = k;
            for (int r = k + 1; r < size; ++r) {
                if (magnitude_squared(at[r][k]) > magnitude_squared(at[swaps[k]][k])) swaps[k] = r;
            }
            for (int c = 0; c < size; ++c) exchange(at[k][c], at[swaps[k]][c]);
            const bool is_usable = magnitude(at[k][k]) > noise;
            replaced += is_usable ? 0 : 1;
            eliminate(k, is_usable ? Number(1) / at[k][k] : Number(1));
        }
        for (int k = size - 1; k >= 0; --k) {
            for (int r = 0; r < size; ++r) exchange(at[r][k], at[r][swaps[k]]);
        }
        for (int r = 0; r < size; ++r) {
            for (int c = 0; c < size; ++c) at[r][c] = at[r][c] * columns[r] * rows[c];
        }
        return replaced;
    }

private:
    KRYLITH_FUNCTION static void exchange(Number& a, Number& b) {
        const Number kept = a;
        a = b;
        b = kept;
    }
    KRYLITH_FUNCTION void eliminate(int k, Number inverse) {
        at[k][k] = 1;
        for (int c = 0; c < size; ++c) at[k][c] = at[k][c] * inverse;
        for (int r = 0; r < size; ++r) {
            if (r == k) continue;
            const Number factor = at[r][k];
            at[r][k] = 0;
            for (int c = 0; c < size; ++c) at[r][c] -= factor * at[k][c];
        }
    }
};

}  // namespace krylith::detail
