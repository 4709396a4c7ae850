#pragma once

#include "formats/sparse/pattern.hpp"

// The graphs of the nested dissection. Atomics leave each vertex's neighbours in any order, so
// every pass over them takes only sums and extremes of whole numbers, which repeat their bits.
namespace krylith::detail {

using Labels = kernels::Array<int>;

/// Lots that never tie: for one salt, no two numbers give the same 32 bits.
KRYLITH_FUNCTION std::uint32_t scrambled(int number, int salt) {
    std::uint32_t bits = static_cast<std::uint32_t>(number) + 0x9E3779B9U * (salt + 1);
    bits = (bits ^ bits >> 16) * 0x85EBCA6BU;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35U;
    return bits ^ bits >> 16;
}

struct GraphView {
    int order;
    const Index* offsets;
    const int* neighbours;
    /// Null stands for all ones.
    const int *weights, *edge_weights;

    KRYLITH_FUNCTION int degree(Index v) const {
        return static_cast<int>(offsets[v + 1] - offsets[v]);
    }
    KRYLITH_FUNCTION int weight(Index v) const { return weights != nullptr ? weights[v] : 1; }
};

/// A map from vertices to `count` groups, in which -1 leaves a vertex out.
struct Grouping {
    Labels group;
    int count;

    /// Each vertex names the leader of its group, which names itself. The groups are numbered in
    /// the order of their leaders.
    static Grouping by_leaders(Labels leaders);
    /// For each group, the largest of its members' labels, which are not negative.
    Labels largest(const Labels& of_members) const;
};

/// An undirected graph without loops. A vertex weighs as many unknowns as it stands for.
struct VertexGraph {
    kernels::Array<Index> offsets;
    Labels neighbours, weights, edge_weights;

    /// Each group becomes a vertex. With `mirrors`, the source may be directed.
    static VertexGraph contracted(const GraphView& source, const Grouping& groups,
                                  bool mirrors = false);

    const Device& device() const { return offsets.device(); }
    int order() const { return static_cast<int>(weights.size()); }
    GraphView view() const {
        return {order(), offsets.data(), neighbours.data(), weights.data(), edge_weights.data()};
    }
};

/// The connected components of the vertices that are not `cut`.
Grouping components_of(const VertexGraph& graph, const Labels& cut);

Labels zeros(const Device& device, Index count);
/// The rank of each key, of which equal ones keep their order. They are wide, and under `limit`.
Labels ranks_of(IndexArray keys, Index limit);
inline Index* wide_numbers(const IndexArray& wide) { return static_cast<Index*>(wide.data()); }
inline int* numbers(const IndexArray& narrow) { return static_cast<int*>(narrow.data()); }

}  // namespace krylith::detail
