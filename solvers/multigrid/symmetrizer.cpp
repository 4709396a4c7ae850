// Each pair of entries fixes the ratio of two rows' factors. The ratios are multiplied along a
// spanning forest, which grows in rounds: each tree hangs itself on its neighbour with the highest
// root, and then every row jumps up to its new root. The other pairs must agree with the result.
// Each rank grows its own forest. Trees that share a ghost then take the highest root among them.

#include "solvers/multigrid/symmetrizer.hpp"

#include <krylith/kernels.hpp>

#include "device/atomic.hpp"
#include "formats/distributed/own_totals.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// In the logarithm of a factor: far above rounding, and far below any convection that matters.
constexpr double agreement = 1e-3;

struct TreeLink {
    /// Of this row's factor over that of the row `to`.
    double logarithm;
    int to;
    /// Named, so that no uninitialised byte is copied.
    int padding = 0;
};

struct StartLinks {
    TreeLink* links;
    KRYLITH_FUNCTION void operator()(Index i) const { links[i] = {0, static_cast<int>(i)}; }
};

template <class T>
struct Forest : RowTeams<T> {
    Elements<const T> diagonal;
    const TreeLink* links;
    /// For each root: the highest neighbouring root and the row that reaches it, each plus 1.
    int *targets, *bridges;

    /// The logarithm of row i's factor over row j's. False for a pair that may be rounding alone.
    KRYLITH_FUNCTION bool ratio(Index i, Index k, Index j, double& logarithm) const {
        const double own = magnitude(this->A.values[k]), mirror = magnitude(this->A.at(j, i));
        const double square = own / magnitude(diagonal(i)) * (mirror / magnitude(diagonal(j)));
        if (!(square > (sizeof(Real<T>) == 4 ? 1e-7 : 1e-20))) return false;
        logarithm = std::log(mirror / own);
        return true;
    }
};

/// Counts the pairs that join two trees, and those that contradict their own.
template <class T>
struct FindTargets : Forest<T> {
    KRYLITH_FUNCTION Sums<Index, 2> operator()(Index thread) const {
        const Index i = this->row(thread);
        const TreeLink own = this->links[i];
        Sums<Index, 2> counts{};
        int highest = -1;
        this->visit_entries(thread, [&](Index k, Index j) {
            const TreeLink other = this->links[j];
            double logarithm = 0;
            if (j == i || other.to < own.to || !this->ratio(i, k, j, logarithm)) return;
            if (other.to == own.to) {
                counts[1] += !(std::fabs(own.logarithm - other.logarithm - logarithm) < agreement);
            } else {
                ++counts[0];
                highest = other.to > highest ? other.to : highest;
            }
        });
        if (highest >= 0) raise_atomically(this->targets[own.to], highest + 1);
        return counts;
    }
};

template <class T>
struct FindBridges : Forest<T> {
    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread);
        const int root = this->links[i].to, target = this->targets[root] - 1;
        this->visit_entries(thread, [&](Index k, Index j) {
            double logarithm = 0;
            if (this->links[j].to == target && this->ratio(i, k, j, logarithm))
                raise_atomically(this->bridges[root], static_cast<int>(i) + 1);
        });
    }
};

template <class T>
struct HangTrees : Forest<T> {
    TreeLink* next;

    KRYLITH_FUNCTION void operator()(Index root) const {
        next[root] = this->links[root];
        const Index i = this->bridges[root] - 1;
        if (i < 0) return;
        const int target = this->targets[root] - 1;
        for (Index k = this->A.offsets[i]; k < this->A.offsets[i + 1]; ++k) {
            const Index j = this->A.columns[k];
            double logarithm = 0;
            if (this->links[j].to != target || !this->ratio(i, k, j, logarithm)) continue;
            next[root] = {this->links[j].logarithm + logarithm - this->links[i].logarithm, target};
            return;
        }
    }
};

/// Goes up a few links at once. Counts the rows that have not reached their root.
struct JumpUp {
    const TreeLink* links;
    TreeLink* next;

    KRYLITH_FUNCTION Index operator()(Index i) const {
        TreeLink own = links[i];
        for (int hop = 0; hop < 7 && links[own.to].to != own.to; ++hop)
            own = {own.logarithm + links[own.to].logarithm, links[own.to].to};
        next[i] = own;
        return Index{links[own.to].to != own.to};
    }
};

/// A row's logarithm relative to a root that may lie on another rank.
struct Anchor {
    double logarithm;
    Index root;
};

struct Anchoring {
    const TreeLink* links;
    Numbering rows;
    /// `of_trees` holds those of the rank's own roots. A ghost's in `of_rows` is its owner's.
    Anchor *of_trees, *of_rows;
    /// For each tree, a ghost with a higher root, plus 1.
    int* offers;

