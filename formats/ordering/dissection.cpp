// The graph is cut level by level. On each level, all connected components that are still large are
// cut at once, and the small ones become leaves.

#include "formats/ordering/dissection.hpp"

#include <bit>
#include <cmath>

#include <krylith/kernels/sums.hpp>

#include "device/atomic.hpp"
#include "device/total.hpp"
#include "formats/ordering/steps.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Meshes of 2^30 vertices need fewer levels, and a path of so many sides fits an `int`.
constexpr int deepest = 25;

/// What is known of each vertex of the reduced graph.
struct Positions {
    /// The sides that it has fallen on, as bits behind a leading 1.
    int* path;
    /// Its part on the present level, or one of the two marks.
    int* part;
    /// A number for the leaf or the separator that it has ended in, and -1 if that is no leaf.
    int *block, *leaf;

    static constexpr int is_separator = -1, is_leaf = -2;
};

struct StartAtRoot {
    Positions at;
    int* origin;
    KRYLITH_FUNCTION void operator()(Index v) const {
        at.path[v] = 1;
        at.leaf[v] = -1;
        origin[v] = static_cast<int>(v);
    }
};

struct CountMembers {
    const int* group;
    int* counts;
    KRYLITH_FUNCTION void operator()(Index v) const {
        if (group[v] >= 0) add_atomically(counts[group[v]], 1);
    }
};

struct LeadIfLarge {
    const int* sizes;
    int* leaders;
    KRYLITH_FUNCTION void operator()(Index c) const {
        leaders[c] = sizes[c] > largest_leaf ? static_cast<int>(c) : -1;
    }
};

struct SettleLeaves {
    Positions at;
    const int *origin, *component, *part_of_component;
    int first_block;
    int *leaders, *part;

    KRYLITH_FUNCTION void operator()(Index v) const {
        const int own = origin[v], c = component[v], p = c < 0 ? -1 : part_of_component[c];
        leaders[v] = p < 0 ? -1 : static_cast<int>(v);
        part[v] = p < 0 ? 0 : p;
        if (c < 0) return;
        at.block[own] = first_block + c;
        at.part[own] = p < 0 ? Positions::is_leaf : p;
        if (p < 0) at.leaf[own] = first_block + c;
    }
};

/// Adds each separator's vertex to the border of the parts that it touches.
struct WeighBorders {
    GraphView graph;
    const int* part;
    int* borders;

    KRYLITH_FUNCTION void operator()(Index v) const {
        for (int last = -1; part[v] == Positions::is_separator;) {
            int next = INT32_MAX;
            for (Index k = graph.offsets[v]; k < graph.offsets[v + 1]; ++k) {
                const int p = part[graph.neighbours[k]];
                next = p > last && p < next ? p : next;
            }
            if (next == INT32_MAX) return;
            add_atomically(borders[last = next], graph.weights[v]);
        }
    }
};

struct TakeSides {
    Positions at;
    const int *origin, *part, *weights;
    /// Without them, all that is left is a separator.
    const int* sides;
    int *cut, *separators;

    KRYLITH_FUNCTION void operator()(Index v) const {
        const int own = origin[v], side = sides != nullptr ? sides[v] : in_separator;
        cut[v] = side == in_separator ? 1 : 0;
        if (side != in_separator) {
            at.path[own] = 2 * at.path[own] + side;
            return;
        }
        at.part[own] = Positions::is_separator;
        add_atomically(separators[part[v]], weights[v]);
    }
};

/// A separator becomes a full block, joined to all of its part's border.
struct FillOfSeparator {
    const int *separators, *borders;
    int dense_rows;

    KRYLITH_FUNCTION Sums<double, 3> operator()(Index p) const {
        const double own = separators[p], border = borders[p] + dense_rows, both = own + border;
        return {own * (border + (own + 1) / 2), (both * both * both - border * border * border) / 3,
                own};
    }
};

KRYLITH_FUNCTION int depth_of(int path) {
    int depth = 0;
    while (path >> (depth + 1) != 0) ++depth;
    return depth;
}

/// A leaf that ended early hangs at the bottom of the tree, below the path that it took.
struct KeyByPath {
    Positions at;
    const int* rank_by_block;
    Index* keys;
    int* nodes;

