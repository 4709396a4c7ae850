// Vanek, Mandel and Brezina, "Algebraic multigrid by smoothed aggregation for second and fourth
// order elliptic problems", 1996. Of an unsymmetric pair of entries only what both share is used
// for smoothing: the diffusion, and not the convection, which would make coarse levels unstable.

#include "solvers/multigrid/prolongator.hpp"

#include <limits>

#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

#include "formats/distributed/own_totals.hpp"
#include "formats/sparse/node_graph.hpp"
#include "formats/sparse/row_teams.hpp"
#include "solvers/multigrid/affinity.hpp"
#include "solvers/multigrid/hubs.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A second step widens each row about twofold, which only rows of so few entries can afford.
constexpr double most_entries_to_repeat = 3.5;
constexpr double first_weight = 4.0 / 3, second_weight = 1.9;

template <class T>
struct DefaultNearNull {
    Elements<T> vectors;
    int unknowns;
    KRYLITH_FUNCTION void operator()(Index i) const { vectors(i, i % unknowns) = 1; }
};

template <class T>
struct WeighNode {
    Elements<const T> diagonal;
    const Number<T>* near_null;
    double* weights;
    KRYLITH_FUNCTION void operator()(Index i) const {
        weights[i] = std::sqrt(magnitude(diagonal(i))) * magnitude(near_null[i]);
    }
};

struct CountTentative {
    const int* owners;
    int unknowns, vectors;
    Index* lengths;
    KRYLITH_FUNCTION void operator()(Index i) const {
        lengths[i] = owners[i / unknowns] >= 0 ? vectors : 0;
    }
};

/// Q R of the near-null vectors on one aggregate, by Gram-Schmidt twice over: Q is its block of the
/// tentative prolongator, and R its rows of the coarse vectors. A dependent vector gives zeros.
/// Several vectors are orthogonal with the diagonal as weights, whatever the unknowns' units are.
template <class T>
struct Orthonormalise {
    Team team;
    PatternView members;
    int unknowns, vectors;
    double epsilon;
    Elements<const T> diagonal, fine;
    Elements<T> coarse;
    CsrView<T> Q;

    KRYLITH_FUNCTION Real<T> weight(Index i) const {
        return vectors > 1 ? static_cast<Real<T>>(std::sqrt(magnitude(diagonal(i)))) : 1;
    }
    /// A lane has the same rows each time, so it never reads what another wrote.
    template <class Visit>
    KRYLITH_FUNCTION void visit_rows(Index thread, Visit visit) const {
        const Index aggregate = team.row(thread);
        if (aggregate >= members.rows) return;
        for (Index k = members.offsets[aggregate] + team.lane(thread);
             k < members.offsets[aggregate + 1]; k += team.size) {
            for (int u = 0; u < unknowns; ++u) {
                const Index i = members.columns[k] * unknowns + u;
                visit(i, Q.offsets[i]);
            }
        }
    }
    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index first = team.row(thread) * vectors;
        const bool leads = team.row(thread) < members.rows && team.lane(thread) == 0;
        for (int c = 0; c < vectors; ++c) {
            // Each pass over the rows also sums up what the next one needs.
            SumOfSquares squares{};
            Wide<T> next = 0;
            visit_rows(thread, [&](Index i, Index at) {
                const Number<T> value = fine(i, c) * weight(i);
                if (c > 0) next += inner(Q.values[at], value);
                squares += SumOfSquares::of(value);
                Q.columns.set(at + c, first + c);
                Q.values[at + c] = value;
            });
            const double whole = team.sum(squares).root();
            squares = {};
            for (int pass = 0; pass < 2 * c; ++pass) {
                const int l = pass % c, after = (pass + 1) % c;
                const Number<T> part(team.sum(next));
                next = 0;
                visit_rows(thread, [&](Index /*i*/, Index at) {
                    const Number<T> value = Q.values[at + c] - Q.values[at + l] * part;
                    next += inner(Q.values[at + after], value);
                    if (pass == 2 * c - 1) squares += SumOfSquares::of(value);
                    Q.values[at + c] = value;
                });
                if (leads) coarse(first + l, c) += part;
            }
            const double rest = c == 0 ? whole : team.sum(squares).root();
            const bool independent = rest > 100 * epsilon * whole;
            if (leads) coarse(first + c, c) = static_cast<Real<T>>(independent ? rest : 0);
            visit_rows(thread, [&](Index /*i*/, Index at) {
                Q.values[at + c] =
                    independent ? Number<T>(widen(Q.values[at + c]) / rest) : Number<T>(0);
            });
        }
        if (vectors == 1) return;
        visit_rows(thread, [&](Index i, Index at) {
            const Real<T> own = weight(i), inverse = own > 0 ? 1 / own : 0;
            for (int c = 0; c < vectors; ++c) Q.values[at + c] = Q.values[at + c] * inverse;
        });
    }
};

