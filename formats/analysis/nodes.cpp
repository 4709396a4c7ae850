#include "formats/analysis/nodes.hpp"

#include <limits>

#include "device/total.hpp"
#include "formats/analysis/analyser.hpp"
#include "formats/sparse/small_block.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr int most_fields = RowStatistics::largest_node;
/// Of each row, a sample reads no more entries than this.
constexpr Index longest_sampled_row = 512;

/// A guess at which rows form nodes, and an even sample of those.
struct NodeSample {
    /// The first row of the first whole node.
    Index first;
    Index nodes, samples;
    int size;
    bool by_field;

    static NodeSample of(const Space& rows, int size, bool by_field, Index most_samples) {
        const Index first = (size - rows.first_row() % size) % size,
                    nodes = std::max<Index>(rows.rows() - first, 0) / size;
        return {first, nodes, std::min(nodes, most_samples), size, by_field};
    }
    NodeSample eighth(int which) const {
        return {row_of(which * (nodes / 8)), nodes / 8, std::min(samples, nodes / 8), size,
                by_field};
    }
    KRYLITH_FUNCTION Index stride() const { return by_field ? nodes : 1; }
    KRYLITH_FUNCTION Index row_of(Index node) const {
        return by_field ? node : first + node * size;
    }
    KRYLITH_FUNCTION Index node_of(Index row) const {
        return by_field ? row % nodes : (row - first + size) / size - 1;
    }
    KRYLITH_FUNCTION int field_of(Index row) const {
        return static_cast<int>(by_field ? row / nodes : (row - first + size) % size);
    }
    KRYLITH_FUNCTION Index node(Index sample) const { return sampled_item(sample, samples, nodes); }
};

/// A set of nodes, in which a few may be mistaken for each other.
struct NodeSet {
    std::uint32_t words[32];

    KRYLITH_FUNCTION bool add(Index node) {
        const auto bit = static_cast<unsigned>(scramble(node) >> 54);
        const bool is_new = (words[bit / 32] >> bit % 32 & 1U) == 0;
        words[bit / 32] |= 1U << bit % 32;
        return is_new;
    }
};

/// True nodes touch fewer blocks than the same rows do once the grouping is shifted, whereas a
/// scalar stencil looks the same from anywhere. Item t counts the blocks under the shift t.
struct CountBlocks {
    PatternView A;
    NodeSample guess;

    KRYLITH_FUNCTION int shifts() const { return guess.by_field ? 2 : guess.size; }
    KRYLITH_FUNCTION Sums<Index, most_fields> operator()(Index thread) const {
        const Index node = guess.node(thread / shifts());
        const auto shift = static_cast<int>(thread % shifts());
        // By field, each field is moved against the one before by a distance that no stencil has.
        const Index far = shift * (guess.nodes / 11 + 1);
        Sums<Index, most_fields> counts{};
        NodeSet met{};
        for (int f = 0; f < guess.size && node + 1 < guess.nodes; ++f) {
            const Index row = guess.by_field ? f * guess.nodes + (node + f * far) % guess.nodes
                                             : guess.row_of(node) + f + shift;
            for (Index k = 0; k < A.length(row) && k < longest_sampled_row; ++k) {
                const Index j = A.columns[A.offsets[row] + k];
                counts[shift] +=
                    met.add(guess.by_field
                                ? guess.node_of(j + guess.field_of(j) * (guess.nodes - far))
                                : (j + guess.size - guess.first % guess.size + guess.size - shift) /
                                      guess.size);
            }
        }
        return counts;
    }
};

struct FieldCounts {
    Sums<Index, most_fields> balanced, elliptic;
    /// The last two count nodes whose diagonal entries all have that sign.
    Index samples, singular, positive, negative;

    KRYLITH_FUNCTION void operator+=(const FieldCounts& other) {
        balanced += other.balanced;
        elliptic += other.elliptic;
        samples += other.samples;
        singular += other.singular;
        positive += other.positive;
        negative += other.negative;
    }
};

/// Looks at B = D^-1 A, with D the nodes' own blocks. Its diagonal entries in each block, and those
/// of B_ij B_ji, are the same in any units, and however a node's equations are combined.
template <class T>
struct MeasureFields {
    CsrView<T> A;
    NodeSample nodes;
    double noise;
    /// Four for each sample. On the stack, a GPU would set them aside for every thread it can hold.
    SmallBlock<T>* blocks;

