// Multilevel vertex separators. They are refined by sweeps that move the separator towards one side
// only (Hendrickson and Rothberg, "Improving the run time and quality of nested dissection
// ordering", 1998), so that all of its best moves can be made at once. Several trials run side by
// side as the columns of each pass, until the graph is large enough to fill the device by itself.

#include <krylith/kernels/passes.hpp>

#include "device/atomic.hpp"
#include "formats/ordering/steps.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A sweep begins in round 1, and notes when each vertex enters the separator. It has then not yet
/// reached those `ahead`.
constexpr int ahead = 0, first_round = 1, behind = INT32_MAX;

/// The weights of a part's two sides and of its separator.
struct Cut {
    int behind, separator, ahead;

    /// Small for a light separator between sides of like weight.
    KRYLITH_FUNCTION float cost() const {
        const float skew = static_cast<float>(behind - ahead) /
                           static_cast<float>(behind + separator + ahead),
                    balance = 1 - skew * skew + 1e-6F;
        return static_cast<float>(separator) / (balance * balance);
    }
};

/// What one round did to one part.
struct Round {
    int entered, left;
    /// INT32_MAX less the least growth of the separator that a move offered, or 0 for none.
    int best_offer;
};

struct Sweep {
    GraphView graph;
    const int* part;
    int parts, rounds;
    /// For each trial and vertex, the round in which it entered the separator, and in which it
    /// left.
    int *entered, *left;
    /// For each trial and part.
    Cut* cuts;
    Round* history;
    int* best_round;

    KRYLITH_FUNCTION Index slot(Index trial, Index v) const { return trial * parts + part[v]; }
};

/// Separator vertices step behind it, and pull their neighbours ahead into it. While none can do so
/// for free, the cheapest do, which lets the sweep climb out of a local minimum.
struct Advance {
    Sweep sweep;
    int round;
    bool moves_all;

    KRYLITH_FUNCTION void operator()(Index v, Index trial) const {
        const GraphView& graph = sweep.graph;
        int* const entered = sweep.entered + trial * graph.order;
        const int since = peek_cached(entered[v]);
        if (since == ahead || since >= round || sweep.left[trial * graph.order + v] != 0) return;
        // Neighbours that others pull in meanwhile count as still ahead, so no race matters.
        int growth = -graph.weights[v];
        for (Index k = graph.offsets[v]; k < graph.offsets[v + 1]; ++k) {
            const int u = graph.neighbours[k], when = peek_cached(entered[u]);
            growth += when == ahead || when == round ? graph.weights[u] : 0;
        }
        Round* const now = sweep.history + sweep.slot(trial, v) * sweep.rounds + round - 1;
        const Round before = now[-1];
        const bool was_stuck = before.left == 0 && before.best_offer != 0;
        const int allowed = was_stuck ? INT32_MAX - before.best_offer + graph.weights[v] / 2 : 0;
        if (growth > allowed && !moves_all) {
            if (peek_cached(now->best_offer) < INT32_MAX - growth)
                raise_atomically(now->best_offer, INT32_MAX - growth);
            return;
        }
        sweep.left[trial * graph.order + v] = round;
        int pulled = 0;
        for (Index k = graph.offsets[v]; k < graph.offsets[v + 1]; ++k) {
            const int u = graph.neighbours[k];
            if (peek_cached(entered[u]) == ahead && claim_atomically(entered[u], round) == ahead)
                pulled += graph.weights[u];
        }
        add_atomically(now->left, graph.weights[v]);
        if (pulled != 0) add_atomically(now->entered, pulled);
    }
};

/// Also turns the cut round, for a sweep the other way.
struct FindBestRound {
    Sweep sweep;

    KRYLITH_FUNCTION void operator()(Index slot) const {
        Cut cut = sweep.cuts[slot], best = cut;
        int best_round = first_round;
        for (int round = first_round + 1; round <= sweep.rounds; ++round) {
            Round& done = sweep.history[slot * sweep.rounds + round - 1];
            cut = {cut.behind + done.left, cut.separator + done.entered - done.left,
                   cut.ahead - done.entered};
            done = {};
            if (cut.separator == 0 || cut.cost() > best.cost()) continue;
            best = cut;
            best_round = round;
        }
        sweep.cuts[slot] = {best.ahead, best.separator, best.behind};
        sweep.best_round[slot] = best_round;
    }
};

struct RewindAndTurn {
    Sweep sweep;

    KRYLITH_FUNCTION void operator()(Index v, Index trial) const {
        const Index k = trial * sweep.graph.order + v;
        const int best = sweep.best_round[sweep.slot(trial, v)], entered = sweep.entered[k],
                  left = sweep.left[k];
        sweep.entered[k] = entered == behind || (left != 0 && left <= best) ? ahead
                           : entered == ahead || entered > best             ? behind
                                                                            : first_round;
        sweep.left[k] = 0;
    }
};

