#pragma once

#include "formats/pattern.hpp"

namespace krylith::detail {

/// Connections that add up to less than this share of the diagonal need no coarse correction.
inline constexpr float dominance = 0.1F;

/// From 1 to 2^31, and looks random. An odd factor and a shift each permute 31 bits, so no two rows
/// have the same.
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
    /// Rows are aggregates, and columns their nodes. A node that the smoother can deal with alone,
    /// such as a Dirichlet row, is in none.
    std::shared_ptr<const Pattern> members;
    /// The transpose of that.
    std::shared_ptr<const Pattern> memberships;
    /// For each node its aggregate, or -1.
    kernels::Array<int> owners;
    /// For each entry of the graph: 0 for a weak connection.
    kernels::Array<std::uint8_t> strengths;
};

/// `graph` holds the size of each connection, relative to the diagonal.
Aggregates aggregate(const Csr<float>& graph, bool is_symmetric, double threshold);

}  // namespace krylith::detail
