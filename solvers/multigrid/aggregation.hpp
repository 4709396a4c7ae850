#pragma once

#include "formats/pattern.hpp"

namespace krylith::detail {

/// Nodes in groups, each of which is one node of the next level.
struct Aggregates {
    /// Rows are aggregates, and columns their nodes. A node that the smoother can deal with alone,
    /// such as a Dirichlet row, is in none.
    std::shared_ptr<const Pattern> members;
    /// For each node its aggregate, or -1.
    kernels::Array<int> owners;
    /// For each entry of the graph: 0 for a weak connection.
    kernels::Array<std::uint8_t> strengths;
};

/// `graph` holds the size of each connection, relative to the diagonal.
Aggregates aggregate(const Csr<float>& graph, double threshold);

}  // namespace krylith::detail
