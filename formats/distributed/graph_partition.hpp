#pragma once

#include <vector>

namespace krylith::detail {

/// An undirected graph on the host, with each edge in both of its rows, and no loops.
struct WeightedGraph {
    std::vector<int> offsets{0}, neighbours{}, edge_weights{}, weights{};
};

/// Gives each vertex's part, so that the parts weigh about the same and few edges join them. It
/// halves the graph again and again, along a breadth-first search from one end.
std::vector<int> partition_by_search(const WeightedGraph& graph, int parts);

}  // namespace krylith::detail
