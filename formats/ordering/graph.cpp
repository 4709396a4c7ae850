#include "formats/ordering/graph.hpp"

#include <krylith/kernels/passes.hpp>

#include "device/atomic.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct MarkLeaders {
    const int* leaders;
    Index* counts;
    KRYLITH_FUNCTION void operator()(Index v) const { counts[v] = leaders[v] == v ? 1 : 0; }
};

struct TakeLeadersNumber {
    const Index* numbers;
    int* leaders;
    KRYLITH_FUNCTION void operator()(Index v) const {
        if (leaders[v] >= 0) leaders[v] = static_cast<int>(numbers[leaders[v]]);
    }
};

struct RaiseGroups {
    const int *group, *of_members;
    int* of_groups;
    KRYLITH_FUNCTION void operator()(Index v) const {
        if (group[v] >= 0) raise_atomically(of_groups[group[v]], of_members[v]);
    }
};

struct NotePlace {
    IndexPointer list;
    int* places;
    KRYLITH_FUNCTION void operator()(Index k) const { places[list[k]] = static_cast<int>(k); }
};

struct BoundDegrees {
    GraphView source;
    const int* group;
    bool mirrors;
    int *bounds, *weights;

    KRYLITH_FUNCTION void operator()(Index v) const {
        if (group[v] < 0) return;
        add_atomically(weights[group[v]], source.weight(v));
        add_atomically(bounds[group[v]], source.degree(v));
        for (Index k = source.offsets[v]; mirrors && k < source.offsets[v + 1]; ++k) {
            if (const int other = group[source.neighbours[k]]; other >= 0)
                add_atomically(bounds[other], 1);
        }
    }
};

/// Each group has a hash table for its neighbours, with a quarter to spare.
struct SizeTables {
    const int* bounds;
    int groups;
    Index* sizes;

    KRYLITH_FUNCTION void operator()(Index g) const {
        const Index most = bounds[g] < groups ? bounds[g] : groups;
        sizes[g] = most + most / 4;
    }
};

struct TableSlot {
    int neighbour_plus_one, weight;
};

struct InsertEdges {
    GraphView source;
    const int* group;
    bool mirrors;
    const Index* starts;
    TableSlot* slots;

    KRYLITH_FUNCTION void insert(int from, int to, int weight) const {
        const auto size = static_cast<std::uint64_t>(starts[from + 1] - starts[from]);
        TableSlot* const table = slots + starts[from];
        for (std::uint64_t k = scrambled(to, 0) * size >> 32;; k = k + 1 < size ? k + 1 : 0) {
            const int found = claim_atomically(table[k].neighbour_plus_one, to + 1);
            if (found != 0 && found != to + 1) continue;
            add_atomically(table[k].weight, weight);
            return;
        }
    }
    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index v = thread / lanes, lane = thread % lanes;
        const int own = group[v];
        for (Index k = source.offsets[v] + lane; own >= 0 && k < source.offsets[v + 1];
             k += lanes) {
            const int other = group[source.neighbours[k]];
            if (other < 0 || other == own) continue;
            const int weight = source.edge_weights != nullptr ? source.edge_weights[k] : 1;
            insert(own, other, weight);
            if (mirrors) insert(other, own, weight);
        }
    }

    /// So many threads share a vertex, since each insertion waits for memory.
    static constexpr int lanes = 4;
};

struct CountSlots {
    const Index* starts;
    const TableSlot* slots;
    Index* degrees;

    KRYLITH_FUNCTION void operator()(Index g) const {
        Index count = 0;
        for (Index k = starts[g]; k < starts[g + 1]; ++k)
            count += slots[k].neighbour_plus_one != 0 ? 1 : 0;
        degrees[g] = count;
    }
};

struct PackSlots {
    const Index *starts, *offsets;
    const TableSlot* slots;
    int *neighbours, *edge_weights;

    KRYLITH_FUNCTION void operator()(Index g) const {
        Index next = offsets[g];
        for (Index k = starts[g]; k < starts[g + 1]; ++k) {
            if (slots[k].neighbour_plus_one == 0) continue;
            neighbours[next] = slots[k].neighbour_plus_one - 1;
            edge_weights[next++] = slots[k].weight;
        }
    }
};