    KRYLITH_FUNCTION SmallBlock<T>& block(Index place, Index i, Index j) const {
        SmallBlock<T>& own = blocks[place];
        own.size = nodes.size;
        own.read(A, nodes.row_of(i), nodes.row_of(j), nodes.stride());
        return own;
    }
    KRYLITH_FUNCTION FieldCounts operator()(Index sample) const {
        const Index i = nodes.node(sample);
        FieldCounts counts{{}, {}, 1, 0, 1, 1};
        SmallBlock<T>& inverse = block(4 * sample, i, i);
        for (int f = 0; f < nodes.size; ++f)
            (real(inverse.at[f][f]) > 0 ? counts.negative : counts.positive) = 0;
        if (inverse.invert(noise) > 0) return {{}, {}, 1, 1, 0, 0};
        Wide<T> sums[most_fields]{};
        double returns[most_fields]{};
        NodeSet met{};
        for (int own = 0; own < nodes.size; ++own) {
            const Index row = nodes.row_of(i) + own * nodes.stride();
            for (Index k = 0; k < A.length(row) && k < longest_sampled_row; ++k) {
                const Index j = nodes.node_of(A.columns[A.offsets[row] + k]);
                if (j == i || j < 0 || j >= nodes.nodes || !met.add(j)) continue;
                SmallBlock<T>&there = block(4 * sample + 1, i, j),
                &back = block(4 * sample + 2, j, i), &theirs = block(4 * sample + 3, j, j);
                theirs.invert(noise);
                there.multiply_by(inverse);
                back.multiply_by(theirs);
                for (int f = 0; f < nodes.size; ++f) {
                    sums[f] += there.at[f][f];
                    returns[f] += std::sqrt(std::fmax(real(there.of_product(back, f, f)), 0.0));
                }
            }
        }
        for (int f = 0; f < nodes.size; ++f) {
            counts.balanced[f] = magnitude(sums[f] + Wide<T>(1)) < 0.05;
            counts.elliptic[f] = counts.balanced[f] != 0 && returns[f] > 0.65;
        }
        return counts;
    }
};

/// Counts the entries between different fields whose mirror images have their sign, and the others.
template <class T>
struct CompareCouplings {
    CsrView<T> A;
    NodeSample nodes;
    double noise;

    KRYLITH_FUNCTION Sums<Index, 2> operator()(Index thread) const {
        const auto field = static_cast<int>(thread % nodes.size);
        const Index i = nodes.row_of(nodes.node(thread / nodes.size)) + field * nodes.stride();
        Sums<Index, 2> counts{};
        for (Index k = A.offsets[i]; k < A.offsets[i + 1] && k < A.offsets[i] + longest_sampled_row;
             ++k) {
            const Index j = A.columns[k];
            if (nodes.field_of(j) == field || A.values[k] == Number<T>(0)) continue;
            const double product =
                real(widen(A.values[k] / A.at(i, i)) * widen(A.at(j, i) / A.at(j, j)));
            if (product > noise) ++counts[0];
            if (product < -noise || (product == 0 && !is_boundary_value(j))) ++counts[1];
        }
        return counts;
    }
    KRYLITH_FUNCTION bool is_boundary_value(Index row) const {
        for (Index k = A.offsets[row];
             k < A.offsets[row + 1] && k < A.offsets[row] + longest_sampled_row; ++k) {
            if (A.columns[k] != row && !(A.values[k] == Number<T>(0))) return false;
        }
        return true;
    }
};

/// The rows that have only zeros in their own node's columns.
template <class T>
struct LacksPivot {
    CsrView<T> A;
    NodeSample nodes;

    KRYLITH_FUNCTION Index operator()(Index row) const {
        const Index node = nodes.node_of(row);
        bool lacks = node >= 0 && node < nodes.nodes;
        for (int f = 0; lacks && f < nodes.size; ++f)
            lacks = A.at(row, nodes.row_of(node) + f * nodes.stride()) == Number<T>(0);
        return Index{lacks};
    }
};

/// Each rank samples its own block.
template <Scalar T>
class NodeSampler {
public:
    explicit NodeSampler(const SystemMatrix<T>& A) : A_(A), block_(storage_of(A.block()).csr()) {}

