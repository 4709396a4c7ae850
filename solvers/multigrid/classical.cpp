// The coarse points are those of PMIS: De Sterck, Yang and Heys, "Reducing complexity in parallel
// algebraic multigrid preconditioners", 2006. The weights are those of "extended+e": Li, Sjogreen
// and Yang, "A new class of AMG interpolation methods based on matrix-matrix multiplications",
// 2021.

#include "solvers/multigrid/classical.hpp"

#include <krylith/kernels.hpp>

#include "formats/distributed/own_totals.hpp"
#include "formats/sparse/derived.hpp"
#include "formats/sparse/row_teams.hpp"
#include "solvers/multigrid/aggregation.hpp"
#include "solvers/multigrid/gathering.hpp"
#include "solvers/multigrid/marked_graph.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A row of P keeps this many weights, of those that are at least this share of its largest.
constexpr int kept_weights = 4;
constexpr double least_weight = 0.1;
/// The coarse points that a row weighs at one time. Beyond that, each displaces the smallest.
constexpr int candidate_room = 32;

/// An entry times its row's gauge is how hard it pulls against the diagonal, as a share of the
/// hardest. The gauge is 0 for a row that the smoother can deal with alone.
template <class T>
struct FindGauge : RowTeams<T> {
    Elements<const T> diagonal;
    bool conjugates;
    Wide<T>* gauges;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread);
        const double own = magnitude(diagonal(i));
        const Wide<T> against = -conj_if(!conjugates, widen(diagonal(i))) / own;
        double hardest = 0, others = 0;
        this->visit_entries(thread, [&](Index k, Index j) {
            if (j == i) return;
            hardest = larger(hardest, real(widen(this->A.values[k]) * against));
            others += magnitude(this->A.values[k]);
        });
        hardest = this->team.largest(hardest);
        others = this->team.sum(others);
        const bool needs_help = own > 0 && hardest > 0 && others > dominance * own;
        if (this->leads(thread)) gauges[i] = needs_help ? against / hardest : Wide<T>(0);
    }
};

template <class T>
struct Dependence : RowTeams<T> {
    const Wide<T>* gauges;
    double threshold;

    KRYLITH_FUNCTION bool is_alone(Index i) const { return gauges[i] == Wide<T>(0); }
    /// Whether row i depends strongly on an unknown beside its diagonal that has this factor.
    KRYLITH_FUNCTION bool is_strong(Index i, Number<T> value) const {
        return real(widen(value) * gauges[i]) > threshold;
    }
};

/// Of a point that is still undecided, the priority; the two ends are the decisions.
using Rank = std::uint64_t;
constexpr Rank fine_point = 0, coarse_point = ~Rank{0};
KRYLITH_FUNCTION bool is_undecided(Rank rank) { return rank != fine_point && rank != coarse_point; }

/// What each point depends on, and what depends on it. The two have teams of one size.
struct Splitting {
    MarkedGraph sources, dependents;
};

template <class T>
struct RankPoints : Splitting {
    Dependence<T> graph;
    const Number<T>* adjoint_values;
    Numbering points;
    Rank* ranks;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = sources.row(thread);
        sources.visit_entries(thread, [&](Index k, Index j) {
            sources.marks[k] = j != i && graph.is_strong(i, graph.A.values[k]);
        });
        Rank count = 0;
        dependents.visit_entries(thread, [&](Index k, Index j) {
            count += dependents.marks[k] = j != i && graph.is_strong(j, conj(adjoint_values[k]));
        });
        count = sources.team.sum(count);
        if (sources.leads(thread))
            ranks[i] = count == 0 || graph.is_alone(i)
                           ? fine_point
                           : count << 32 | priority_of(points.global(i));
    }
};

struct PromoteHighest : Splitting {
    const Rank* before;
    Rank* ranks;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = sources.row(thread);
        const Rank own = before[i];
        bool is_beaten = !is_undecided(own);
        const auto compare = [&](Index j) {
            const Rank other = before[j];
            is_beaten |= other > own && other != coarse_point;
        };
        if (!is_beaten) sources.visit_strong(thread, compare);
        if (!is_beaten) dependents.visit_strong(thread, compare);
        is_beaten = sources.team.where(is_beaten) != 0;
        if (sources.leads(thread)) ranks[i] = is_beaten ? own : coarse_point;
    }
};