/// A forest in which a vertex hangs below a lower one, so that each root is its tree's lowest
/// vertex however the threads race (Jaiganesh and Burtscher, "A high-performance connected
/// components implementation for GPUs", 2018).
struct Forest {
    /// Zero at a root.
    int* parent_plus_one;

    KRYLITH_FUNCTION int root_of(int v) const {
        for (int parent = peek(parent_plus_one[v]); parent != 0;) {
            const int above = peek(parent_plus_one[parent - 1]);
            if (above != 0) post(parent_plus_one[v], above);
            v = parent - 1;
            parent = above;
        }
        return v;
    }
};

struct JoinTrees {
    GraphView graph;
    const int* cut;
    Forest forest;

    KRYLITH_FUNCTION void operator()(Index v) const {
        int own = static_cast<int>(v);
        for (Index k = graph.offsets[v]; cut[v] == 0 && k < graph.offsets[v + 1]; ++k) {
            int other = graph.neighbours[k];
            if (other > v || cut[other] != 0) continue;
            while ((own = forest.root_of(own)) != (other = forest.root_of(other)))
                claim_atomically(forest.parent_plus_one[own > other ? own : other],
                                 (own > other ? other : own) + 1);
        }
    }
};

struct NameRoots {
    const int* cut;
    Forest forest;
    int* roots;
    KRYLITH_FUNCTION void operator()(Index v) const {
        roots[v] = cut[v] != 0 ? -1 : forest.root_of(static_cast<int>(v));
    }
};

}  // namespace

Labels zeros(const Device& device, Index count) {
    Labels labels(device, count);
    labels.clear();
    return labels;
}

Labels ranks_of(IndexArray keys, Index limit) {
    IndexArray list = counting(keys.device(), keys.size(), true);
    sort_by_key(keys, list, limit);
    Labels ranks(list.device(), list.size());
    for_each(list.device(), list.size(), NotePlace{list.pointer(), ranks.data()});
    return ranks;
}

Grouping Grouping::by_leaders(Labels leaders) {
    const Device device = leaders.device();
    Array<Index> counts(device, leaders.size() + 1);
    for_each(device, leaders.size(), MarkLeaders{leaders.data(), counts.data()});
    const auto count = static_cast<int>(counts_to_offsets(counts));
    for_each(device, leaders.size(), TakeLeadersNumber{counts.data(), leaders.data()});
    return {std::move(leaders), count};
}

Labels Grouping::largest(const Labels& of_members) const {
    Labels of_groups = zeros(group.device(), count);
    for_each(group.device(), group.size(),
             RaiseGroups{group.data(), of_members.data(), of_groups.data()});
    return of_groups;
}

VertexGraph VertexGraph::contracted(const GraphView& source, const Grouping& groups, bool mirrors) {
    const Device& device = groups.group.device();
    const int* group = groups.group.data();
    Labels bounds = zeros(device, groups.count), weights = zeros(device, groups.count);
    for_each(device, source.order,
             BoundDegrees{source, group, mirrors, bounds.data(), weights.data()});
    Array<Index> starts(device, groups.count + 1), offsets(device, groups.count + 1);
    for_each(device, groups.count, SizeTables{bounds.data(), groups.count, starts.data()});
    Array<TableSlot> slots(device, counts_to_offsets(starts));
    slots.clear();
    for_each(device, Index{source.order} * InsertEdges::lanes,
             InsertEdges{source, group, mirrors, starts.data(), slots.data()});
    for_each(device, groups.count, CountSlots{starts.data(), slots.data(), offsets.data()});
    Labels neighbours(device, counts_to_offsets(offsets)), edge_weights(device, neighbours.size());
    for_each(device, groups.count,
             PackSlots{starts.data(), offsets.data(), slots.data(), neighbours.data(),
                       edge_weights.data()});
    return {std::move(offsets), std::move(neighbours), std::move(weights), std::move(edge_weights)};
}

Grouping components_of(const VertexGraph& graph, const Labels& cut) {
    Labels parents = zeros(graph.device(), graph.order()), roots(graph.device(), graph.order());
    for_each(graph.device(), graph.order(), JoinTrees{graph.view(), cut.data(), {parents.data()}});
    for_each(graph.device(), graph.order(), NameRoots{cut.data(), {parents.data()}, roots.data()});
    return Grouping::by_leaders(std::move(roots));
}

}  // namespace krylith::detail