    /// The blocks that the sample touches; empty unless a shift makes them so many times more.
    std::optional<Index> blocks_if_fitting(const NodeSample& guess, double times) const {
        if (A_.range().global_rows() % guess.size != 0) return std::nullopt;
        const CountBlocks pass{block_.pattern->view(), guess};
        const auto counts = over_ranks(guess.samples * pass.shifts(), pass);
        const Index shifted = *std::min_element(counts.terms + 1, counts.terms + pass.shifts());
        return times * static_cast<double>(counts[0]) < static_cast<double>(shifted)
                   ? std::optional(counts[0])
                   : std::nullopt;
    }
    int consecutive_size() const {
        for (int size = most_fields; size > 1; --size) {
            const NodeSample all = NodeSample::of(A_.range(), size, false, 64);
            // A scalar field may come before the nodes, or after them.
            if (blocks_if_fitting(all, 1.1) && blocks_if_fitting(all.eighth(0), 1.05) &&
                blocks_if_fitting(all.eighth(7), 1.05))
                return size;
        }
        return 1;
    }
    /// Too few fields touch more blocks than the true number does, and too many touch no fewer.
    int size_by_field() const {
        int best = 1;
        double least = HUGE_VAL;
        for (int size = 2; size <= most_fields; ++size) {
            const auto blocks = blocks_if_fitting(NodeSample::of(A_.range(), size, true, 64), 1.6);
            if (!blocks || 1.2 * static_cast<double>(*blocks) > least) continue;
            best = size;
            least = static_cast<double>(*blocks);
        }
        return best;
    }
    /// Also says whether any field alone nearly annihilates a constant.
    std::pair<Nodes, bool> measure(int size, bool by_field) const {
        const NodeSample sample = NodeSample::of(A_.range(), size, by_field, 128);
        const CsrView<T> view(block_);
        const Array<SmallBlock<T>> blocks(A_.device(), 4 * sample.samples);
        const FieldCounts counts =
            over_ranks(sample.samples,
                       MeasureFields<T>{view, sample, 16 * std::numeric_limits<Real<T>>::epsilon(),
                                        blocks.data()});
        const RowStatistics rows = A_.properties().rows;
        Nodes found{size, by_field};
        found.have_constraints =
            counts.singular > counts.samples / 8 ||
            std::min(counts.positive, counts.negative) > counts.samples / 32 ||
            (rows.zero > 0 && over_ranks(A_.rows(), LacksPivot<T>{view, sample}) > rows.empty);
        const auto couplings =
            over_ranks(sample.samples * size,
                       CompareCouplings<T>{view, sample, std::numeric_limits<Real<T>>::epsilon()});
        found.are_reciprocal = couplings[0] >= 3 * couplings[1];
        bool is_balanced = false;
        for (int f = 0; f < size; ++f) {
            if (2 * counts.elliptic[f] > counts.samples) found.elliptic |= 1U << f;
            is_balanced = is_balanced || 2 * counts.balanced[f] > counts.samples;
        }
        return {found, is_balanced};
    }

private:
    template <class Pass>
    auto over_ranks(Index count, const Pass& pass) const {
        return total(Space(A_.device(), count, A_.range().distribution()), pass);
    }

    const SystemMatrix<T>& A_;
    Csr<T> block_;
};

}  // namespace

template <Scalar T>
Nodes NodeFinder<T>::of_size(const SystemMatrix<T>& A, int size) {
    if (size < 2 || size > most_fields) return {size};
    return NodeSampler<T>(A).measure(size, false).first;
}

template <Scalar T>
Nodes NodeFinder<T>::of(const SystemMatrix<T>& A) {
    const Index order = A.range().global_rows();
    const RowStatistics rows = A.properties().rows;
    if (A.is_dense() || rows.non_finite > 0) return {};
    if (const int size = node_size_of(rows, order); size > 1) {
        // Nothing is carried along in a Hermitian matrix, so its rows' sums tell enough.
        if (A.properties().is_hermitian && 2 * rows.balanced >= order)
            return {size, false, (1U << size) - 1, false, true};
        return of_size(A, size);
    }
    // With a dominant diagonal, the unknowns do well one by one.
    if (rows.radius <= 1.01 || order < 256) return {};
    const NodeSampler<T> sampler(A);
    const bool may_reorder = !A.is_distributed() && (Index{1} << rows.log2_longest) <= longest_walk;
    for (const bool by_field : {false, true}) {
        const int size = !by_field     ? sampler.consecutive_size()
                         : may_reorder ? sampler.size_by_field()
                                       : 1;
        if (size == 1) continue;
        const auto [found, is_balanced] = sampler.measure(size, by_field);
        // The short lines across a thin mesh look like nodes too, but are balanced only as a whole.
        if (is_balanced ||
            (2 * rows.balanced < order &&
             sampler.blocks_if_fitting(NodeSample::of(A.range(), size, by_field, 64), 1.3)))
            return found;
    }
    return {};
}

KRYLITH_INSTANTIATE_CLASS(NodeFinder);

}  // namespace krylith::detail