/// Returns the points that stay undecided.
struct DemoteDependents {
    MarkedGraph sources;
    const Rank* before;
    Rank* ranks;

    KRYLITH_FUNCTION Index operator()(Index thread) const {
        const Index i = sources.row(thread);
        bool is_served = false;
        if (is_undecided(before[i]))
            sources.visit_strong(thread, [&](Index j) { is_served |= before[j] == coarse_point; });
        const Rank own = sources.team.where(is_served) != 0 ? fine_point : before[i];
        if (!sources.leads(thread)) return 0;
        ranks[i] = own;
        return Index{is_undecided(own)};
    }
};

struct MarkCoarse {
    const Rank* ranks;
    Numbering points;
    Index* counts;
    KRYLITH_FUNCTION void operator()(Index i) const {
        counts[i] = Index{ranks[i] == coarse_point && points.is_own(i)};
    }
};

struct NumberCoarse {
    const Index* offsets;
    int first;
    int* numbers;
    KRYLITH_FUNCTION void operator()(Index i) const {
        numbers[i] = offsets[i + 1] > offsets[i] ? first + static_cast<int>(offsets[i]) : -1;
    }
};

/// How a fine point passes on what its dependents ask of it.
template <class T>
struct Relay {
    /// One over the sum of its strong coarse entries and of a mean strong fine one.
    Wide<T> inverse;
    /// The share of that mean, which stands for the dependent itself.
    Wide<T> returned;
    /// Its strong coarse entries, which begin the row's part of two lists.
    Index first;
    int coarse_count;
};

template <class T>
struct CoarseTies {
    int* numbers;
    Number<T>* values;
};

template <class T>
struct FindRelay : Dependence<T> {
    const int* numbers;
    Relay<T>* relays;
    CoarseTies<T> ties;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const CsrView<T>& A = this->A;
        const Team& team = this->team;
        const Index i = this->row(thread), first = A.offsets[i];
        Wide<T> coarse = 0, fine = 0;
        int fine_count = 0;
        const int coarse_count = this->pick_entries(
            thread, team.row(thread) == i && numbers[i] < 0 ? i : -1,
            [&](Index k) {
                if (A.columns[k] == i || !this->is_strong(i, A.values[k])) return false;
                const bool is_fine = numbers[A.columns[k]] < 0;
                (is_fine ? fine : coarse) += widen(A.values[k]);
                fine_count += int{is_fine};
                return !is_fine;
            },
            [&](Index k, int rank) {
                ties.numbers[first + rank] = numbers[A.columns[k]];
                ties.values[first + rank] = A.values[k];
            });
        fine_count = team.sum(fine_count);
        fine = team.sum(fine) / static_cast<double>(fine_count > 0 ? fine_count : 1);
        const Wide<T> whole = team.sum(coarse) + fine;
        const Wide<T> inverse = whole == Wide<T>(0) ? whole : Wide<T>(1) / whole;
        if (this->leads(thread)) relays[i] = {inverse, fine * inverse, first, coarse_count};
    }
};

/// The sums that a row has collected for each coarse point.
template <class T>
struct Candidates {
    int count = 0;
    int columns[candidate_room];
    Wide<T> sums[candidate_room];
    Wide<T> whole = 0;

    KRYLITH_FUNCTION void add(int column, Wide<T> term) {
        whole += term;
        int at = 0;
        while (at < count && columns[at] != column) ++at;
        if (at < count) {
            sums[at] += term;
            return;
        }
        if (count < candidate_room) {
            ++count;
        } else {
            at = 0;
            for (int c = 1; c < count; ++c) at = size(c) < size(at) ? c : at;
            if (magnitude(term) <= size(at)) return;
        }
        columns[at] = column;
        sums[at] = term;
    }
    /// Keeps the largest few, in the order of their columns.
    KRYLITH_FUNCTION void truncate() {
        int kept = 0;
        for (; kept < count && kept < kept_weights; ++kept) {
            int largest = kept;
            for (int c = kept + 1; c < count; ++c) largest = size(c) > size(largest) ? c : largest;
            exchange(kept, largest);
            if (!(size(kept) > least_weight * size(0))) break;
        }
        count = kept;
        for (int c = 1; c < count; ++c) {
            for (int at = c; at > 0 && columns[at] < columns[at - 1]; --at) exchange(at, at - 1);
        }
    }

private:
    KRYLITH_FUNCTION double size(int c) const { return magnitude(sums[c]); }
    KRYLITH_FUNCTION void exchange(int a, int b) {
        const int column = columns[a];
        const Wide<T> sum = sums[a];
        columns[a] = columns[b];
        sums[a] = sums[b];
        columns[b] = column;
        sums[b] = sum;
    }
};

