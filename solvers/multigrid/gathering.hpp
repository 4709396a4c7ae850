#pragma once

#include <krylith/space.hpp>

namespace krylith::detail {

/// The nodes of the next level. They are numbered as those that they come from, whoever owns them:
/// a small level goes to fewer ranks, and one that is solved directly to a single rank.
struct CoarseNodes {
    Space space;
    /// The number of the first that this rank found.
    int first_found;

    /// Each has `node_size` rows.
    static CoarseNodes of(const Space& fine, Index found, int node_size, Index coarsest_rows);
};

}  // namespace krylith::detail