struct WeighParts {
    const int *part, *weights;
    int* sums;
    KRYLITH_FUNCTION void operator()(Index v) const { add_atomically(sums[part[v]], weights[v]); }
};

struct DivideUp {
    const int* whole;
    int pieces;
    int* shares;
    KRYLITH_FUNCTION void operator()(Index p) const { shares[p] = whole[p] / pieces + 1; }
};

/// In each trial and part, the vertex with the highest lot is the first separator.
struct Seed {
    Sweep sweep;
    const int* part_weights;
    int salt;
    bool from_corner, draws;

    KRYLITH_FUNCTION void operator()(Index v, Index trial) const {
        const Index slot = sweep.slot(trial, v);
        // A vertex with few neighbours lies at a corner. The lot ends with the vertex's own number,
        // so that no two are the same.
        const int degree = sweep.graph.degree(v),
                  rank = from_corner && degree < 15 ? 15 - degree : 0;
        const auto chance =
            static_cast<int>(scrambled(static_cast<int>(v), salt + static_cast<int>(trial)) >> 5);
        const int lot = (rank << 27 | chance) >> vertex_bits << vertex_bits | static_cast<int>(v);
        if (draws) return raise_atomically(sweep.best_round[slot], lot);
        if (sweep.best_round[slot] != lot) return;
        const int own = sweep.graph.weights[v];
        sweep.entered[trial * sweep.graph.order + v] = first_round;
        sweep.cuts[slot] = {0, own, part_weights[sweep.part[v]] - own};
    }
    int vertex_bits = static_cast<int>(std::bit_width(static_cast<unsigned>(sweep.graph.order)));
};

/// Of the trials whose numbers differ by multiples of `to`, the best one goes on.
struct KeepBetterTrial {
    const Cut* cuts;
    int parts, from, to;
    Cut* kept;
    int* source;

    KRYLITH_FUNCTION void operator()(Index p, Index trial) const {
        Index best = trial;
        for (Index other = trial + to; other < from; other += to)
            best = cuts[other * parts + p].cost() < cuts[best * parts + p].cost() ? other : best;
        kept[trial * parts + p] = cuts[best * parts + p];
        source[trial * parts + p] = static_cast<int>(best);
    }
};

struct TakeCoarseSide {
    const int *group, *part, *source, *coarse;
    int order, coarse_order, parts;
    int* fine;

    KRYLITH_FUNCTION void operator()(Index v, Index trial) const {
        const Index from = source[trial * parts + part[v]];
        fine[trial * order + v] = coarse[from * coarse_order + (group != nullptr ? group[v] : v)];
    }
};

struct NameSide {
    int* state;
    KRYLITH_FUNCTION void operator()(Index v) const {
        state[v] = state[v] == behind ? left_side : state[v] == ahead ? right_side : in_separator;
    }
};

template <class Item>
Array<Item> joined(const Array<Item>& first, const Array<Item>& second) {
    Array<Item> both(first.device(), first.size() + second.size());
    copy_within(first.device(), both.data(), first.data(), first.bytes());
    copy_within(first.device(), both.data() + first.size(), second.data(), second.bytes());
    return both;
}

/// The trials' separators on one level.
class Trials {
public:
    /// Grows one side from a random vertex of each part, for so many rounds.
    Trials(const VertexGraph& graph, const Labels& part, const Labels& part_weights, int count,
           int salt, bool from_corner, int rounds)
        : graph_(&graph),
          part_(&part),
          parts_(static_cast<int>(part_weights.size())),
          count_(count),
          entered_(zeros(graph.device(), Index{count} * graph.order())),
          cuts_(graph.device(), Index{count} * parts_) {
        const Labels lots = zeros(graph.device(), cuts_.size());
        const Sweep sweep{graph.view(), part.data(),  parts_,  0,          entered_.data(),
                          nullptr,      cuts_.data(), nullptr, lots.data()};
        for (const bool draws : {true, false})
            for_each(graph.device(), graph.order(), count,
                     Seed{sweep, part_weights.data(), salt, from_corner, draws});
        refine(1, rounds, true);
    }

    void refine(int sweeps, int rounds, bool moves_all = false) {
        const Device& device = graph_->device();
        const Labels left = zeros(device, entered_.size()), best_round(device, cuts_.size());
        Array<Round> history(device, cuts_.size() * rounds);
        history.clear();
        const Sweep sweep{graph_->view(), part_->data(),   parts_,
                          rounds,         entered_.data(), left.data(),
                          cuts_.data(),   history.data(),  best_round.data()};
        for (int k = 0; k < sweeps; ++k) {
            for (int round = first_round + 1; round <= rounds; ++round)
                for_each(device, graph_->order(), count_, Advance{sweep, round, moves_all});
            for_each(device, cuts_.size(), FindBestRound{sweep});
            for_each(device, graph_->order(), count_, RewindAndTurn{sweep});
        }
    }

