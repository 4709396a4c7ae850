#pragma once

#include "formats/distributed/distributed_csr.hpp"

namespace krylith::detail {

/// Connections that add up to less than this share of the diagonal need no coarse correction.
inline constexpr float dominance = 0.1F;

/// From 1 to 2^31, and looks random. An odd factor and a shift each permute 31 bits, so no two of
/// 2^31 rows have the same.
KRYLITH_FUNCTION std::uint32_t priority_of(Index row) {
    auto bits = static_cast<std::uint32_t>(row);
    for (const std::uint32_t factor : {0x2C1B3C6DU, 0x297A2D39U, 0x5851F42DU}) {
        bits = (bits * factor + 1) & INT32_MAX;
        bits ^= bits >> 15;
    }
    return bits + 1;
}

/// Nodes in groups, each of which is one node of the next level.
struct Aggregates {
    /// A row for each node of the graph, with its aggregate as the column. A node that the smoother
    /// can deal with alone, such as a Dirichlet row, is in none.
    DistributedPattern memberships;
    /// A row for each of those aggregates, with all its nodes, also those beyond the graph.
    DistributedPattern members;
    /// For each node that `members` knows, its aggregate's global number, or -1.
    kernels::Array<int> owners;
    /// For each entry of the graph: 0 for a weak connection.
    kernels::Array<std::uint8_t> strengths;
};

/// `graph` holds the size of each connection, relative to the diagonal. An aggregate will
/// have `coarse_size` rows. Where a node is one unknown, `weights` may hold the near-null vector's
/// size at each, in the graph's units.
Aggregates aggregate(const DistributedCsr<float>& graph, bool is_symmetric, double threshold,
                     int coarse_size, Index coarsest_rows, std::optional<const double*> weights);

}  // namespace krylith::detail
