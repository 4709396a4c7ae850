// Coarsening by heavy edges (Karypis and Kumar, "A fast and high quality multilevel scheme for
// partitioning irregular graphs", 1998). In each round, two vertices pair up if they ask each
// other.

#include <krylith/kernels/passes.hpp>

#include "formats/ordering/steps.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct Partners {
    GraphView graph;
    const int *part, *limits;
    int salt;

    /// The best neighbour that `suits`, or -1. An edge ranks the same from both of its ends.
    template <class Suits>
    KRYLITH_FUNCTION int best_for(Index v, const Suits& suits) const {
        const int own = graph.weights[v], room = limits[part[v]] - own;
        const std::uint32_t own_lot = scrambled(static_cast<int>(v), salt);
        int best = -1;
        float best_rating = 0;
        std::uint32_t best_lot = 0;
        for (Index k = graph.offsets[v]; k < graph.offsets[v + 1]; ++k) {
            const int u = graph.neighbours[k];
            if (!suits(u) || graph.weights[u] > room) continue;
            const auto edge = static_cast<float>(graph.edge_weights[k]);
            const float rating =
                edge * edge / (static_cast<float>(own) * static_cast<float>(graph.weights[u]));
            const std::uint32_t lot = own_lot + scrambled(u, salt);
            if (rating < best_rating || (rating == best_rating && lot < best_lot)) continue;
            best = u;
            best_rating = rating;
            best_lot = lot;
        }
        return best;
    }
};

struct AskNeighbour {
    Partners partners;
    const int* pair_plus_one;
    int* asked;

    KRYLITH_FUNCTION void operator()(Index v) const {
        const int* pair = pair_plus_one;
        asked[v] = pair[v] != 0 ? -1 : partners.best_for(v, [pair](int u) { return pair[u] == 0; });
    }
};

struct PairUp {
    const int* asked;
    int* pair_plus_one;

    KRYLITH_FUNCTION void operator()(Index v) const {
        const int u = asked[v];
        if (u >= 0 && asked[u] == v) pair_plus_one[v] = (u < v ? u : static_cast<int>(v)) + 1;
    }
};

/// Without this, a star would lose only one vertex on each level.
struct JoinPair {
    Partners partners;
    const int* pair_plus_one;
    int* leaders;

    KRYLITH_FUNCTION void operator()(Index v) const {
        const int* pair = pair_plus_one;
        const int u = pair[v] != 0 ? static_cast<int>(v)
                                   : partners.best_for(v, [pair](int w) { return pair[w] != 0; });
        leaders[v] = u < 0 ? static_cast<int>(v) : pair[u] - 1;
    }
};

}  // namespace

Grouping match_neighbours(const VertexGraph& graph, const Labels& part, const Labels& limits,
                          int salt) {
    constexpr int rounds = 3;
    const Device& device = graph.device();
    const Partners partners{graph.view(), part.data(), limits.data(), salt};
    Labels pairs = zeros(device, graph.order()), asked(device, graph.order());
    for (int round = 0; round < rounds; ++round) {
        for_each(device, graph.order(), AskNeighbour{partners, pairs.data(), asked.data()});
        for_each(device, graph.order(), PairUp{asked.data(), pairs.data()});
    }
    Labels leaders = std::move(asked);
    for_each(device, graph.order(), JoinPair{partners, pairs.data(), leaders.data()});
    return Grouping::by_leaders(std::move(leaders));
}

}  // namespace krylith::detail
