#pragma once

#include <krylith/kernels/array.hpp>
#include <krylith/kernels/number.hpp>
#include <krylith/operator.hpp>

namespace krylith::detail {

struct RowMeasure;

/// Counts over all the rows of a matrix.
struct Census {
    /// The largest number of unknowns a node that is looked for.
    static constexpr int largest_node = 6;

    /// Rows without a nonzero entry, and the others by their diagonal entry.
    Index empty, positive, negative, zero;
    /// Rows whose sum is under 1% of their diagonal entry, and rows whose sum is more than
    /// rounding.
    Index balanced, unbalanced;
    Index non_finite;
    /// For each size from 2 on, the rows that have the pattern of the row before them in their
    /// node.
    Index repeats[largest_node - 1];
    /// Gershgorin's radius of Jacobi's iteration.
    double radius;
    /// Of the rows' largest entries, each plus an offset that makes 0 stand for none.
    int highest_exponent, lowest_exponent_negated;
    int log2_longest;

    KRYLITH_FUNCTION void operator+=(const Census& other) {
        empty += other.empty;
        positive += other.positive;
        negative += other.negative;
        zero += other.zero;
        balanced += other.balanced;
        unbalanced += other.unbalanced;
        non_finite += other.non_finite;
        for (int k = 0; k < largest_node - 1; ++k) repeats[k] += other.repeats[k];
        radius = radius > other.radius ? radius : other.radius;
        highest_exponent = larger(highest_exponent, other.highest_exponent);
        lowest_exponent_negated = larger(lowest_exponent_negated, other.lowest_exponent_negated);
        log2_longest = larger(log2_longest, other.log2_longest);
    }

    static constexpr int exponent_offset = 4096;
    /// The largest row's size over the least's, as a power of two.
    int log2_spread() const {
        return highest_exponent == 0
                   ? 0
                   : highest_exponent + lowest_exponent_negated - 2 * exponent_offset;
    }
    /// Whether a few large rows could make up the norm of a residual.
    bool has_uneven_rows() const { return log2_spread() > 7 && non_finite == 0; }

private:
    KRYLITH_FUNCTION static int larger(int a, int b) { return a > b ? a : b; }
};

/// A look at the rows of a `Matrix` or an `mpi::Matrix`, on its device. All ranks make each call.
template <Scalar T>
class RowLook {
public:
    explicit RowLook(const Operator<T>& A);

    const Census& census() const { return census_; }
    /// Up to rounding. A is square.
    bool is_hermitian() const;
    /// y = value in the empty rows; its others stay.
    void fill_empty_rows(const View<T>& y, T value) const;

private:
    Operator<T> A_;
    std::shared_ptr<const kernels::Array<RowMeasure>> measures_;
    Census census_{};
};

}  // namespace krylith::detail
