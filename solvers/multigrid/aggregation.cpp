// Bell, Dalton and Olson, "Exposing fine-grained parallelism in algebraic multigrid methods", 2012:
// the roots are a maximal set of nodes at least three strong connections apart, found in rounds by
// hashed priorities, and every other node joins its strongest neighbour.

#include "solvers/multigrid/aggregation.hpp"

#include "formats/distributed/own_totals.hpp"
#include "formats/rowwise.hpp"
#include "formats/sparse/row_teams.hpp"
#include "solvers/multigrid/gathering.hpp"
#include "solvers/multigrid/hubs.hpp"
#include "solvers/multigrid/marked_graph.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr int unassigned = -2, left_out = -1;

/// Of a node that is still undecided, the priority; the two ends are the decisions.
using Key = std::uint32_t;
constexpr Key not_root = 0, root = ~Key{0};

struct FindLeftOut : RowTeams<float> {
    const double* weights;
    int* owners;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = row(thread);
        float surplus = 0;
        visit_entries(
            thread, [&](Index k, Index j) { surplus += (j == i ? -dominance : 1) * A.values[k]; });
        bool stays = team.sum(surplus) > 0;
        // A light node between heavy ones looks dominant too, but the near-null vector needs it.
        if (weights != nullptr && !Team::all_teams(stays)) {
            double pull = 0;
            visit_entries(thread, [&](Index k, Index j) {
                pull += (j == i ? -0.5 : 1) * A.values[k] * weights[j];
            });
            stays = team.sum(pull) > 0 || stays;
        }
        if (leads(thread)) owners[i] = stays ? unassigned : left_out;
    }
};

/// A node that is left out gets -1.
struct FindStrongest : RowTeams<float> {
    const int* owners;
    float* strongest;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = row(thread);
        float largest = 0;
        visit_entries(thread, [&](Index k, Index j) {
            if (j != i && owners[j] != left_out) largest = larger(largest, A.values[k]);
        });
        largest = team.largest(largest);
        if (leads(thread)) strongest[i] = owners[i] == left_out ? -1 : largest;
    }
};

/// Two nodes that are tied far more to each other than to the rest move as one, and no diagonal
/// smoother can move them. So the stronger end has a say too, which gives them their own aggregate.
constexpr float say_of_stronger = 0.75F;

/// 1 is an entry that is not weak, but joins nothing; from 2 up, the stronger the higher.
struct Grade : RowTeams<float> {
    const float* strongest;
    float threshold, share_of_stronger;
    bool is_symmetric, has_hubs;
    Index hub_length;
    Numbering nodes;
    std::uint8_t* strengths;
    Key* keys;
    /// Whether a node has a strong connection.
    int* are_tied;

    KRYLITH_FUNCTION bool is_hub(Index i) const { return has_hubs && A.length(i) > hub_length; }
    KRYLITH_FUNCTION std::uint8_t grade(Index i, Index k, Index j) const {
        const float own = strongest[i], other = strongest[j];
        if (j == i || own < 0 || other < 0) return 1;
        // All of a hub's ties may be equally weak, so it is the other end that judges them.
        const float least = threshold * (is_hub(i) == is_hub(j)
                                             ? std::fmax(std::fmin(own, other),
                                                         share_of_stronger * std::fmax(own, other))
                                         : is_hub(i) ? other
                                                     : own);
        float value = A.values[k];
        if (!is_symmetric && value < least) value = std::fmax(value, A.at(j, i));
        const bool strong = value > 0 && value >= least;
        return static_cast<std::uint8_t>(strong ? 2 + 253 * std::fmin(1.0F, value / own) : 0);
    }
    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = row(thread);
        bool is_tied = false;
        visit_entries(thread,
                      [&](Index k, Index j) { is_tied |= (strengths[k] = grade(i, k, j)) > 1; });
        is_tied = team.where(is_tied) != 0;
        if (!leads(thread)) return;
        keys[i] = strongest[i] < 0 ? not_root : priority_of(nodes.global(i));
        are_tied[i] = int{is_tied};
    }
};

/// A node whose connections only the stronger ends have cut is too light to matter, and alone it
/// would stay on every level. It follows its strongest neighbour among those that are tied.
struct FindLeader {
    CsrView<float> graph;
    const int* are_tied;
    Key* keys;
    int* leaders;

    KRYLITH_FUNCTION void operator()(Index i) const {
        int leader = -1;
        float strongest = 0;
        for (Index k = graph.offsets[i];
             are_tied[i] == 0 && keys[i] != not_root && k < graph.offsets[i + 1]; ++k) {
            if (are_tied[graph.columns[k]] == 0 || !(graph.values[k] > strongest)) continue;
            strongest = graph.values[k];
            leader = static_cast<int>(graph.columns[k]);
        }
        leaders[i] = leader;
        if (leader >= 0) keys[i] = not_root;
    }
};

struct FollowLeader {
    const int* leaders;
    int* owners;
    KRYLITH_FUNCTION void operator()(Index i) const {
        if (leaders[i] >= 0) owners[i] = owners[leaders[i]];
    }
};

KRYLITH_FUNCTION bool is_open(Key key) { return key != root && key != not_root; }

struct StrongGraph : MarkedGraph {
    /// Every thread must call it.
    KRYLITH_FUNCTION Key highest_around(Index thread, const Key* keys, bool is_wanted) const {
        Key highest = is_wanted ? keys[row(thread)] : not_root;
        if (is_wanted) visit_strong(thread, [&](int j) { highest = larger(highest, keys[j]); });
        return team.largest(highest);
    }
};

