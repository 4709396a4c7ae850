// All leaves are ordered at once by approximate minimum fill (Rothberg and Eisenstat, "Node
// selection strategies for bottom-up sparse matrix ordering", 1998), with each row of a leaf as a
// set of bits. The separators around a leaf count too (Pellegrini, Roman and Amestoy, "Hybridizing
// nested dissection and halo approximate minimum degree", 2000). Their vertices are hashed to bits.

#include <krylith/kernels/sums.hpp>

#include "device/atomic.hpp"
#include "device/total.hpp"
#include "device/warp.hpp"
#include "formats/ordering/steps.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A row has a bit for each vertex of its leaf, and as many for the separators.
constexpr int row_words = 2 * largest_leaf / 32;

/// The vertices of each leaf lie side by side, and a `place` is a position in that list.
struct Leaves {
    Index count;
    const int *vertex, *first_place;
    /// Word by word, so that neighbouring threads read neighbouring words.
    std::uint32_t* rows;
    /// Zero once the vertex is eliminated.
    int* bid;
    /// For each leaf and step, the highest bid.
    int* winner;

    KRYLITH_FUNCTION std::uint32_t& word(Index place, int k) const {
        return rows[k * count + place];
    }
    /// The least fill bids highest, and the bid ends with the vertex's number in its leaf.
    KRYLITH_FUNCTION static int bid_of(int fill, bool waits, int member) {
        constexpr int most = 4 * largest_leaf * largest_leaf;
        return ((waits ? 1 : 2) * most - fill) * largest_leaf + largest_leaf - 1 - member;
    }
    KRYLITH_FUNCTION void offer(Index place, int step) const {
        int& highest = winner[first_place[place] + step];
        if (peek_cached(highest) < bid[place]) raise_atomically(highest, bid[place]);
    }
};

struct KeyByLeaf {
    const int* leaf;
    int leaves;
    int* keys;
    KRYLITH_FUNCTION void operator()(Index v) const { keys[v] = leaf[v] < 0 ? leaves : leaf[v]; }
};

struct LocateMembers {
    IndexPointer sorted_leaves;
    const int* vertex;
    int *first_place, *member;

    KRYLITH_FUNCTION void operator()(Index place) const {
        const Index from = place < largest_leaf ? 0 : place - largest_leaf;
        first_place[place] =
            static_cast<int>(sorted_leaves.lower_bound(from, place, sorted_leaves[place]));
        member[vertex[place]] = static_cast<int>(place) - first_place[place];
    }
};

struct IsInLeaf {
    const int* leaf;
    KRYLITH_FUNCTION Index operator()(Index v) const { return leaf[v] >= 0 ? 1 : 0; }
};

struct StartRows {
    Leaves leaves;
    GraphView graph;
    const int *leaf, *member, *weak;

    KRYLITH_FUNCTION void operator()(Index place) const {
        const int v = leaves.vertex[place];
        for (Index k = graph.offsets[v]; k < graph.offsets[v + 1]; ++k) {
            const int u = graph.neighbours[k];
            const int bit = leaf[u] == leaf[v]
                                ? member[u]
                                : largest_leaf + static_cast<int>(scrambled(u, 0) % largest_leaf);
            leaves.word(place, bit / 32) |= 1U << bit % 32;
        }
        int degree = 0;
        for (int k = 0; k < row_words; ++k) degree += count_lanes(leaves.word(place, k));
        leaves.bid[place] = Leaves::bid_of(degree * (degree - 1) / 2, weak[v] != 0, member[v]);
        leaves.offer(place, 0);
    }
};

/// A weak pivot waits until a neighbour's elimination has added to it.
struct EliminateWinner {
    Leaves leaves;
    int step;
    int* ranks;

    KRYLITH_FUNCTION void operator()(Index place) const {
        if (leaves.bid[place] == 0) return;
        const int first = leaves.first_place[place], own = static_cast<int>(place) - first,
                  pivot = largest_leaf - 1 - leaves.winner[first + step] % largest_leaf;
        if (pivot == own) {
            leaves.bid[place] = 0;
            ranks[leaves.vertex[place]] = step;
            return;
        }
        if ((leaves.word(first + pivot, own / 32) >> own % 32 & 1) != 0) {
            int degree = 0, clique = -1;
            for (int k = 0; k < row_words; ++k) {
                const std::uint32_t added = leaves.word(first + pivot, k);
                std::uint32_t joined = leaves.word(place, k) | added;
                if (k == own / 32) joined &= ~(1U << own % 32);
                if (k == pivot / 32) joined &= ~(1U << pivot % 32);
                leaves.word(place, k) = joined;
                degree += count_lanes(joined);
                clique += count_lanes(added);
            }
            const int score = (degree * (degree - 1) - clique * (clique - 1)) / 2;
            leaves.bid[place] = Leaves::bid_of(score, false, own);
        }
        leaves.offer(place, step + 1);
    }
};

/// An eliminated row still holds its column of the factor.
struct FillOfRow {
    Leaves leaves;
    const int* weights;

    KRYLITH_FUNCTION Sums<double, 2> operator()(Index place) const {
        int degree = 0;
        for (int k = 0; k < row_words; ++k) degree += count_lanes(leaves.word(place, k));
        const double weight = weights[leaves.vertex[place]],
                     length = weight * degree + (weight + 1) / 2;
        return {weight * length, weight * length * length};
    }
};

}  // namespace

Fill order_leaves(const VertexGraph& graph, const Grouping& groups, const Labels& weak,
                  Labels& ranks) {
    const Device& device = graph.device();
    const int* leaf = groups.group.data();
    IndexArray keys(device, graph.order()), vertex = counting(device, graph.order());
    for_each(device, graph.order(), KeyByLeaf{leaf, groups.count, numbers(keys)});
    sort_by_key(keys, vertex, groups.count + 1);
    const Index count = total(device, graph.order(), IsInLeaf{leaf});
    const Labels first_place(device, count), member(device, graph.order()), bids(device, count),
        winners = zeros(device, count);
    for_each(device, count,
             LocateMembers{keys.pointer(), numbers(vertex), first_place.data(), member.data()});
    Array<std::uint32_t> rows(device, count * row_words);
    rows.clear();
    const Leaves leaves{count,       numbers(vertex), first_place.data(),
                        rows.data(), bids.data(),     winners.data()};
    for_each(device, count, StartRows{leaves, graph.view(), leaf, member.data(), weak.data()});
    for (int step = 0; step < std::min<Index>(largest_leaf, count); ++step)
        for_each(device, count, EliminateWinner{leaves, step, ranks.data()});
    const auto sums = total(device, count, FillOfRow{leaves, graph.weights.data()});
    return {sums[0], sums[1]};
}

}  // namespace krylith::detail