    KRYLITH_FUNCTION void operator()(Index v) const {
        int path = at.path[v], depth = depth_of(path);
        for (; at.leaf[v] >= 0 && depth < tree_bottom; ++depth)
            path = 2 * path + static_cast<int>(scrambled(at.leaf[v], depth) & 1);
        const int sides = path - (1 << depth), top = depth < tree_bottom ? depth : tree_bottom;
        nodes[v] = tree_node(top, sides >> (depth - top));
        // Within a node of the tree, each separator follows all that lies below it.
        const int below = sides & ((1 << (depth - top)) - 1);
        const Index last = ((Index{below} + 1) << (deepest - tree_bottom - (depth - top))) - 1;
        const Index key =
            ((Index{nodes[v]} << (deepest - tree_bottom)) + last) * 32 + deepest - depth;
        keys[v] = (key << 30) + rank_by_block[v];
    }
};

struct KeyByBlock {
    const int *block, *ranks;
    Index* keys;
    KRYLITH_FUNCTION void operator()(Index v) const {
        keys[v] = Index{block[v]} * largest_leaf + ranks[v];
    }
};

class Dissector {
public:
    explicit Dissector(const ReducedGraph& reduced)
        : whole_(reduced.graph()),
          device_(whole_.device()),
          dense_rows_(reduced.dense_rows()),
          path_(device_, whole_.order()),
          part_(device_, whole_.order()),
          block_(device_, whole_.order()),
          leaf_(device_, whole_.order()),
          origin_(device_, whole_.order()),
          cut_(zeros(device_, whole_.order())),
          ranks_(reduced.weak().clone()) {
        for_each(device_, whole_.order(), StartAtRoot{at(), origin_.data()});
        for (int depth = 0; cut_level(depth);) ++depth;
        const Fill of_leaves =
            order_leaves(whole_, {leaf_.clone(), blocks_}, reduced.weak(), ranks_);
        fill.entries += of_leaves.entries;
        fill.flops += of_leaves.flops;
    }

    Placement placement() const {
        const int count = whole_.order();
        IndexArray by_block(device_, count, true), by_path(device_, count, true);
        for_each(device_, count, KeyByBlock{block_.data(), ranks_.data(), wide_numbers(by_block)});
        const Labels ranks = ranks_of(std::move(by_block), Index{blocks_} * largest_leaf);
        Labels nodes(device_, count);
        for_each(device_, count,
                 KeyByPath{at(), ranks.data(), wide_numbers(by_path), nodes.data()});
        return {ranks_of(std::move(by_path), Index{1} << (deepest + 36)), std::move(nodes)};
    }

    Fill fill{};
    /// The weight of the separators on the first level, and of what no level could cut.
    double top_weight = 0, uncut_weight = 0;

private:
    Positions at() const { return {path_.data(), part_.data(), block_.data(), leaf_.data()}; }

    /// Takes the last level's separators and the new leaves out of the graph, and returns the
    /// parts.
    Grouping take_large_components() {
        const VertexGraph& graph = live_ ? *live_ : whole_;
        const Grouping components = components_of(graph, cut_);
        Labels sizes = zeros(device_, components.count), leaders(device_, components.count);
        for_each(device_, graph.order(), CountMembers{components.group.data(), sizes.data()});
        for_each(device_, components.count, LeadIfLarge{sizes.data(), leaders.data()});
        const Grouping large = Grouping::by_leaders(std::move(leaders));
        Labels staying(device_, graph.order()), part(device_, graph.order());
        for_each(device_, graph.order(),
                 SettleLeaves{at(), origin_.data(), components.group.data(), large.group.data(),
                              blocks_, staying.data(), part.data()});
        blocks_ += components.count;
        const Grouping kept = Grouping::by_leaders(std::move(staying));
        origin_ = kept.largest(origin_);
        live_ = VertexGraph::contracted(graph.view(), kept);
        return {kept.largest(part), large.count};
    }

    /// False if nothing was left to cut.
    bool cut_level(int depth) {
        const Grouping parts = take_large_components();
        if (parts.count == 0) return false;
        const VertexGraph& graph = live_.value();
        const Labels borders = zeros(device_, parts.count),
                     separators = zeros(device_, parts.count);
        for_each(device_, whole_.order(),
                 WeighBorders{whole_.view(), part_.data(), borders.data()});
        const Labels sides =
            depth < deepest ? find_separators(graph, parts, 100 * depth) : Labels(device_);
        cut_ = Labels(device_, graph.order());
        for_each(device_, graph.order(),
                 TakeSides{at(), origin_.data(), parts.group.data(), graph.weights.data(),
                           sides.data(), cut_.data(), separators.data()});
        const auto sums = total(device_, parts.count,
                                FillOfSeparator{separators.data(), borders.data(), dense_rows_});
        fill.entries += sums[0];
        fill.flops += sums[1];
        if (depth == 0) top_weight = sums[2];
        if (depth == deepest) uncut_weight = sums[2];
        return true;
    }

