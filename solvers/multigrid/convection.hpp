#pragma once

#include <cmath>
#include <numeric>

#include "formats/sparse/spgemm.hpp"
#include "solvers/multigrid/hubs.hpp"

namespace krylith::detail {

/// How unsymmetric a matrix is. Each is a share of the entries beside the diagonal, in the mean
/// over the rows.
struct Convection {
    /// By which they differ from their mirror images: 1 for pure upwinding.
    double skew = 0;
    /// That cancels against its mirror image, as with central differences or SUPG.
    double opposed = 0;

    /// Classical coarsening takes twice as long to set up, and three times in 3-D. It pays where
    /// aggregation would stall, and where aggregation's iterations, which grow with the skew times
    /// the width of the mesh, would be many. docs/multigrid.md states the rule.
    template <Scalar T>
    bool favours_classical(const DistributedCsr<T>& A) const {
        const auto rows = static_cast<double>(A.range().global_rows());
        if (opposed > 0.08) return true;
        if (skew < 0.05 || skew * std::sqrt(rows) < 50) return false;
        if (skew * std::cbrt(rows) > 100) return true;
        return A.shape().longest_row() <= hub_length(A.shape()) && is_flat(A);
    }

private:
    /// Two steps reach under 3 times as many unknowns as one on a 2-D mesh, and over 3.5 in 3-D.
    template <Scalar T>
    static bool is_flat(const DistributedCsr<T>& A) {
        const Space& rows = A.range();
        const Index count = std::min<Index>(rows.rows(), 4096),
                    first = A.known_rows.first_own() + (rows.rows() - count) / 2;
        const std::vector<int> reached =
            Spgemm<T>::measure(LeftFactor<T>::of(A).band(first, count), A).to_host();
        const auto all_reached = static_cast<double>(
            sum_over(rows, std::accumulate(reached.begin(), reached.end(), Index{0})));
        const double mean = all_reached / static_cast<double>(sum_over(rows, count));
        return mean < 3.3 * A.shape().global_entries() / rows.global_rows();
    }
};

}  // namespace krylith::detail