/// Rows of P, each in `kept_weights` slots.
template <class T>
struct SlottedRows {
    int* columns;
    Number<T>* weights;
};

template <class T>
struct Interpolate : Dependence<T> {
    const int* numbers;
    const Relay<T>* relays;
    CoarseTies<T> ties;
    SlottedRows<T> slots;
    Index* lengths;
    /// Only its first lane works. Threads of one warp wait for each other, so few rows are spread
    /// out.
    Team spacing;

    /// Returns the diagonal, with all that was not passed on to coarse points.
    KRYLITH_FUNCTION Wide<T> collect(Index i, Candidates<T>& found) const {
        const CsrView<T>& A = this->A;
        Wide<T> lumped = 0;
        for (Index k = A.offsets[i]; k < A.offsets[i + 1]; ++k) {
            const Index j = A.columns[k];
            const Wide<T> value = widen(A.values[k]);
            if (j == i || !this->is_strong(i, A.values[k])) {
                lumped += value;
            } else if (numbers[j] >= 0) {
                found.add(numbers[j], value);
            } else {
                const Relay<T> relay = relays[j];
                lumped += value * relay.returned;
                const Wide<T> share = value * relay.inverse;
                for (Index e = relay.first; e < relay.first + relay.coarse_count; ++e)
                    found.add(ties.numbers[e], share * widen(ties.values[e]));
            }
        }
        return lumped;
    }
    KRYLITH_FUNCTION void operator()(Index thread) const {
        if (spacing.lane(thread) != 0) return;
        const Index i = spacing.row(thread);
        Candidates<T> found;
        Wide<T> factor = 1;
        if (numbers[i] >= 0) {
            found.add(numbers[i], 1);
        } else {
            const Wide<T> lumped = collect(i, found);
            found.truncate();
            Wide<T> kept = 0;
            for (int c = 0; c < found.count; ++c) kept += found.sums[c];
            // The kept weights add up to what all did, so that a constant is still interpolated.
            factor = -(found.whole / kept) / lumped;
        }
        lengths[i] = is_finite(factor) ? found.count : 0;
        for (int c = 0; c < found.count; ++c) {
            slots.columns[i * kept_weights + c] = found.columns[c];
            slots.weights[i * kept_weights + c] = Number<T>(found.sums[c] * factor);
        }
    }
};

template <class T>
struct PackRows {
    SlottedRows<T> slots;
    CsrView<T> P;

    KRYLITH_FUNCTION void operator()(Index i) const {
        for (Index c = 0; c < P.length(i); ++c) {
            P.columns.set(P.offsets[i] + c, slots.columns[i * kept_weights + c]);
            P.values[P.offsets[i] + c] = slots.weights[i * kept_weights + c];
        }
    }
};

/// For each row its global number among the coarse points or -1, and those points.
template <class T>
std::pair<Array<int>, Space> split_points(const Dependence<T>& graph, const DistributedCsr<T>& A,
                                          const Csr<T>& adjoint, Index coarsest_rows) {
    const Overlap& known = A.known_rows;
    const Device& device = A.pattern->device();
    const Index rows = A.pattern->rows;
    const Array<std::uint8_t> sources(device, A.values.size()), dependents(device, A.values.size());
    Splitting ties{{PatternTeams::of(*A.pattern), sources.data(), 1},
                   {PatternTeams::of(*adjoint.pattern), dependents.data(), 1}};
    Team& team = ties.sources.team;
    team.size = ties.dependents.team.size = std::max(team.size, ties.dependents.team.size);
    const Index threads = team.threads(rows);
    const Array<Rank> ranks(device, rows), halfway(device, rows);
    for_each(device, threads,
             RankPoints<T>{ties, graph, adjoint.values.data(), known.numbering(), ranks.data()});
    known.share(ranks);
    // Each round decides at least the highest undecided point.
    repeat_until_zero(
        known, team, 6,
        [&] {
            for_each(device, threads, PromoteHighest{ties, ranks.data(), halfway.data()});
            known.share(halfway);
        },
        DemoteDependents{ties.sources, halfway.data(), ranks.data()}, ranks);
    Array<Index> offsets(device, rows + 1);
    for_each(device, rows, MarkCoarse{ranks.data(), known.numbering(), offsets.data()});
    const auto coarse =
        CoarseNodes::of(known.space(), counts_to_offsets(offsets), 1, coarsest_rows);
    Array<int> numbers(device, rows);
    for_each(device, rows, NumberCoarse{offsets.data(), coarse.first_found, numbers.data()});
    known.share(numbers);
    return {std::move(numbers), coarse.space};
}

