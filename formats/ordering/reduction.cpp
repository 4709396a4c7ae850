// Before a graph is cut, its nodes are merged, and its dense rows and loose ends are set aside.

#include <cmath>

#include "device/total.hpp"
#include "formats/ordering/steps.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Over all rows it adds up to zero if the pattern is symmetric, and hardly ever otherwise.
struct MirrorImbalance {
    PatternView pattern;

    KRYLITH_FUNCTION std::uint64_t operator()(Index k) const {
        const auto i = static_cast<int>(pattern.row_of(k)),
                   j = static_cast<int>(pattern.columns[k]);
        return scramble(i) * scrambled(j, 3) - scramble(j) * scrambled(i, 3);
    }
};

struct LeadUnlessDense {
    GraphView rows;
    const int* column_lengths;
    int limit;
    int* leaders;

    KRYLITH_FUNCTION Index operator()(Index v) const {
        const bool is_dense =
            rows.degree(v) > limit || (column_lengths != nullptr && column_lengths[v] > limit);
        leaders[v] = is_dense ? -1 : static_cast<int>(v);
        return is_dense ? 1 : 0;
    }
};

/// The unknowns of a node have the same neighbours, if each counts itself (Ashcraft, "Compressed
/// graphs and the minimum degree algorithm", 1995).
struct SumNeighbourhood {
    GraphView graph;
    const int* kept;
    std::uint64_t* sums;

    KRYLITH_FUNCTION void operator()(Index v) const {
        std::uint64_t sum = scramble(v);
        for (Index k = graph.offsets[v]; kept[v] >= 0 && k < graph.offsets[v + 1]; ++k) {
            const int u = graph.neighbours[k];
            sum += u != v && kept[u] >= 0 ? scramble(u) : 0;
        }
        sums[v] = sum;
    }
};

struct FollowFirstTwin {
    GraphView graph;
    const std::uint64_t* sums;
    int* leaders;

    KRYLITH_FUNCTION void operator()(Index v) const {
        int leader = leaders[v];
        for (Index k = graph.offsets[v]; leader >= 0 && k < graph.offsets[v + 1]; ++k) {
            const int u = graph.neighbours[k];
            if (u < leader && sums[u] == sums[v]) leader = u;
        }
        leaders[v] = leader;
    }
};

struct Negate {
    const int* flags;
    int* negated;
    KRYLITH_FUNCTION void operator()(Index v) const { negated[v] = flags[v] == 0 ? 1 : 0; }
};

Labels negated(const Labels& flags) {
    Labels result(flags.device(), flags.size());
    for_each(flags.device(), flags.size(), Negate{flags.data(), result.data()});
    return result;
}

/// To eliminate a vertex with one or two neighbours is to merge it into either. No two neighbours
/// go in one round.
struct Peel {
    GraphView graph;
    const int* weak;
    int salt;
    int *leaders, *peeled;

    KRYLITH_FUNCTION bool may_go(int v) const {
        return weak[v] == 0 && graph.degree(v) >= 1 && graph.degree(v) <= 2;
    }
    KRYLITH_FUNCTION Index operator()(Index own) const {
        const auto v = static_cast<int>(own);
        bool goes = may_go(v);
        int lowest = INT32_MAX;
        for (Index k = graph.offsets[v]; goes && k < graph.offsets[v + 1]; ++k) {
            const int u = graph.neighbours[k];
            goes = !may_go(u) || scrambled(u, salt) < scrambled(v, salt);
            lowest = u < lowest ? u : lowest;
        }
        leaders[v] = goes ? lowest : v;
        return peeled[v] = goes ? 1 : 0;
    }
};

/// A vertex that is gone adds no weight, and has strengthened its neighbours' pivots. Returns the
/// entries in the columns of such a vertex.
struct DescribeSurvivors {
    GraphView graph;
    const int *weak, *peeled, *group;
    int *weights, *still_weak;

    KRYLITH_FUNCTION Index operator()(Index v) const {
        bool is_weak = weak[v] != 0;
        Index border = 0;
        for (Index k = graph.offsets[v]; (is_weak || peeled[v] != 0) && k < graph.offsets[v + 1];
             ++k) {
            is_weak = is_weak && peeled[graph.neighbours[k]] == 0;
            border += graph.weights[graph.neighbours[k]];
        }
        const Index own = graph.weights[v];
        if (peeled[v] != 0) return own * border + own * (own + 1) / 2;
        weights[group[v]] = graph.weights[v];
        still_weak[group[v]] = is_weak ? 1 : 0;
        return 0;
    }
};

/// In a node, the rows with strong pivots come first.
struct KeyByNode {
    const int *group, *is_strong, *places, *nodes;
    int groups;
    Index* keys;
    int* own_nodes;

    KRYLITH_FUNCTION void operator()(Index row) const {
        const int g = group[row];
        keys[row] = g < 0 ? 2 * Index{groups} : 2 * Index{places[g]} + 1 - is_strong[row];
        own_nodes[row] = g < 0 ? tree_size - 1 : nodes[g];
    }
};

/// A peeled vertex opens a leaf of the tree below its first neighbour. Beside that neighbour, it
/// would split a block of like columns.
struct KeyByNeighbour {
    GraphView graph;
    const int *group, *peeled, *places, *nodes;
    Index* keys;
    int* own_nodes;