/// Beside a jump in the coefficients, a connection too weak to join two nodes may still be a large
/// part of one's row, and that node has to be interpolated along it. Counts the rows that had a
/// weak connection.
template <class T>
struct KeepLargeEntries : RowTeams<T> {
    const Number<T>* near_null;
    double threshold;
    /// If given, 0 for an entry that is no connection, whatever its size.
    const float* ties;
    std::uint8_t* strengths;

    KRYLITH_FUNCTION double size(Index k, Index j) const {
        if (ties != nullptr && ties[k] == 0) return 0;
        return magnitude(this->A.values[k]) * magnitude(near_null[j]);
    }
    KRYLITH_FUNCTION Index operator()(Index thread) const {
        const Index i = this->row(thread);
        bool any_weak = false;
        this->visit_entries(thread, [&](Index k, Index /*j*/) { any_weak |= strengths[k] == 0; });
        any_weak = this->team.where(any_weak) != 0;
        if (Team::all_teams(!any_weak)) return 0;
        double largest = 0;
        this->visit_entries(thread, [&](Index k, Index j) {
            if (j != i) largest = larger(largest, size(k, j));
        });
        largest = this->team.largest(largest);
        this->visit_entries(thread, [&](Index k, Index j) {
            if (strengths[k] == 0 && size(k, j) >= threshold * largest) strengths[k] = 1;
        });
        return Index{any_weak && this->leads(thread)};
    }
};

/// Keeps nothing of a hub's row but its diagonal. Sets the other rows too, unless they
/// `are_graded`.
struct DropHubRows : PatternTeams {
    Index hub_length;
    bool are_graded;
    std::uint8_t* strengths;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = row(thread);
        const bool is_hub = A.length(i) > hub_length;
        if (!is_hub && are_graded) return;
        visit_entries(thread, [&](Index k, Index j) { strengths[k] = is_hub && j != i ? 0 : 1; });
    }
};

/// A row of I - weight scaling A'. What A' leaves out goes to its diagonal, so that it does to the
/// near-null vector what A does.
template <class T>
struct SmoothingRow : RowTeams<T> {
    Elements<const T> scaling;
    const std::uint8_t* strengths;
    const Number<T>* near_null;
    bool hermitian;
    Index hub_length;
    double weight;
    Number<T>* values;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const CsrView<T>& A = this->A;
        const Index i = this->row(thread);
        const Number<T> factor = scaling(i) * static_cast<Real<T>>(-weight);
        Number<T> lumped = 0;
        Index own = -1;
        this->visit_entries(thread, [&](Index k, Index j) {
            Number<T> kept = A.values[k];
            if (j == i) {
                own = k;
            } else if (near_null != nullptr) {
                const Number<T> mirror = hermitian || strengths[k] < 2 ? kept : conj(A.at(j, i));
                if (magnitude(mirror) < magnitude(kept)) kept = mirror;
                if (strengths[k] == 0) kept = 0;
                if (!(kept == A.values[k])) lumped += (A.values[k] - kept) * near_null[j];
            }
            values[k] = factor * kept;
        });
        lumped = this->team.sum(lumped);
        if (own < 0) return;
        if (A.length(i) > hub_length) {
            values[own] = 1;
            return;
        }
        const Number<T> added = lumped == Number<T>(0) ? lumped : lumped / near_null[i];
        values[own] += Number<T>(1) + (is_finite(added) ? factor * added : Number<T>(0));
    }
};

}  // namespace