    /// Takes the best `count` trials to a finer graph, or without a `group` keeps them on this one.
    void move_to(const VertexGraph& graph, const Labels& part, const int* group, int count) {
        const Device& device = graph.device();
        Array<Cut> cuts(device, Index{count} * parts_);
        Labels source(device, cuts.size()), entered(device, Index{count} * graph.order());
        for_each(device, parts_, count,
                 KeepBetterTrial{cuts_.data(), parts_, count_, count, cuts.data(), source.data()});
        for_each(device, graph.order(), count,
                 TakeCoarseSide{group, part.data(), source.data(), entered_.data(), graph.order(),
                                graph_->order(), parts_, entered.data()});
        graph_ = &graph;
        part_ = &part;
        count_ = count;
        entered_ = std::move(entered);
        cuts_ = std::move(cuts);
    }

    void append(const Trials& other) {
        entered_ = joined(entered_, other.entered_);
        cuts_ = joined(cuts_, other.cuts_);
        count_ += other.count_;
    }

    Labels sides() && {
        move_to(*graph_, *part_, nullptr, 1);
        for_each(entered_.device(), entered_.size(), NameSide{entered_.data()});
        return std::move(entered_);
    }

private:
    const VertexGraph* graph_;
    const Labels* part_;
    int parts_, count_;
    Labels entered_;
    Array<Cut> cuts_;
};

struct CoarseLevel {
    /// From the finer level.
    Grouping groups;
    VertexGraph graph;
    Labels part;
};

/// The vertices along one edge of an average part, if that is a cube. A step in a separator moves
/// by one vertex in a round.
int edge_of(const VertexGraph& graph, const Grouping& parts) {
    return static_cast<int>(std::cbrt(static_cast<double>(graph.order()) / parts.count));
}

Trials cut_by_levels(const VertexGraph& graph, const Grouping& parts, const Labels& weights,
                     int salt) {
    constexpr int coarsest_pieces = 40, most_trials = 16;
    const Labels limits(graph.device(), parts.count);
    for_each(graph.device(), parts.count, DivideUp{weights.data(), coarsest_pieces, limits.data()});
    std::vector<CoarseLevel> levels;
    const auto graph_at = [&](std::size_t k) -> const VertexGraph& {
        return k == 0 ? graph : levels[k - 1].graph;
    };
    const auto part_at = [&](std::size_t k) -> const Labels& {
        return k == 0 ? parts.group : levels[k - 1].part;
    };
    std::size_t k = 0;
    for (;; ++k) {
        Grouping groups =
            match_neighbours(graph_at(k), part_at(k), limits, salt + static_cast<int>(k));
        if (groups.count > 0.7 * graph_at(k).order()) break;
        VertexGraph coarse = VertexGraph::contracted(graph_at(k).view(), groups);
        Labels part = groups.largest(part_at(k));
        levels.push_back({std::move(groups), std::move(coarse), std::move(part)});
    }

    const auto count_at = [&](std::size_t level) {
        return static_cast<int>(
            std::min<Index>(Index{4} * graph.order() / graph_at(level).order(), most_trials));
    };
    Trials trials(graph_at(k), part_at(k), weights, count_at(k), salt, false, 12);
    for (; k > 0; --k) {
        trials.refine(2, 6 + edge_of(graph_at(k), parts) / 4);
        trials.move_to(graph_at(k - 1), part_at(k - 1), levels[k - 1].groups.group.data(),
                       count_at(k - 1));
    }
    trials.refine(4, 6 + edge_of(graph, parts));
    return trials;
}

}  // namespace

Labels find_separators(const VertexGraph& graph, const Grouping& parts, int salt) {
    const Labels weights = zeros(graph.device(), parts.count);
    for_each(graph.device(), graph.order(),
             WeighParts{parts.group.data(), graph.weights.data(), weights.data()});
    Trials trials = cut_by_levels(graph, parts, weights, salt);
    // Where vertices have few neighbours, the fronts of a search may be much thinner than any cut
    // that coarser graphs can show.
    Trials fronts(graph, parts.group, weights, 2, salt, true, 4 + 2 * edge_of(graph, parts));
    fronts.move_to(graph, parts.group, nullptr, 1);
    fronts.refine(2, 6);
    trials.append(fronts);
    return std::move(trials).sides();
}

}  // namespace krylith::detail
