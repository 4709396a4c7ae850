#pragma once

#include "formats/distributed/overlap.hpp"
#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

template <Scalar T>
class Symmetrizer {
public:
    /// A factor for each row, with the sign of its diagonal, that gives each pair of entries across
    /// the diagonal one size. Empty if there are none, if all are 1, or if the largest would be
    /// more than `widest_range` times the least.
    static std::optional<kernels::Array<double>> of(const RowTeams<T>& rows, const Overlap& known,
                                                    const View<const T>& diagonal,
                                                    double widest_range);
};

}  // namespace krylith::detail
