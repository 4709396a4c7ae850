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

    static NodeSample of(const Space& rows, const Nodes& layout, Index most_samples) {
        const int size = layout.size;
        const Index first = (layout.first_row + size - rows.first_row() % size) % size,
                    nodes = std::max<Index>(rows.rows() - first, 0) / size;
        return {first, nodes, std::min(nodes, most_samples), size, layout.by_field};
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

/// Item t of each is for the grouping that is shifted by t.
struct BlockCounts {
    /// The blocks that are touched, and the entries that tie another field at another node.
    Sums<Index, most_fields> blocks, strays;
    /// The entries in the nodes' own blocks, without a shift.
    Index inside;
    /// Of nodes by field: the entries in another field, at a node that the row meets in its own.
    Index meetings, samples;

    KRYLITH_FUNCTION void operator+=(const BlockCounts& other) {
        blocks += other.blocks;
        strays += other.strays;
        inside += other.inside;
        meetings += other.meetings;
        samples += other.samples;
    }
    /// True nodes touch fewer blocks than the same rows do once the grouping is shifted, whereas a
    /// scalar stencil looks the same from anywhere. Fields that meet only within a node touch as
    /// many, but leave no strays.
    bool favour(int shift, int shifts, double times) const {
        bool touches_fewer = true, strays_less = true;
        for (int other = 0; other < shifts; ++other) {
            if (other == shift) continue;
            touches_fewer = touches_fewer && exceeds(blocks[other], blocks[shift], times);
            strays_less = strays_less && strays[other] > 4 * strays[shift] + samples / 2;
        }
        return touches_fewer || strays_less;
    }
    static bool exceeds(Index count, Index other, double times) {
        return static_cast<double>(count) > times * static_cast<double>(other);
    }
};

struct CountBlocks {
    PatternView A;
    NodeSample guess;

    KRYLITH_FUNCTION int shifts() const { return guess.by_field ? 2 : guess.size; }
    KRYLITH_FUNCTION BlockCounts operator()(Index thread) const {
        const Index node = guess.node(thread / shifts());
        const auto shift = static_cast<int>(thread % shifts());
        // By field, each field is moved against the one before by a distance that no stencil has.
        const Index far = shift * (guess.nodes / 11 + 1);
        BlockCounts counts{};
        NodeSet met{};
        Index blocks = 0, strays = 0;
        for (int f = 0; f < guess.size && node + 1 < guess.nodes; ++f) {
            const Index row = guess.by_field ? f * guess.nodes + (node + f * far) % guess.nodes
                                             : guess.row_of(node) + f + shift;
            counts.samples = Index{shift == 0};
            const Index first = A.offsets[row], length = A.length(row);
            for (Index k = 0; k < length && k < longest_sampled_row; ++k) {
                const Index j = A.columns[first + k];
                const Index other =
                    guess.by_field
                        ? guess.node_of(j + guess.field_of(j) * (guess.nodes - far))
                        : (j - guess.first % guess.size + 2 * guess.size - shift) / guess.size;
                blocks += met.add(other);
                if (guess.by_field) {
                    if (shift == 0 && guess.field_of(j) != f)
                        counts.meetings +=
                            other == node || A.find(row, f * guess.nodes + other) >= 0;
                } else if (other != node + guess.first / guess.size + 2) {
                    strays += (j > row ? j - row : row - j) % guess.size != 0;
                } else if (shift == 0) {
                    ++counts.inside;
                }
            }
        }
        // Indexed by a constant, the counts stay in a GPU's registers.
        for (int t = 0; t < most_fields; ++t) {
            counts.blocks[t] = t == shift ? blocks : 0;
            counts.strays[t] = t == shift ? strays : 0;
        }
        return counts;
    }
};

/// The same for several guesses in one launch, with a column for each.
struct CountBlocksOfEach {
    PatternView A;
    NodeSample guesses[most_fields];
    BlockCounts* counts;

    KRYLITH_FUNCTION BlockCounts operator()(Index thread, Index column) const {
        const CountBlocks pass{A, guesses[column]};
        return thread < pass.guess.samples * pass.shifts() ? pass(thread) : BlockCounts{};
    }
    KRYLITH_FUNCTION void finish(Index column, const BlockCounts& sum) const {
        counts[column] = sum;
    }
};

struct FieldCounts {
    Sums<Index, most_fields> balanced, elliptic, crossed, one_way, two_way;
    /// The last two count nodes whose diagonal entries all have that sign.
    Index samples, singular, positive, negative;

    KRYLITH_FUNCTION void operator+=(const FieldCounts& other) {
        balanced += other.balanced;
        elliptic += other.elliptic;
        crossed += other.crossed;
        one_way += other.one_way;
        two_way += other.two_way;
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
        FieldCounts counts{{}, {}, {}, {}, {}, 1, 0, 1, 1};
        SmallBlock<T>& inverse = block(4 * sample, i, i);
        Wide<T> diagonal[most_fields], sums[most_fields]{}, plain_sums[most_fields]{};
        for (int f = 0; f < nodes.size; ++f) {
            diagonal[f] = inverse.at[f][f];
            (real(diagonal[f]) > 0 ? counts.negative : counts.positive) = 0;
        }
        if (inverse.invert(noise) > 0) return {{}, {}, {}, {}, {}, 1, 1, 0, 0};
        double returns[most_fields]{}, shared[most_fields]{}, either[most_fields]{};
        NodeSet met{};
        for (int own = 0; own < nodes.size; ++own) {
            const Index row = nodes.row_of(i) + own * nodes.stride();
            for (Index k = 0; k < A.length(row) && k < longest_sampled_row; ++k) {
                const Index j = nodes.node_of(A.columns[A.offsets[row] + k]);
                if (j == i || j < 0 || j >= nodes.nodes || !met.add(j)) continue;
                SmallBlock<T>&there = block(4 * sample + 1, i, j),
                &back = block(4 * sample + 2, j, i), &theirs = block(4 * sample + 3, j, j);
                for (int f = 0; f < nodes.size; ++f) plain_sums[f] += there.at[f][f];
                theirs.invert(noise);
                there.multiply_by(inverse);
                back.multiply_by(theirs);
                for (int f = 0; f < nodes.size; ++f) {
                    sums[f] += there.at[f][f];
                    const double out = magnitude(there.at[f][f]), in = magnitude(back.at[f][f]);
                    shared[f] += std::sqrt(out * in);
                    either[f] += (out + in) / 2;
                    returns[f] += std::sqrt(std::fmax(real(there.of_product(back, f, f)), 0.0));
                }
            }
        }
        for (int f = 0; f < nodes.size; ++f) {
            counts.balanced[f] = magnitude(sums[f] + Wide<T>(1)) < 0.05;
            counts.elliptic[f] = counts.balanced[f] != 0 && returns[f] > 0.65;
            counts.crossed[f] = counts.elliptic[f] != 0 && magnitude(plain_sums[f] + diagonal[f]) >=
                                                               0.5 * magnitude(diagonal[f]);
            if (either[f] > 0.05)
                (shared[f] > 0.65 * either[f] ? counts.two_way : counts.one_way)[f] = 1;
        }
        return counts;
    }
};

/// Counts the entries between different fields whose mirror images have their sign, and the others.
/// Within a field, it counts those that equal their mirror images, and the others.
template <class T>
struct CompareCouplings {
    CsrView<T> A;
    NodeSample nodes;
    double noise;

    KRYLITH_FUNCTION Sums<Index, 4> operator()(Index thread) const {
        const auto field = static_cast<int>(thread % nodes.size);
        const Index i = nodes.row_of(nodes.node(thread / nodes.size)) + field * nodes.stride();
        Sums<Index, 4> counts{};
        for (Index k = A.offsets[i]; k < A.offsets[i + 1] && k < A.offsets[i] + longest_sampled_row;
             ++k) {
            const Index j = A.columns[k];
            if (j == i || A.values[k] == Number<T>(0)) continue;
            if (nodes.field_of(j) == field) {
                const bool differs =
                    magnitude(A.values[k] - A.at(j, i)) > 1e-3 * magnitude(A.at(i, i));
                ++counts[differs && !is_boundary_value(j) ? 3 : 2];
                continue;
            }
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

    /// Of the largest size that the pattern favours. With `may_have_border`, a few rows before or
    /// after them may belong to no node.
    Nodes consecutive(bool may_have_border) const {
        const std::vector<BlockCounts> of_size = count_each_size(false, may_have_border);
        for (int size = most_fields; size > 1; --size) {
            const bool is_multiple = A_.range().global_rows() % size == 0;
            if (!is_multiple && !may_have_border) continue;
            const NodeSample all = NodeSample::of(A_.range(), {size}, 64);
            const BlockCounts& counts = of_size[size - 1];
            for (int shift = 0; shift < (may_have_border ? size : 1); ++shift) {
                // A scalar field may come before the nodes, or after them.
                if (counts.favour(shift, size, 1.1) &&
                    count(all.eighth(0)).favour(shift, size, 1.05) &&
                    count(all.eighth(7)).favour(shift, size, 1.05))
                    return {
                        .size = size, .first_row = shift, .have_border = shift > 0 || !is_multiple};
            }
        }
        return {};
    }
    /// Too few fields touch more blocks than the true number does, and too many touch no fewer.
    Nodes by_field() const {
        Nodes best;
        Index least = INT64_MAX;
        const std::vector<BlockCounts> of_size = count_each_size(true, false);
        for (int size = 2; size <= most_fields; ++size) {
            if (A_.rows() % size != 0) continue;
            const Nodes layout{.size = size, .by_field = true};
            const BlockCounts& counts = of_size[size - 1];
            // The slabs of a regular grid touch few blocks too, but no row meets two of them alike.
            if (!counts.favour(0, 2, 1.6) || 2 * counts.meetings < counts.samples ||
                BlockCounts::exceeds(counts.blocks[0], least, 1 / 1.2))
                continue;
            best = layout;
            least = counts.blocks[0];
        }
        return best;
    }
    BlockCounts count(const Nodes& layout) const {
        return count(NodeSample::of(A_.range(), layout, 64));
    }
    /// Also says whether any field alone nearly annihilates a constant.
    std::pair<Nodes, bool> measure(Nodes found) const {
        const int size = found.size;
        const NodeSample sample = NodeSample::of(A_.range(), found, 128);
        const CsrView<T> view(block_);
        const Array<SmallBlock<T>> blocks(A_.device(), 4 * sample.samples);
        const FieldCounts counts =
            over_ranks(sample.samples,
                       MeasureFields<T>{view, sample, 16 * std::numeric_limits<Real<T>>::epsilon(),
                                        blocks.data()});
        const RowStatistics rows = A_.properties().rows;
        found.have_constraints =
            counts.singular > counts.samples / 8 ||
            std::min(counts.positive, counts.negative) > counts.samples / 32 ||
            (rows.zero > 0 && over_ranks(A_.rows(), LacksPivot<T>{view, sample}) > rows.empty);
        const auto couplings =
            over_ranks(sample.samples * size,
                       CompareCouplings<T>{view, sample, std::numeric_limits<Real<T>>::epsilon()});
        found.are_reciprocal = couplings[0] >= 3 * couplings[1];
        found.have_drift = 50 * couplings[3] > couplings[2];
        bool is_balanced = false;
        for (int f = 0; f < size; ++f) {
            if (2 * counts.elliptic[f] > counts.samples) found.elliptic |= 1U << f;
            found.are_crossed = found.are_crossed || 2 * counts.crossed[f] > counts.samples;
            if (2 * counts.one_way[f] > counts.two_way[f]) found.carried |= 1U << f;
            is_balanced = is_balanced || 2 * counts.balanced[f] > counts.samples;
        }
        return {found, is_balanced};
    }

private:
    /// Item s - 1 is for nodes of s rows. Without `any_size`, it is empty unless s divides the
    /// rows.
    std::vector<BlockCounts> count_each_size(bool by_field, bool any_size) const {
        const Array<BlockCounts> counts(A_.device(), most_fields);
        CountBlocksOfEach pass{block_.pattern->view(), {}, counts.data()};
        for (int size = 2; size <= most_fields; ++size) {
            if (any_size || A_.range().global_rows() % size == 0)
                pass.guesses[size - 1] = NodeSample::of(A_.range(), {size, by_field}, 64);
        }
        reduce(Space(A_.device(), Index{64} * most_fields, A_.range().distribution()), most_fields,
               pass);
        return counts.to_host();
    }
    BlockCounts count(const NodeSample& guess) const {
        const CountBlocks pass{block_.pattern->view(), guess};
        return over_ranks(guess.samples * pass.shifts(), pass);
    }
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
    return NodeSampler<T>(A).measure({size}).first;
}

template <Scalar T>
Nodes NodeFinder<T>::of(const SystemMatrix<T>& A) {
    const Index order = A.range().global_rows();
    const RowStatistics rows = A.properties().rows;
    if (A.is_dense() || rows.non_finite > 0) return {};
    const bool is_hermitian = A.properties().is_hermitian;
    if (const int size = node_size_of(rows, order); size > 1) {
        // Nothing is carried along in a Hermitian matrix, so its rows' sums tell enough.
        if (is_hermitian && 2 * rows.balanced >= order)
            return {.size = size, .elliptic = (1U << size) - 1, .are_reciprocal = true};
        return of_size(A, size);
    }
    // With a dominant diagonal, the unknowns do well one by one.
    if (rows.radius <= 1.01 || order < 256) return {};
    const NodeSampler<T> sampler(A);
    const bool may_reorder = !A.is_distributed() && (Index{1} << rows.log2_longest) <= longest_walk;
    for (const bool by_field : {false, true}) {
        const Nodes layout = !by_field ? sampler.consecutive(!A.is_distributed() && !is_hermitian)
                             : may_reorder ? sampler.by_field()
                                           : Nodes{};
        if (layout.size == 1) continue;
        const auto [found, is_balanced] = sampler.measure(layout);
        // A split serves these better, with the border as its constraints.
        if (found.have_border && (found.have_constraints || found.are_like_a_solid())) continue;
        if (is_balanced) return found;
        // The short lines across a thin mesh look like nodes too, but are balanced only as a whole.
        // So are the cells of a discontinuous method, but their own blocks are full.
        const BlockCounts counts = sampler.count(layout);
        const int size = layout.size;
        if (2 * rows.balanced < order
                ? counts.favour(0, by_field ? 2 : size, 1.3)
                : !is_hermitian && size > 2 &&
                      BlockCounts::exceeds(counts.inside, counts.samples * size * size, 0.9))
            return found;
    }
    return {};
}

KRYLITH_INSTANTIATE_CLASS(NodeFinder);

}  // namespace krylith::detail
