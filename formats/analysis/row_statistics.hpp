#pragma once

#include <krylith/kernels/number.hpp>

namespace krylith::detail {

/// Counts over all the rows of a matrix.
struct RowStatistics {
    /// The largest number of unknowns a node that is looked for.
    static constexpr int largest_node = 8;

    /// Rows without a nonzero entry, and the others by their diagonal entry.
    Index empty, positive, negative, zero;
    /// Rows whose sum is under 1% of their diagonal entry.
    Index balanced;
    /// Rows whose sum opposes their diagonal entry. Each over its row's size, the total of those
    /// sums, and that of the others.
    Index deficient;
    double deficit, surplus;
    /// Rows with an Inf or a NaN, and rows whose diagonal entry is under 1% of their largest.
    Index non_finite, weak;
    /// Rows with other columns than the row before them. Item s - 2 counts those of them that would
    /// lie inside a node of s rows.
    Index changes, changes_in_nodes[largest_node - 1];
    /// Gershgorin's radius of Jacobi's iteration.
    double radius;
    /// Of the rows' largest entries, each plus an offset that makes 0 stand for none.
    int highest_exponent, lowest_exponent_negated;
    int log2_longest;
    /// Whether there is a nonzero entry below the diagonal, and above it.
    bool has_lower, has_upper;

    KRYLITH_FUNCTION void operator+=(const RowStatistics& other) {
        empty += other.empty;
        positive += other.positive;
        negative += other.negative;
        zero += other.zero;
        balanced += other.balanced;
        deficient += other.deficient;
        deficit += other.deficit;
        surplus += other.surplus;
        non_finite += other.non_finite;
        weak += other.weak;
        changes += other.changes;
        for (int k = 0; k < largest_node - 1; ++k) changes_in_nodes[k] += other.changes_in_nodes[k];
        has_lower = has_lower || other.has_lower;
        has_upper = has_upper || other.has_upper;
        radius = radius > other.radius ? radius : other.radius;
        highest_exponent = kernels::larger(highest_exponent, other.highest_exponent);
        lowest_exponent_negated =
            kernels::larger(lowest_exponent_negated, other.lowest_exponent_negated);
        log2_longest = kernels::larger(log2_longest, other.log2_longest);
    }

    static constexpr int exponent_offset = 4096;
    /// The largest row's size over the least's, as a power of two.
    int log2_spread() const {
        return highest_exponent == 0
                   ? 0
                   : highest_exponent + lowest_exponent_negated - 2 * exponent_offset;
    }
    /// Whether the weakest modes are nearly constant from one row to the next. Where sums of both
    /// signs cancel, the weakest one follows them, and may be far weaker than any constant is.
    bool favour_constants() const {
        return 4 * deficient <= positive + negative && 2 * deficit <= surplus;
    }
    /// Whether a few large rows could make up the norm of a residual.
    bool has_uneven_rows() const { return log2_spread() > 7 && non_finite == 0; }
};

}  // namespace krylith::detail
