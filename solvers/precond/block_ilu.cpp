// Incomplete LU without fill, with a block for each pair of nodes. DILU changes only the pivots
// (Pommerell, "Solution of large unsymmetric systems of linear equations", 1992). In the order of a
// colouring, each step of a triangular solve is a product with many rows (Saad, "Iterative methods
// for sparse linear systems", 2003, section 12.4).

#include <limits>

#include "formats/analysis/nodes.hpp"
#include "formats/sparse/node_graph.hpp"
#include "formats/sparse/small_block.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/precond/block_triangles.hpp"
#include "solvers/precond/builders.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/transform/on_blocks.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A thread for each row of A. It also notes how large that row is in its own node, or failing that
/// anywhere.
template <class T>
struct DealOutRow : BlockFactorsView<T> {
    CsrView<T> A;
    double* sizes;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const int size = this->size, r = static_cast<int>(thread % size);
        const Index place = thread / size, node = this->order[place], row = node * size + r;
        Index lower = this->L.pattern.offsets[place], upper = this->U.pattern.offsets[place],
              other = 0;
        double own = 0, any = 0;
        Number<T>* block = nullptr;
        for (Index k = A.offsets[row]; k < A.offsets[row + 1]; ++k) {
            const Index j = A.columns[k];
            if (block == nullptr || j >= (other + 1) * size) {
                other = j / size;
                const bool is_later = this->places[other] > place;
                const BlockRows<T>& side = is_later ? this->U : this->L;
                Index& next = is_later ? upper : lower;
                while (other != node && side.pattern.columns[next] != other) ++next;
                block = other == node ? this->block(this->pivots, place)
                                      : this->block(side.values, next);
            }
            block[r * size + j - other * size] = A.values[k];
            double& largest = other == node ? own : any;
            largest = larger(largest, rough_size(A.values[k]));
        }
        sizes[thread] = own > 0 ? own : any;
    }
};

/// The steps that factor a node once all its earlier neighbours are done.
template <class T>
struct Elimination : BlockFactorsView<T> {
    const int* colour_of;
    const double* sizes;
    bool only_pivots;
    double noise;
    int* shifted;

    /// Row r of `target` less that of `left` times `right`.
    KRYLITH_FUNCTION void subtract(int r, const Number<T>* left, const Number<T>* right,
                                   Number<T>* target) const {
        const int size = this->size;
        for (int c = 0; c < size; ++c) {
            Number<T> sum = 0;
            for (int k = 0; k < size; ++k) sum += left[r * size + k] * right[k * size + c];
            target[r * size + c] -= sum;
        }
    }
    /// Where a row of `side` and that of U at `earlier` both have blocks. It walks the shorter and
    /// searches the longer, or a hub would cost its length in every other row.
    KRYLITH_FUNCTION void subtract_row(int r, const Number<T>* left, Index earlier,
                                       const BlockRows<T>& side, Index place) const {
        const PatternView &theirs = this->U.pattern, &own = side.pattern;
        const bool walks_own = own.length(place) < theirs.length(earlier);
        const PatternView &walked = walks_own ? own : theirs, &searched = walks_own ? theirs : own;
        const Index row = walks_own ? place : earlier;
        for (Index k = walked.offsets[row]; k < walked.offsets[row + 1]; ++k) {
            const Index found = searched.find(walks_own ? earlier : place, walked.columns[k]);
            if (found >= 0)
                subtract(r, left, this->block(this->U.values, walks_own ? found : k),
                         this->block(side.values, walks_own ? k : found));
        }
    }
    KRYLITH_FUNCTION void update(Index place, int r) const {
        const PatternView& lower = this->L.pattern;
        const Index node = this->order[place];
        // The earlier nodes must come in their order, which with colours is not that of the
        // columns.
        const int rounds = colour_of == nullptr || only_pivots ? 1 : colour_of[node] - 1;
        for (int round = 1; round <= rounds; ++round) {
            for (Index e = lower.offsets[place]; e < lower.offsets[place + 1]; ++e) {
                if (rounds > 1 && colour_of[lower.columns[e]] != round) continue;
                const Index earlier = this->places[lower.columns[e]];
                const Number<T>* left = this->block(this->L.values, e);
                subtract(r, left, this->block(this->U.values, this->U.pattern.find(earlier, node)),
                         this->block(this->pivots, place));
                if (only_pivots) continue;
                subtract_row(r, left, earlier, this->L, place);
                subtract_row(r, left, earlier, this->U, place);
            }
        }
    }
    KRYLITH_FUNCTION void invert(Index place) const {
        const int size = this->size;
        Number<T>* values = this->block(this->pivots, place);
        SmallBlock<T> pivot;
        pivot.size = size;
        for (int k = 0; k < size * size; ++k) pivot.at[k / size][k % size] = widen(values[k]);
        if (const int count = pivot.invert(noise, sizes + place * size); count > 0)
            add_atomically(*shifted, count);
        for (int k = 0; k < size * size; ++k) values[k] = Number<T>(pivot.at[k / size][k % size]);
    }
    /// Column c of each of the node's blocks.
    KRYLITH_FUNCTION void divide(Index place, int c) const {
        const int size = this->size;
        const Number<T>* inverse = this->block(this->pivots, place);
        for (int upper = 0; upper < 2; ++upper) {
            const BlockRows<T>& side = upper == 1 ? this->U : this->L;
            for (Index e = side.pattern.offsets[place]; e < side.pattern.offsets[place + 1]; ++e) {
                Number<T>*block = this->block(side.values, e), column[SmallBlock<T>::most];
                for (int k = 0; k < size; ++k) column[k] = block[k * size + c];
                for (int r = 0; r < size; ++r) {
                    Number<T> sum = 0;
                    for (int k = 0; k < size; ++k) sum += inverse[r * size + k] * column[k];
                    block[r * size + c] = sum;
                }
            }
        }
    }
};