    const VertexGraph& whole_;
    Device device_;
    int dense_rows_, blocks_ = 0;
    Labels path_, part_, block_, leaf_;
    /// The graph of the present level, with each vertex's number in the whole and whether it is
    /// cut.
    std::optional<VertexGraph> live_;
    Labels origin_, cut_;
    /// In a separator, the weak vertices come last.
    Labels ranks_;
};

/// Also gives the terms of a checksum.
struct MarkWeak {
    const int* partners;
    int* weak;

    KRYLITH_FUNCTION std::uint64_t operator()(Index row) const {
        if (weak != nullptr) weak[row] = partners[row] != 0 ? 1 : 0;
        const auto own = static_cast<int>(row);
        return partners[row] == 0
                   ? 0
                   : std::uint64_t{scrambled(own, 0)} << 32 | scrambled(partners[row], own);
    }
};

/// A weak row moves behind its partner. A few can afford to follow all their strong neighbours,
/// which leaves no pivot zero (Bridson, "An ordering method for the direct solution of saddle-point
/// matrices", 2007). A neighbour that comes later lies on the way to the root.
struct FollowPartner {
    PatternView pattern;
    bool follows_all;
    /// No row follows a dense one.
    Index first_dense;
    const int *partners, *places;
    int* nodes;
    Index* keys;

    KRYLITH_FUNCTION void operator()(Index row) const {
        Index last = row;
        for (Index k = pattern.offsets[row]; partners[row] != 0 && k < pattern.offsets[row + 1];
             ++k) {
            const Index other = pattern.columns[k];
            if ((follows_all ? partners[other] == 0 : other == partners[row] - 1) &&
                places[other] > places[last] && places[other] < first_dense)
                last = other;
        }
        keys[row] = 2 * Index{places[last]} + (last != row ? 1 : 0);
        if (last != row) nodes[row] = nodes[last];
    }
};

struct ListRows {
    const int *places, *nodes;
    int *order, *tree;

    KRYLITH_FUNCTION void operator()(Index row) const {
        order[places[row]] = static_cast<int>(row);
        add_atomically(tree[nodes[row]], 1);
    }
};

}  // namespace

Dissection dissect(const Pattern& pattern, const Labels& partners) {
    const Device& device = pattern.device();
    const Labels weak = zeros(device, pattern.rows);
    const auto checksum = total(device, partners.size(), MarkWeak{partners.data(), weak.data()});
    const ReducedGraph reduced(pattern, weak);
    const Dissector dissector(reduced);
    auto [places, nodes] = reduced.expanded(dissector.placement());
    if (partners.size() > 0) {
        IndexArray keys(device, pattern.rows, true);
        for_each(
            device, pattern.rows,
            FollowPartner{pattern.view(), are_few_constraints(total_of<Index>(weak), pattern.rows),
                          pattern.rows - reduced.dense_rows(), partners.data(), places.data(),
                          nodes.data(), wide_numbers(keys)});
        places = ranks_of(std::move(keys), 2 * pattern.rows);
    }
    const Labels order(device, pattern.rows), tree = zeros(device, tree_size);
    for_each(device, pattern.rows,
             ListRows{places.data(), nodes.data(), order.data(), tree.data()});

    const auto rows = static_cast<double>(pattern.rows);
    const double dense = reduced.dense_rows(), peeled = reduced.peeled_entries();
    const Fill fill{dissector.fill.entries + peeled + dense * dense / 2,
                    dissector.fill.flops + peeled * peeled / rows + dense * dense * dense / 3};
    // A cube of nodes is cut by one face of it, which is as thick as its stencil reaches.
    const double face = std::cbrt(rows * static_cast<double>(pattern.entries()));
    return {order.to_host(), tree.to_host(), fill,
            dissector.uncut_weight == 0 && dissector.top_weight + dense < face, checksum};
}

const Dissection& dissect_once(std::shared_ptr<const Dissection>& kept, const Pattern& pattern,
                               const Labels& partners) {
    if (!kept || kept->checksum_of_partners !=
                     total(pattern.device(), partners.size(), MarkWeak{partners.data(), nullptr}))
        kept = std::make_shared<const Dissection>(dissect(pattern, partners));
    return *kept;
}

}  // namespace krylith::detail