template <class T>
Csr<T> interpolation(const Dependence<T>& graph, Index entries, const Array<int>& numbers,
                     Index coarse_rows) {
    const Device& device = numbers.device();
    const Index rows = graph.A.rows;
    const Array<Relay<T>> relays(device, rows);
    const Array<int> tied(device, entries);
    const Values<T> values(device, entries);
    const CoarseTies<T> ties{tied.data(), values.data()};
    for_each(device, graph.threads(), FindRelay<T>{graph, numbers.data(), relays.data(), ties});
    const Array<int> columns(device, rows * kept_weights);
    const Values<T> weights(device, rows * kept_weights);
    const SlottedRows<T> slots{columns.data(), weights.data()};
    Array<Index> lengths(device, rows + 1);
    const Team spacing(device, (Index{1} << 16) / std::max<Index>(rows, 1) + 1);
    for_each(
        device, rows * spacing.size,
        Interpolate<T>{graph, numbers.data(), relays.data(), ties, slots, lengths.data(), spacing});
    Csr<T> P = Csr<T>::on(Pattern::from_lengths(coarse_rows, std::move(lengths)));
    for_each(device, rows, PackRows<T>{slots, CsrView<T>(P)});
    return P;
}

}  // namespace

template <Scalar T>
CsrTransfer<T> Classical<T>::transfer(const LevelEntries<T>& level, double strength) {
    const DistributedCsr<T>& A = level.csr;
    const Overlap& known = A.known_rows;
    const Device& device = known.device();
    Array<Wide<T>> gauges(device);
    // A little less, so that the hardest pull is strong at a strength of 1 too.
    const double threshold = strength * (1 - 1e-6);
    const auto dependence = [&](const DistributedCsr<T>& matrix, bool conjugates) {
        const auto diagonal =
            matrix.known_rows.copy_with_ghosts(known.own_part(level.diagonal.view()));
        const auto teams = RowTeams<T>::of(matrix);
        gauges = Array<Wide<T>>(device, matrix.known_rows.size());
        for_each(
            device, teams.threads(),
            FindGauge<T>{teams, diagonal ? *diagonal : level.diagonal, conjugates, gauges.data()});
        matrix.known_rows.share(gauges);
        return Dependence<T>{teams, gauges.data(), threshold};
    };
    std::optional<DistributedCsr<T>> adjoint;
    if (!level.hermitian) adjoint = {Derived<T>::adjoint_of(A), known, known};
    const Dependence<T> graph = dependence(A, false);
    auto points = split_points(graph, A, adjoint ? *adjoint : A, level.coarsest_rows);
    // A fine point is interpolated from its neighbours' neighbours.
    const auto weights = [&](DistributedCsr<T> matrix, bool conjugates) {
        matrix = std::move(matrix).deepened();
        const Array<int> numbers = matrix.known_rows.take(points.first, known);
        return DistributedCsr<T>::from_global(
            interpolation(
                conjugates || known.is_distributed() ? dependence(matrix, conjugates) : graph,
                matrix.values.size(), numbers, points.second.global_rows()),
            matrix.known_rows, points.second);
    };
    CsrTransfer<T> transfer{weights(A.borrowed(), false)};
    if (adjoint) transfer.Q = weights(std::move(*adjoint), true);
    transfer.coarse_numbers = std::move(points.first);
    return transfer;
}

KRYLITH_INSTANTIATE_CLASS(Classical);

}  // namespace krylith::detail