enum class EliminationStep { update, invert, divide };

template <class T, EliminationStep step>
struct EliminateColour : Elimination<T> {
    Index first;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index place = first + thread / this->size;
        const auto part = static_cast<int>(thread % this->size);
        if constexpr (step == EliminationStep::update) this->update(place, part);
        if constexpr (step == EliminationStep::invert) this->invert(first + thread);
        if constexpr (step == EliminationStep::divide) this->divide(place, part);
    }
};

/// One row of y = D^-1 b - L y, or backward of y -= U y. A `Size` of 0 stands for any.
template <class T, int Size>
struct SubstituteRow : BlockFactorsView<T> {
    Elements<const T> b;
    Elements<T> y;
    bool backward;
    Index first;

    KRYLITH_FUNCTION int block_size() const { return Size > 0 ? Size : this->size; }
    /// `Rows` of them, from row r on.
    template <int Rows>
    KRYLITH_FUNCTION void solve(Index place, int r, Index j) const {
        const int size = block_size();
        const Index row = Index{this->order[place]} * size;
        const PatternView& pattern = backward ? this->U.pattern : this->L.pattern;
        const Number<T>* values = backward ? this->U.values : this->L.values;
        Number<T> sums[Rows];
        for (int t = 0; t < Rows; ++t) {
            sums[t] = backward ? y(row + r + t, j) : Number<T>(0);
            for (int c = 0; c < size && !backward; ++c)
                sums[t] += this->pivots[(place * size + r + t) * size + c] * b(row + c, j);
        }
        const Index end = pattern.offsets[place + 1];
        for (Index k = pattern.offsets[place]; k < end; ++k) {
            const Index column = pattern.columns[k] * size;
            for (int c = 0; c < size; ++c) {
                for (int t = 0; t < Rows; ++t)
                    sums[t] -= values[(k * size + r + t) * size + c] * y(column + c, j);
            }
        }
        for (int t = 0; t < Rows; ++t) y(row + r + t, j) = sums[t];
    }
    void solve_node(Index place, Index j) const {
        for (int r = 0; r < (Size > 0 ? 1 : this->size); ++r) solve<std::max(Size, 1)>(place, r, j);
    }
    KRYLITH_FUNCTION void operator()(Index thread, Index j) const {
        solve<1>(first + thread / block_size(), static_cast<int>(thread % block_size()), j);
    }
};