struct SpreadKeys : StrongGraph {
    const Key* keys;
    Key* nearby;
    bool first;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = row(thread);
        const bool is_wanted = first || is_open(nearby[i]);
        const Key highest = highest_around(thread, keys, is_wanted);
        if (is_wanted && leads(thread)) nearby[i] = highest;
    }
};

/// Returns the nodes that stay undecided.
struct Decide : StrongGraph {
    Key* keys;
    const Key* nearby;

    KRYLITH_FUNCTION Index operator()(Index thread) const {
        const Index i = row(thread);
        // A node whose own neighbourhood has a root needs no look at the others.
        const Key own = keys[i], near = is_open(own) ? nearby[i] : not_root;
        const Key highest =
            larger(near, highest_around(thread, nearby, is_open(own) && near != root));
        if (!is_open(own) || !leads(thread)) return 0;
        if (highest != root && highest != own) return 1;
        keys[i] = highest == root ? not_root : root;
        return 0;
    }
};

struct MarkRoots {
    const Key* keys;
    Numbering nodes;
    Index* numbers;
    KRYLITH_FUNCTION void operator()(Index i) const {
        numbers[i] = Index{keys[i] == root && nodes.is_own(i)};
    }
};

struct NumberRoots {
    const Index* numbers;
    int first;
    int* owners;
    KRYLITH_FUNCTION void operator()(Index i) const {
        if (numbers[i + 1] > numbers[i]) owners[i] = first + static_cast<int>(numbers[i]);
    }
};

struct Join : StrongGraph {
    const int* before;
    int* owners;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = row(thread);
        // The strength, and below it the distance from the row's end: of equals, the first wins.
        Index best = 0;
        if (before[i] == unassigned) {
            visit_entries(thread, [&](Index k, Index j) {
                const Index rank = Index{marks[k]} << 32 | (A.offsets[i + 1] - k);
                if (marks[k] >= least_mark && rank > best && before[j] >= 0) best = rank;
            });
        }
        best = team.largest(best);
        if (leads(thread))
            owners[i] = before[best == 0 ? i : A.columns[A.offsets[i + 1] - (best & UINT32_MAX)]];
    }
};

struct Memberships {
    const int* owners;

    template <class Visit>
    KRYLITH_FUNCTION void visit(Index i, Visit visit) const {
        if (owners[i] >= 0) visit(owners[i]);
    }
};

}  // namespace

Aggregates aggregate(const DistributedCsr<float>& graph, bool is_symmetric, double threshold,
                     int coarse_size, Index coarsest_rows, std::optional<const double*> weights) {
    const Device& device = graph.pattern->device();
    const Overlap& known = graph.known_rows;
    const Index nodes = known.size();
    Array<int> owners(device, nodes);
    Array<std::uint8_t> strengths(device, graph.values.size());
    const Array<Key> keys(device, nodes), nearby(device, nodes);
    const Array<float> strongest(device, nodes);
    const auto reading = RowTeams<float>::of(graph),
               writing = RowTeams<float>::of(graph, RowWork::writing);
    const Index hubs = hub_length(graph.shape());
    for_each(device, reading.threads(),
             FindLeftOut{reading, weights.value_or(nullptr), owners.data()});
    known.share(owners);
    for_each(device, reading.threads(), FindStrongest{reading, owners.data(), strongest.data()});
    known.share(strongest);
    const Array<int> halfway(device, nodes), leaders(device, weights ? nodes : 0);
    for_each(device, writing.threads(),
             Grade{writing, strongest.data(), static_cast<float>(threshold),
                   weights ? say_of_stronger : 0, is_symmetric, graph.pattern->longest_row() > hubs,
                   hubs, known.numbering(), strengths.data(), keys.data(), halfway.data()});
    if (weights) {
        known.share(halfway);
        for_each(device, nodes,
                 FindLeader{CsrView<float>(graph), halfway.data(), keys.data(), leaders.data()});
        known.share(keys);
    }

    // Each round decides at least the highest undecided node.
    const StrongGraph strong{{PatternTeams::of(graph), strengths.data(), 2}};
    bool is_first = true;
    const auto spread = [&] {
        for_each(device, strong.threads(),
                 SpreadKeys{strong, keys.data(), nearby.data(), std::exchange(is_first, false)});
        known.share(nearby);
    };
    repeat_until_zero(known, strong.team, 8, spread, Decide{strong, keys.data(), nearby.data()},
                      keys);

    Array<Index> numbers(device, nodes + 1);
    for_each(device, nodes, MarkRoots{keys.data(), known.numbering(), numbers.data()});
    const auto coarse =
        CoarseNodes::of(known.space(), counts_to_offsets(numbers), coarse_size, coarsest_rows);
    for_each(device, nodes, NumberRoots{numbers.data(), coarse.first_found, owners.data()});
    known.share(owners);
    for_each(device, strong.threads(), Join{strong, owners.data(), halfway.data()});
    known.share(halfway);
    for_each(device, strong.threads(), Join{strong, halfway.data(), owners.data()});
    known.share(owners);
    if (weights) {
        for_each(device, nodes, FollowLeader{leaders.data(), owners.data()});
        known.share(owners);
    }

    const auto listed =
        pattern_of_rows(device, nodes, coarse.space.global_rows(), Memberships{owners.data()});
    const auto memberships = DistributedPattern::from_global(listed, known, coarse.space);
    const DistributedPattern members = memberships.transposed().over(memberships.known_columns);
    if (known.is_distributed()) owners = members.known_columns.take(owners, known);
    return {memberships, members, std::move(owners), std::move(strengths)};
}

}  // namespace krylith::detail