    KRYLITH_FUNCTION void operator()(Index v) const {
        int anchor = group[v];
        for (Index k = graph.offsets[v]; peeled[v] != 0 && k < graph.offsets[v + 1]; ++k) {
            const int other = group[graph.neighbours[k]];
            anchor = places[other] < places[anchor] ? other : anchor;
        }
        int node = nodes[anchor];
        for (int depth = 0; peeled[v] != 0 && depth < tree_bottom; ++depth) {
            if (node >= tree_node(depth, 0))
                node = tree_node(depth + 1, 2 * (node - tree_node(depth, 0)) +
                                                static_cast<int>(scrambled(anchor, depth) & 1));
        }
        own_nodes[v] = node;
        keys[v] = (Index{2 * node + 1 - peeled[v]} << 31) + places[anchor];
    }
};

struct ComposeGroups {
    const int* second;
    int* first;
    KRYLITH_FUNCTION void operator()(Index v) const {
        if (first[v] >= 0) first[v] = second[first[v]];
    }
};

/// `leaders` says which vertices are kept.
Grouping nodes_of(const GraphView& graph, Labels leaders) {
    const Device device = leaders.device();
    const Array<std::uint64_t> sums(device, graph.order);
    for_each(device, graph.order, SumNeighbourhood{graph, leaders.data(), sums.data()});
    for_each(device, graph.order, FollowFirstTwin{graph, sums.data(), leaders.data()});
    return Grouping::by_leaders(std::move(leaders));
}

}  // namespace

ReducedGraph::ReducedGraph(const Pattern& pattern, const Labels& weak_rows) {
    merge_nodes(pattern, weak_rows);
    while (peel()) {
    }
}

void ReducedGraph::merge_nodes(const Pattern& pattern, const Labels& weak_rows) {
    const Device& device = pattern.device();
    const Array<Index> offsets(device, pattern.rows + 1);
    for_each(device, offsets.size(),
             CopyIndices{pattern.offsets.pointer(), {offsets.data(), true}});
    const GraphView rows{static_cast<int>(pattern.rows), offsets.data(), numbers(pattern.columns),
                         nullptr, nullptr};
    const bool is_symmetric =
        total(device, pattern.entries(), MirrorImbalance{pattern.view()}) == 0;
    const Labels columns = is_symmetric ? Labels(device) : column_lengths(pattern);
    // A row that is longer than a separator of a 2-D mesh would join the parts of every cut.
    const Index usual = pattern.entries() / pattern.rows;
    const auto limit = static_cast<int>(std::max<double>(10 * usual + 50, std::sqrt(pattern.rows)));
    Labels leaders(device, rows.order);
    dense_rows_ = static_cast<int>(
        total(device, rows.order, LeadUnlessDense{rows, columns.data(), limit, leaders.data()}));

    const auto add_nodes = [&](Grouping groups, VertexGraph graph) {
        Labels strong = negated(weak_rows), weak_nodes = negated(groups.largest(strong));
        stages_.push_back(
            {std::move(groups), std::move(graph), std::move(weak_nodes), std::move(strong)});
    };
    if (is_symmetric) {
        Grouping nodes = nodes_of(rows, std::move(leaders));
        VertexGraph graph = VertexGraph::contracted(rows, nodes);
        add_nodes(std::move(nodes), std::move(graph));
    } else {
        Grouping kept = Grouping::by_leaders(std::move(leaders));
        const VertexGraph both_ways = VertexGraph::contracted(rows, kept, true);
        Labels all(device, kept.count);
        copy_within(device, all.data(), counting(device, kept.count).data(), all.bytes());
        const Grouping nodes = nodes_of(both_ways.view(), std::move(all));
        for_each(device, rows.order, ComposeGroups{nodes.group.data(), kept.group.data()});
        kept.count = nodes.count;
        add_nodes(std::move(kept), VertexGraph::contracted(both_ways.view(), nodes));
    }
}

bool ReducedGraph::peel() {
    const Device device = graph().device();
    const GraphView fine = graph().view();
    Labels targets(device, fine.order), peeled(device, fine.order);
    const auto salt = static_cast<int>(stages_.size());
    if (total(device, fine.order, Peel{fine, weak().data(), salt, targets.data(), peeled.data()}) <=
        fine.order / 50)
        return false;
    Grouping groups = Grouping::by_leaders(std::move(targets));
    VertexGraph rest = VertexGraph::contracted(fine, groups);
    Labels still_weak(device, groups.count);
    peeled_entries_ += static_cast<double>(
        total(device, fine.order,
              DescribeSurvivors{fine, weak().data(), peeled.data(), groups.group.data(),
                                rest.weights.data(), still_weak.data()}));
    stages_.push_back(
        {std::move(groups), std::move(rest), std::move(still_weak), std::move(peeled)});
    return true;
}

Placement ReducedGraph::expanded(Placement placement) const {
    const Device& device = graph().device();
    for (std::size_t k = stages_.size(); k-- > 0;) {
        const auto& [group, groups] = stages_[k].groups;
        const int *goes_first = stages_[k].goes_first.data(), *places = placement.places.data(),
                  *nodes = placement.nodes.data();
        IndexArray keys(device, group.size(), true);
        Labels own_nodes(device, group.size());
        if (k > 0) {
            for_each(device, group.size(),
                     KeyByNeighbour{stages_[k - 1].graph.view(), group.data(), goes_first, places,
                                    nodes, wide_numbers(keys), own_nodes.data()});
        } else {
            for_each(device, group.size(),
                     KeyByNode{group.data(), goes_first, places, nodes, groups, wide_numbers(keys),
                               own_nodes.data()});
        }
        placement = {ranks_of(std::move(keys), Index{tree_size} << 32), std::move(own_nodes)};
    }
    return placement;
}

}  // namespace krylith::detail