/// One row of y -= U^H y, or backward of y -= L^H y. The pattern is symmetric, so each block that
/// it needs is found in the other triangle.
template <class T>
struct SubstituteAdjointRow : BlockFactorsView<T> {
    Elements<T> y;
    bool backward;
    Index first;

    KRYLITH_FUNCTION void solve(Index place, int r, Index j) const {
        const int size = this->size;
        const Index node = this->order[place];
        const PatternView& own = backward ? this->U.pattern : this->L.pattern;
        const BlockRows<T>& mirror = backward ? this->L : this->U;
        for (Index k = own.offsets[place]; k < own.offsets[place + 1]; ++k) {
            const Index other = own.columns[k];
            const Number<T>* block =
                this->block(mirror.values, mirror.pattern.find(this->places[other], node));
            for (int c = 0; c < size; ++c)
                y(node * size + r, j) -= conj(block[c * size + r]) * y(other * size + c, j);
        }
    }
    void solve_node(Index place, Index j) const {
        for (int r = 0; r < this->size; ++r) solve(place, r, j);
    }
    KRYLITH_FUNCTION void operator()(Index thread, Index j) const {
        solve(first + thread / this->size, static_cast<int>(thread % this->size), j);
    }
};

/// y = D^-H y, with a thread for each node.
template <class T>
struct DivideByAdjointPivot : BlockFactorsView<T> {
    Elements<T> y;

    KRYLITH_FUNCTION void operator()(Index place, Index j) const {
        const int size = this->size;
        const Index row = Index{this->order[place]} * size;
        Number<T> own[SmallBlock<T>::most];
        for (int c = 0; c < size; ++c) own[c] = y(row + c, j);
        for (int r = 0; r < size; ++r) {
            Number<T> sum = 0;
            for (int c = 0; c < size; ++c)
                sum += conj(this->block(this->pivots, place)[c * size + r]) * own[c];
            y(row + r, j) = sum;
        }
    }
};

template <Scalar T>
class BlockIlu final : public Composite<T> {
public:
    BlockIlu(const SystemMatrix<T>& A, BlockIluOptions options)
        : BlockIlu(A, options, checked_entries(A, options)) {}

    std::string describe() const override {
        return text(options_.name(), " with blocks of ", options_.block_size,
                    triangles_.has_colours()
                        ? text(", in ", triangles_.starts.size() - 1, " colours")
                        : "");
    }
    std::vector<std::string> warnings() const override {
        if (shifted_ == 0) return {};
        return {text(options_.name(), " shifted ", shifted_,
                     shifted_ == 1 ? " pivot that was" : " pivots that were",
                     " zero or lost in rounding")};
    }

private:
    BlockIlu(const SystemMatrix<T>& A, BlockIluOptions options, const Csr<T>& csr)
        : Composite<T>(options.name(), A.range(), A.domain()),
          A_(A.block()),
          options_(options),
          triangles_(NodeGraph<T>::of(csr, A.diagonal(), options.block_size, nullptr),
                     options.colours || A.device().is_cuda()),
          values_(A.device(),
                  (triangles_.lower->entries() + triangles_.upper->entries() + nodes()) * area()) {
        factorize(csr);
    }
    static Csr<T> checked_entries(const SystemMatrix<T>& A, const BlockIluOptions& options) {
        const RowStatistics rows = A.properties().rows;
        if (rows.non_finite > 0) refuse(options.name(), ": the matrix holds an Inf or a NaN");
        if (rows.empty > 0 && rows.empty == A.rows())
            refuse_row(options.name(), "all is zero, from", 0, "on");
        return A.csr();
    }

    Index nodes() const { return triangles_.order.size(); }
    Index area() const { return Index{options_.block_size} * options_.block_size; }
    BlockFactorsView<T> view() const {
        Number<T>*lower = values_.data() + nodes() * area(),
        *upper = lower + triangles_.lower->entries() * area();
        return {{triangles_.lower->view(), lower},
                {triangles_.upper->view(), upper},
                values_.data(),
                static_cast<const int*>(triangles_.order.data()),
                triangles_.places.data(),
                options_.block_size};
    }

