#pragma once

#include "solvers/multigrid/coarsener.hpp"

namespace krylith::detail {

/// Tells the fields of a vector equation apart where they form no nodes, as on a staggered grid. An
/// entry between two fields may be as large as one within a field, but only within a field do
/// smooth errors move together.
template <Scalar T>
class Affinity {
public:
    /// Whether many of the ties in `graph`, which has the level's pattern, join unknowns that move
    /// apart. `near_null` has the ghosts' rows too.
    static bool is_needed(const LevelEntries<T>& level, const View<const T>& near_null,
                          const Csr<float>& graph);
    /// Weakens those ties.
    static void weigh(const LevelEntries<T>& level, const View<const T>& near_null,
                      const Csr<float>& graph);
};

}  // namespace krylith::detail