    KRYLITH_FUNCTION Anchor by_own_tree(Index i) const {
        const Anchor tree = of_trees[links[i].to];
        return {tree.logarithm + links[i].logarithm, tree.root};
    }
};

struct StartAnchors : Anchoring {
    KRYLITH_FUNCTION void operator()(Index i) const { of_trees[i] = {0, rows.global(i)}; }
};

struct AnchorRows : Anchoring {
    KRYLITH_FUNCTION void operator()(Index i) const {
        of_rows[i] = by_own_tree(i);
        offers[i] = 0;
    }
};

/// Counts the ghosts that offer a higher root, and those that contradict their tree.
struct CompareAnchors : Anchoring {
    KRYLITH_FUNCTION Sums<Index, 2> operator()(Index i) const {
        const Anchor own = by_own_tree(i), theirs = of_rows[i];
        if (theirs.root > own.root) raise_atomically(offers[links[i].to], static_cast<int>(i) + 1);
        return {Index{theirs.root > own.root},
                Index{theirs.root == own.root &&
                      !(std::fabs(theirs.logarithm - own.logarithm) < agreement)}};
    }
};

struct TakeOffers : Anchoring {
    KRYLITH_FUNCTION void operator()(Index tree) const {
        const Index i = offers[tree] - 1;
        if (i >= 0) of_trees[tree] = {of_rows[i].logarithm - links[i].logarithm, of_rows[i].root};
    }
};

struct AdoptAnchors {
    const Anchor* of_rows;
    TreeLink* links;
    KRYLITH_FUNCTION void operator()(Index i) const { links[i].logarithm = of_rows[i].logarithm; }
};

/// Makes the ranks' logarithms fit each other. False if they cannot.
bool join_forests(const Overlap& known, const Array<TreeLink>& links) {
    const Device& device = known.device();
    const Index count = known.size();
    const Array<Anchor> of_trees(device, count), of_rows(device, count);
    const Array<int> offers(device, count);
    const Anchoring anchoring{links.data(), known.numbering(), of_trees.data(), of_rows.data(),
                              offers.data()};
    for_each(device, count, StartAnchors{anchoring});
    while (true) {
        for_each(device, count, AnchorRows{anchoring});
        known.share(of_rows);
        const auto ghosts =
            total(Space(device, count, known.space().distribution()), CompareAnchors{anchoring});
        if (ghosts[1] > 0) return false;
        if (ghosts[0] == 0) break;
        for_each(device, count, TakeOffers{anchoring});
    }
    for_each(device, count, AdoptAnchors{of_rows.data(), links.data()});
    return true;
}

/// Returns the largest logarithm of either sign, and whether there are diagonals of either sign.
template <class T>
struct TakeFactors {
    const TreeLink* links;
    Elements<const T> diagonal;
    double* factors;

    KRYLITH_FUNCTION Sums<Largest<double>, 4> operator()(Index i) const {
        const double logarithm = links[i].logarithm, sign = real(diagonal(i)) < 0 ? -1 : 1;
        factors[i] = sign * std::exp(logarithm);
        return {{{logarithm}, {-logarithm}, {sign}, {-sign}}};
    }
};

}  // namespace

template <Scalar T>
std::optional<Array<double>> Symmetrizer<T>::of(const RowTeams<T>& rows, const Overlap& known,
                                                const View<const T>& diagonal,
                                                double widest_range) {
    const Device& device = diagonal.device();
    const Index count = rows.A.rows;
    Array<TreeLink> links(device, count), next(device, count);
    Array<int> choices(device, 2 * count);
    for_each(device, count, StartLinks{links.data()});
    bool is_consistent = true;
    while (true) {
        choices.clear();
        const Forest<T> forest{rows, diagonal, links.data(), choices.data(),
                               choices.data() + count};
        const auto pairs = total(device, rows.threads(), FindTargets<T>{forest});
        is_consistent = pairs[1] == 0;
        if (!is_consistent || pairs[0] == 0) break;
        for_each(device, rows.threads(), FindBridges<T>{forest});
        for_each(device, count, HangTrees<T>{forest, next.data()});
        while (total(device, count, JumpUp{next.data(), links.data()}) > 0) std::swap(links, next);
    }
    if (!holds_everywhere(known.space(), is_consistent) ||
        (known.is_distributed() && !join_forests(known, links)))
        return std::nullopt;
    Array<double> factors(device, count);
    const auto ends = total(known, TakeFactors<T>{links.data(), diagonal, factors.data()});
    const double range = ends[0].value + ends[1].value;
    const bool has_both_signs = ends[2].value > 0 && ends[3].value > 0;
    if (!(range <= std::log(widest_range)) || (range < agreement && !has_both_signs))
        return std::nullopt;
    return factors;
}

KRYLITH_INSTANTIATE_CLASS(Symmetrizer);

}  // namespace krylith::detail