    void factorize(const Csr<T>& A) {
        const Device& device = this->device();
        const int size = options_.block_size;
        const Array<double> sizes(device, A_.rows());
        Array<int> shifted(device, 1);
        shifted.clear();
        values_.clear();
        for_each(device, A_.rows(), DealOutRow<T>{view(), CsrView<T>(A), sizes.data()});
        const Elimination<T> steps{view(),
                                   triangles_.has_colours() ? triangles_.colour_of.data() : nullptr,
                                   sizes.data(),
                                   options_.only_pivots,
                                   64 * std::numeric_limits<Real<T>>::epsilon(),
                                   shifted.data()};
        triangles_.each_colour(false, [&](Index first, Index count) {
            using enum EliminationStep;
            for_each(device, count * size, EliminateColour<T, update>{steps, first});
            for_each(device, count, EliminateColour<T, invert>{steps, first});
            for_each(device, count * size, EliminateColour<T, divide>{steps, first});
        });
        for (Index place = 0; !triangles_.has_colours() && place < nodes(); ++place) {
            for (int r = 0; r < size; ++r) steps.update(place, r);
            steps.invert(place);
            for (int c = 0; c < size; ++c) steps.divide(place, c);
        }
        shifted_ = shifted.read(0);
    }

    template <class Pass>
    void forward_and_backward(Pass pass, Index columns) const {
        for (const bool backward : {false, true}) {
            pass.backward = backward;
            triangles_.each_colour(backward, [&](Index first, Index count) {
                pass.first = first;
                for_each(this->device(), count * options_.block_size, columns, pass);
            });
            const auto in_order = [&](Index j) {
                for (Index k = 0; k < nodes(); ++k)
                    pass.solve_node(backward ? nodes() - 1 - k : k, j);
            };
            if (!triangles_.has_colours()) run_on_host(columns, std::cref(in_order));
        }
    }
    template <int Size = 5>
    void substitute(const View<const T>& b, const View<T>& y) const {
        if constexpr (Size > 0) {
            if (options_.block_size != Size) return substitute<Size - 1>(b, y);
        }
        forward_and_backward(SubstituteRow<T, Size>{view(), b, y, false, 0}, y.cols());
    }
    void multiply(const View<const T>& x, const View<T>& y) override { substitute(x, y); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        copy(x, y);
        forward_and_backward(SubstituteAdjointRow<T>{view(), y, false, 0}, y.cols());
        for_each(this->device(), nodes(), y.cols(), DivideByAdjointPivot<T>{view(), y});
    }
    void refresh_own() override { factorize(checked_entries(A_, options_)); }
    std::size_t own_bytes() const override { return triangles_.bytes() + values_.bytes(); }

    Matrix<T> A_;
    BlockIluOptions options_;
    BlockTriangles triangles_;
    Values<T> values_;
    int shifted_ = 0;
};

}  // namespace

template <Scalar T>
Operator<T> make_block_ilu(const SystemMatrix<T>& A, BlockIluOptions options) {
    require_square(options.name(), A);
    if (A.rows() >= INT32_MAX)
        refuse(options.name(), ": the matrix has ", A.rows(), " rows; expected fewer than 2^31");
    options.block_size = consecutive_node_size(options.name(), A, options.block_size);
    return with_whole_nodes<T>(A, options.block_size, {},
                               [options](const SystemMatrix<T>& whole, const Inputs& /*inputs*/) {
                                   return on_each_block<T>(whole, [&](const Matrix<T>& own) {
                                       return set_up<BlockIlu<T>, T>(own, {.regularize = true},
                                                                     options);
                                   });
                               });
}

Effort effort_of_block_ilu(const Sizes& A, const Config& /*config*/) {
    // A colouring needs about as many colours as a node has neighbours.
    const double colours = A.entries / A.rows / A.node_size;
    return {.set_up = {.lookups = 3 * A.entries, .launches = 150 + 3 * colours},
            .step = A.product() * 1.5 + Work{.launches = 2 * colours}};
}

#define KRYLITH_INSTANTIATE(T) \
    template Operator<T> make_block_ilu(const SystemMatrix<T>&, BlockIluOptions);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
