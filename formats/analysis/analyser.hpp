#pragma once

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// The passes behind `SystemMatrix::properties()`. All ranks make each call together.
template <Scalar T>
class MeasuredRows {
public:
    explicit MeasuredRows(const SystemMatrix<T>& A);

    RowStatistics statistics() const;
    /// For each row, about one over its largest entry.
    kernels::Array<double> weights() const;
    /// y = value in the empty rows; its others stay.
    void fill_empty_rows(const View<T>& y, T value) const;
    /// Multiplies each row of y by about the largest entry of that row, unless it is empty.
    void multiply_by_sizes(const View<T>& y) const;

private:
    Space space_;
    kernels::Array<RowMeasure> measures_;
};

/// A matrix counts as Hermitian if no entry differs from the conjugate of its mirror image by more
/// than the root of epsilon, relative to the smaller of their two rows.
template <Scalar T>
class Symmetry {
public:
    static bool holds(const SystemMatrix<T>& A, const MeasuredRows<T>& rows,
                      const RowStatistics& statistics);
    /// The same for its transpose.
    static bool holds_for_transpose(const SystemMatrix<T>& A);
    /// Refuses any other matrix, and names the first row that differs.
    static void require(const char* call, const SystemMatrix<T>& A, const char* advice);
    /// How far two products of a square operator are from a Hermitian one's, relative to their
    /// size.
    static double probed_gap(const Operator<T>& A);
};

/// One of so many samples of the `items`. Their stretches are even, and the place in each is
/// random, so that no period of a mesh shows.
KRYLITH_FUNCTION Index sampled_item(Index sample, Index samples, Index items) {
    return sample * items / samples +
           static_cast<Index>(kernels::scramble(sample) >> 1) % (items / samples);
}

/// The largest size for which nearly all nodes of so many consecutive rows have one pattern.
int node_size_of(const RowStatistics& statistics, Index rows);
/// The largest size for which the matrix consists of full, aligned blocks. It asks for the pattern
/// only to confirm a size that the statistics suggest.
int block_size_of(const RowStatistics& statistics, const Space& range, const Space& domain,
                  const std::function<DistributedPattern()>& pattern);

}  // namespace krylith::detail