template <Scalar T>
Prolongator<T>::Prolongator(const LevelEntries<T>& level, int unknowns, double strength,
                            std::optional<bool> by_affinity, MultiVector<T>& near_null)
    : tentative_{{nullptr, Values<T>(level.A.device())},
                 level.csr.known_rows,
                 level.csr.known_rows},
      strengths_(level.A.device()),
      near_null_(level.A.device()),
      longest_row_(level.csr.shape().longest_row()),
      hub_length_(hub_length(level.csr.shape())) {
    const DistributedCsr<T>& A = level.csr;
    const Overlap& known = A.known_rows;
    const Device& device = level.A.device();
    const bool by_default = near_null.cols() == 0;
    has_hubs_ = longest_row_ > hub_length_;
    if (by_default) {
        near_null = MultiVector<T>(device, level.A.rows(), unknowns);
        for_each(device, level.A.rows(), DefaultNearNull<T>{near_null, unknowns});
    }
    const auto vectors = static_cast<int>(near_null.cols());
    filters_ = unknowns == 1 && vectors == 1;
    if (filters_) near_null = known.with_ghosts(std::move(near_null));
    const Number<T>* only_vector = filters_ ? numbers(near_null.data()) : nullptr;
    std::optional<DistributedCsr<float>> near_ties;
    Aggregates aggregates = [&] {
        const Overlap nodes = known.of_nodes();
        const DistributedCsr<float> graph{
            NodeGraph<T>::of(A, level.diagonal, unknowns, only_vector), nodes, nodes};
        by_affinity_ = filters_ && (by_affinity ? *by_affinity
                                                : Affinity<T>::is_needed(level, near_null, graph));
        if (by_affinity_) {
            Affinity<T>::weigh(level, near_null, graph);
            near_ties = graph.clone();
        }
        // Affinities are no sizes of entries.
        const bool weighs = filters_ && !by_affinity_;
        const Array<double> weights(device, weighs ? known.size() : 0);
        for_each(device, weights.size(), WeighNode<T>{level.diagonal, only_vector, weights.data()});
        Aggregates found = aggregate(graph, level.hermitian, strength, vectors, level.coarsest_rows,
                                     weighs ? std::optional(weights.data()) : std::nullopt);
        if (unknowns > 1 && !has_hubs_)
            nodes_ = {{graph.pattern, unknowns, unknowns},
                      {found.memberships.pattern, unknowns, vectors}};
        return found;
    }();
    MultiVector<T> coarse = orthonormalise(
        level, aggregates, filters_ ? known.own_part(near_null.view()) : near_null.view());

    if (filters_) {
        strengths_ = std::move(aggregates.strengths);
        const KeepLargeEntries<T> pass{RowTeams<T>::of(A), only_vector, strength,
                                       near_ties ? near_ties->values.data() : nullptr,
                                       strengths_.data()};
        const Index rows = known.space().global_rows();
        has_weak_ties_ = 20 * total(known, pass.team, pass) > rows;
        is_regular_ = 2 * longest_row_ * rows < 3 * A.shape().global_entries();
        near_null_ = Values<T>(device, by_default ? 0 : known.size());
        copy_within(device, near_null_.data(), only_vector, near_null_.bytes());
    } else if (has_hubs_) {
        strengths_ = Array<std::uint8_t>(device, A.values.size());
    }
    if (has_hubs_) {
        const DropHubRows pass{PatternTeams::of(*A.pattern), hub_length_, filters_,
                               strengths_.data()};
        for_each(device, pass.threads(), pass);
    }
    near_null = std::move(coarse);
}

