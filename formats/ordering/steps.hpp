#pragma once

#include "formats/ordering/dissection.hpp"
#include "formats/ordering/graph.hpp"

// The steps of `dissect`, each with a source file of its own.
namespace krylith::detail {

/// For each vertex, its place in the order and its node of the dissection's tree.
struct Placement {
    Labels places, nodes;
};

inline constexpr int tree_bottom = Dissection::levels - 1, tree_size = (2 << tree_bottom) - 1;

/// The node at that depth which the bits of `sides` lead to.
KRYLITH_FUNCTION int tree_node(int depth, int sides) {
    return tree_size + 1 - (2 << depth) + sides;
}

/// A graph that is smaller than a matrix's, and as hard to order. Its vertices are the nodes of the
/// matrix, without dense rows, and without the nodes that cost nothing to eliminate first.
class ReducedGraph {
public:
    ReducedGraph(const Pattern& pattern, const Labels& weak_rows);

    const VertexGraph& graph() const { return stages_.back().graph; }
    /// The vertices that have only weak pivots to offer.
    const Labels& weak() const { return stages_.back().weak; }
    int dense_rows() const { return dense_rows_; }
    /// The entries of the factor's columns for the nodes that go first.
    double peeled_entries() const { return peeled_entries_; }
    /// From the placement of the vertices, that of the rows. Dense rows come last.
    Placement expanded(Placement placement) const;

private:
    struct Stage {
        /// From the rows, or from the stage before.
        Grouping groups;
        VertexGraph graph;
        Labels weak;
        /// Of the members: whether one is eliminated before its neighbours.
        Labels goes_first;
    };

    void merge_nodes(const Pattern& pattern, const Labels& weak_rows);
    /// False if too few vertices could go.
    bool peel();

    std::vector<Stage> stages_;
    int dense_rows_ = 0;
    double peeled_entries_ = 0;
};

/// Joins each vertex with a neighbour or a few, unless it outweighs the limit of its part.
Grouping match_neighbours(const VertexGraph& graph, const Labels& part, const Labels& limits,
                          int salt);

enum Side { left_side = 0, right_side = 1, in_separator = 2 };

/// The `Side` of each vertex. The parts are the graph's connected components, and all are cut at
/// once.
Labels find_separators(const VertexGraph& graph, const Grouping& parts, int salt);

/// No leaf of the dissection has more vertices.
inline constexpr int largest_leaf = 64;

/// Gives each vertex of a leaf its rank there, and returns the fill of the leaves' columns.
Fill order_leaves(const VertexGraph& graph, const Grouping& leaves, const Labels& weak,
                  Labels& ranks);

}  // namespace krylith::detail
