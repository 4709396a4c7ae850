#pragma once

#include "solvers/multigrid/coarsener.hpp"

namespace krylith::detail {

/// Tells the fields of a vector equation apart where they form no nodes, as on a staggered grid. An
/// entry between two fields may be as large as one within a field, but only within a field do
/// smooth errors move together.
template <Scalar T>
class Affinity {
public:
    /// What a matrix knows of itself rules out most, at no cost.
    static bool may_be_needed(const SystemMatrix<T>& A) {
        const RowStatistics rows = A.properties().rows;
        return rows.radius > 1.3 && 2 * rows.balanced >= A.range().global_rows();
    }
    /// Whether many of the ties in `graph`, which has the level's pattern, join unknowns that move
    /// apart. `near_null` has the ghosts' rows too.
    static bool is_needed(const LevelEntries<T>& level, const View<const T>& near_null,
                          const Csr<float>& graph);
    /// Weakens those ties.
    static void weigh(const LevelEntries<T>& level, const View<const T>& near_null,
                      const Csr<float>& graph);
};

}  // namespace krylith::detail