/// Each rank that knows an aggregate factors the whole of it, so no result has to travel back.
template <Scalar T>
MultiVector<T> Prolongator<T>::orthonormalise(const LevelEntries<T>& level,
                                              const Aggregates& aggregates,
                                              const View<const T>& near_null) {
    const Device& device = level.A.device();
    const Overlap& known = level.csr.known_rows;
    const int unknowns = known.node_size(), vectors = static_cast<int>(near_null.cols());
    const DistributedPattern& members = aggregates.members;
    const Overlap rows = members.known_columns.of_unknowns(unknowns),
                  columns = members.known_rows.of_unknowns(vectors);
    const auto fine = rows.copy_with_ghosts(near_null),
               diagonal = rows.copy_with_ghosts(known.own_part(level.diagonal.view()));

    Array<Index> lengths(device, rows.size() + 1);
    for_each(device, rows.size(),
             CountTentative{aggregates.owners.data(), unknowns, vectors, lengths.data()});
    DistributedCsr<T> Q{Csr<T>::on(Pattern::from_lengths(columns.size(), std::move(lengths))), rows,
                        columns};
    MultiVector<T> coarse(device, columns.size(), vectors);
    const Team team = Team::for_entries(device, members.known_columns.space().global_rows(),
                                        members.known_rows.space().global_rows(), 2);
    for_each(device, team.threads(members.pattern->rows),
             Orthonormalise<T>{team, members.pattern->view(), unknowns, vectors,
                               std::numeric_limits<Real<T>>::epsilon(),
                               diagonal ? *diagonal : level.diagonal,
                               fine ? fine->view() : near_null, coarse, CsrView<T>(Q)});
    tentative_ = std::move(Q).within(known, columns);
    return columns.without_ghosts(std::move(coarse));
}

template <Scalar T>
std::size_t Prolongator<T>::bytes() const {
    return tentative_.pattern->bytes() + tentative_.values.bytes() + strengths_.bytes() +
           near_null_.bytes() + (lengths_ ? lengths_->bytes() : 0) +
           (second_lengths_ ? second_lengths_->bytes() : 0) +
           (nodes_ ? nodes_->A.blocks->bytes() + nodes_->P.blocks->bytes() : 0) +
           (smoothed_nodes_ ? smoothed_nodes_->blocks->bytes() : 0);
}

template <Scalar T>
const Number<T>* Prolongator<T>::lumping_vector(std::optional<MultiVector<T>>& ones) const {
    if (!filters_) return nullptr;
    if (near_null_.size() > 0) return near_null_.data();
    fill(ones.emplace(near_null_.device(), tentative_.pattern->rows), 1);
    return numbers(ones->data());
}

template <Scalar T>
CsrTransfer<T> Prolongator<T>::smoothed(const LevelEntries<T>& level, bool may_repeat) {
    const Csr<T>& A = level.csr;
    const Device& device = A.pattern->device();
    const Csr<T> smoother{A.pattern, Values<T>(device, A.values.size())};
    const auto teams = RowTeams<T>::of(A, RowWork::writing);
    const auto weigh = [&](double weight) {
        std::optional<MultiVector<T>> ones;
        for_each(device, teams.threads(),
                 SmoothingRow<T>{teams, level.scaling, strengths_.data(), lumping_vector(ones),
                                 level.hermitian, hub_length_, weight, smoother.values.data()});
    };
    const auto placed = [&](Csr<T> P) {
        return DistributedCsr<T>{std::move(P), tentative_.known_rows, tentative_.known_columns};
    };
    weigh(first_weight);
    if (!nodes_) {
        const auto left = LeftFactor<T>::of(smoother);
        DistributedCsr<T> P =
            placed(Spgemm<T>::multiply(left, tentative_, lengths_, strengths_.data()));
        if (!may_repeat || !filters_ ||
            static_cast<double>(P.shape().global_entries()) >
                most_entries_to_repeat * static_cast<double>(P.range().global_rows()))
            return {std::move(P)};
        weigh(second_weight);
        // The ghosts' rows of P are right only where their owners have computed them.
        P = std::move(P).over(level.csr.known_columns);
        return {{Spgemm<T>::multiply(left, P, second_lengths_, strengths_.data()), P.known_rows,
                 P.known_columns}};
    }
    if (!smoothed_nodes_) smoothed_nodes_ = nodes_->A * nodes_->P;
    return {.P = placed(BlockSpgemm<T>::multiply(smoother, nodes_->A, tentative_, nodes_->P,
                                                 *smoothed_nodes_)),
            .nodes = NodePatterns{nodes_->A, *smoothed_nodes_}};
}

KRYLITH_INSTANTIATE_CLASS(Prolongator);

}  // namespace krylith::detail
