// Incomplete LU without fill, with a block for each pair of nodes. DILU changes only the pivots
// (Pommerell, "Solution of large unsymmetric systems of linear equations", 1992). In the order of a
// colouring, each step of a triangular solve is a product with many rows (Saad, "Iterative methods
// for sparse linear systems", 2003, section 12.4).

#include <limits>

#include "device/team.hpp"
#include "formats/analysis/nodes.hpp"
#include "formats/sparse/node_graph.hpp"
#include "formats/sparse/small_block.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/precond/block_triangles.hpp"
#include "solvers/precond/builders.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/transform/on_blocks.hpp"
#include "solvers/transform/transformed.hpp"
#include "vectors/elementwise.hpp"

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

/// The steps that factor a node once all its earlier neighbours are done. They follow Crout's
/// order, in which each block is finished by one thread.
template <class T>
struct Elimination : BlockFactorsView<T> {
    const double* sizes;
    double noise;
    int* shifted;

    KRYLITH_FUNCTION void subtract(Index of_lower, Index of_upper, Number<T>* target) const {
        const int size = this->size;
        const Number<T>*left = this->block(this->L.values, of_lower),
              *right = this->block(this->U.values, of_upper);
        for (int r = 0; r < size; ++r) {
            for (int c = 0; c < size; ++c) {
                Number<T> sum = 0;
                for (int k = 0; k < size; ++k) sum += left[r * size + k] * right[k * size + c];
                target[r * size + c] -= sum;
            }
        }
    }
    /// Finishes that entry of U and its mirror image in L, by the earlier neighbours that both
    /// their nodes have. It walks the shorter list and searches the longer, or a hub would cost its
    /// length in every other row.
    KRYLITH_FUNCTION void update_pair(Index place, Index entry) const {
        const PatternView &lower = this->L.pattern, &upper = this->U.pattern;
        const Index node = this->order[place], other = upper.columns[entry],
                    later = this->places[other];
        Number<T>* mirror = nullptr;
        const bool walks_own = lower.length(place) <= lower.length(later);
        const Index walked = walks_own ? place : later;
        for (Index k = lower.offsets[walked]; k < lower.offsets[walked + 1]; ++k) {
            const Index found = lower.find(walks_own ? later : place, lower.columns[k]);
            if (found < 0) continue;
            if (mirror == nullptr) mirror = this->block(this->L.values, lower.find(later, node));
            const Index earlier = this->places[lower.columns[k]];
            subtract(walks_own ? k : found, upper.find(earlier, other),
                     this->block(this->U.values, entry));
            subtract(walks_own ? found : k, upper.find(earlier, node), mirror);
        }
    }
    KRYLITH_FUNCTION void invert(Index place) const {
        const int size = this->size;
        const PatternView& lower = this->L.pattern;
        Number<T>* values = this->block(this->pivots, place);
        for (Index k = lower.offsets[place]; k < lower.offsets[place + 1]; ++k)
            subtract(k, this->U.pattern.find(this->places[lower.columns[k]], this->order[place]),
                     values);
        SmallBlock<T> pivot;
        pivot.size = size;
        for (int k = 0; k < size * size; ++k) pivot.at[k / size][k % size] = widen(values[k]);
        if (const int count = pivot.invert(noise, sizes + place * size); count > 0)
            add_atomically(*shifted, count);
        for (int k = 0; k < size * size; ++k) values[k] = Number<T>(pivot.at[k / size][k % size]);
    }
    KRYLITH_FUNCTION void divide(Index place, Number<T>* block) const {
        const int size = this->size;
        const Number<T>* inverse = this->block(this->pivots, place);
        for (int c = 0; c < size; ++c) {
            Number<T> column[SmallBlock<T>::most];
            for (int k = 0; k < size; ++k) column[k] = block[k * size + c];
            for (int r = 0; r < size; ++r) {
                Number<T> sum = 0;
                for (int k = 0; k < size; ++k) sum += inverse[r * size + k] * column[k];
                block[r * size + c] = sum;
            }
        }
    }
};

enum class EliminationStep { update, invert, divide };

/// A team for each of `count` nodes, but one thread to invert a pivot.
template <class T, EliminationStep step>
struct EliminateColour : Elimination<T> {
    Team team;
    Index first, count;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        if constexpr (step == EliminationStep::invert) {
            this->invert(first + thread);
        } else if (team.row(thread) < count) {
            const Index place = first + team.row(thread);
            for (int lower = 0; lower < (step == EliminationStep::divide ? 2 : 1); ++lower) {
                const BlockRows<T>& side = lower == 1 ? this->L : this->U;
                for (Index k = side.pattern.offsets[place] + team.lane(thread);
                     k < side.pattern.offsets[place + 1]; k += team.size) {
                    if constexpr (step == EliminationStep::update) this->update_pair(place, k);
                    if constexpr (step == EliminationStep::divide)
                        this->divide(place, this->block(side.values, k));
                }
            }
        }
    }
};

/// One row of y = D^-1 b - L y for each team, or backward of y -= U y. A `Size` of 0 stands for
/// any.
template <class T, int Size>
struct SubstituteRow : BlockFactorsView<T> {
    Elements<const T> b;
    Elements<T> y;
    Team team;
    bool backward;
    Index first, count;

    KRYLITH_FUNCTION int block_size() const { return Size > 0 ? Size : this->size; }
    /// Adds that lane's share of `Rows` of them, from row r on.
    template <int Rows>
    KRYLITH_FUNCTION void add(Index place, int r, Index j, int lane, Number<T>* sums) const {
        const int size = block_size();
        const Index row = Index{this->order[place]} * size;
        const PatternView& pattern = backward ? this->U.pattern : this->L.pattern;
        const Number<T>* values = backward ? this->U.values : this->L.values;
        for (int t = 0; t < Rows && lane == 0; ++t) {
            if (backward) sums[t] = y(row + r + t, j);
            for (int c = 0; c < size && !backward; ++c)
                sums[t] += this->pivots[(place * size + r + t) * size + c] * b(row + c, j);
        }
        const Index end = pattern.offsets[place + 1];
        for (Index k = pattern.offsets[place] + lane; k < end; k += team.size) {
            const Index column = pattern.columns[k] * size;
            for (int c = 0; c < size; ++c) {
                for (int t = 0; t < Rows; ++t)
                    sums[t] -= values[(k * size + r + t) * size + c] * y(column + c, j);
            }
        }
    }
    void solve_node(Index place, Index j) const {
        constexpr int rows = std::max(Size, 1);
        for (int r = 0; r < block_size(); r += rows) {
            Number<T> sums[rows]{};
            add<rows>(place, r, j, 0, sums);
            for (int t = 0; t < rows; ++t)
                y(Index{this->order[place]} * block_size() + r + t, j) = sums[t];
        }
    }
    KRYLITH_FUNCTION void operator()(Index thread, Index j) const {
        const Index node = team.row(thread) / block_size();
        const auto r = static_cast<int>(team.row(thread) % block_size());
        Number<T> sum = 0;
        if (node < count) add<1>(first + node, r, j, team.lane(thread), &sum);
        sum = team.sum(sum);
        if (node < count && team.lane(thread) == 0)
            y(Index{this->order[first + node]} * block_size() + r, j) = sum;
    }
};

/// One row of y -= U^H y for each team, or backward of y -= L^H y. The pattern is symmetric, so
/// each block that it needs is found in the other triangle.
template <class T>
struct SubstituteAdjointRow : BlockFactorsView<T> {
    Elements<T> y;
    Team team;
    bool backward;
    Index first, count;

    KRYLITH_FUNCTION Number<T> share(Index place, int r, Index j, int lane) const {
        const int size = this->size;
        const Index node = this->order[place];
        const PatternView& own = backward ? this->U.pattern : this->L.pattern;
        const BlockRows<T>& mirror = backward ? this->L : this->U;
        Number<T> sum = 0;
        for (Index k = own.offsets[place] + lane; k < own.offsets[place + 1]; k += team.size) {
            const Index other = own.columns[k];
            const Number<T>* block =
                this->block(mirror.values, mirror.pattern.find(this->places[other], node));
            for (int c = 0; c < size; ++c)
                sum += conj(block[c * size + r]) * y(other * size + c, j);
        }
        return sum;
    }
    void solve_node(Index place, Index j) const {
        for (int r = 0; r < this->size; ++r)
            y(Index{this->order[place]} * this->size + r, j) -= share(place, r, j, 0);
    }
    KRYLITH_FUNCTION void operator()(Index thread, Index j) const {
        const Index node = team.row(thread) / this->size;
        const auto r = static_cast<int>(team.row(thread) % this->size);
        const Number<T> sum =
            team.sum(node < count ? share(first + node, r, j, team.lane(thread)) : Number<T>(0));
        if (node < count && team.lane(thread) == 0)
            y(Index{this->order[first + node]} * this->size + r, j) -= sum;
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

/// About so many fill a large GPU.
constexpr Index busy_threads = Index{1} << 17;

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
        const Array<double> sizes(device, A_.rows());
        Array<int> shifted(device, 1);
        shifted.clear();
        values_.clear();
        for_each(device, A_.rows(), DealOutRow<T>{view(), CsrView<T>(A), sizes.data()});
        const Elimination<T> steps{view(), sizes.data(),
                                   64 * std::numeric_limits<Real<T>>::epsilon(), shifted.data()};
        using enum EliminationStep;
        const Team team = Team::for_entries(device, triangles_.upper->entries(), nodes(), 1);
        const auto eliminate = [&](Index first, Index count, const auto& run) {
            if (!options_.only_pivots)
                run(team.threads(count), EliminateColour<T, update>{steps, team, first, count});
            run(count, EliminateColour<T, invert>{steps, team, first, count});
            run(team.threads(count), EliminateColour<T, divide>{steps, team, first, count});
        };
        triangles_.each_colour(false, [&](Index first, Index count) {
            eliminate(first, count,
                      [&](Index threads, const auto& pass) { for_each(device, threads, pass); });
        });
        for (Index place = 0; !triangles_.has_colours() && place < nodes(); ++place)
            eliminate(place, 1, [](Index /*threads*/, const auto& pass) { pass(0); });
        shifted_ = shifted.read(0);
    }

    /// A colour with few rows would leave a GPU idle while each thread walks its row.
    Team team_for(Index rows) const {
        const Index neighbours = 2 * triangles_.upper->entries() / std::max<Index>(nodes(), 1);
        return {this->device(), std::min(neighbours / 2, busy_threads / std::max<Index>(rows, 1))};
    }
    template <class Pass>
    void forward_and_backward(Pass pass, Index columns) const {
        for (const bool backward : {false, true}) {
            pass.backward = backward;
            triangles_.each_colour(backward, [&](Index first, Index count) {
                pass.first = first;
                pass.count = count;
                pass.team = team_for(count * options_.block_size);
                for_each_across(this->device(), pass.team.threads(count * options_.block_size),
                                columns, pass);
            });
            // A few columns share one reading of the factors.
            constexpr Index group = 8;
            const auto in_order = [&](Index g) {
                for (Index k = 0; k < nodes(); ++k) {
                    for (Index j = g * group; j < std::min(columns, (g + 1) * group); ++j)
                        pass.solve_node(backward ? nodes() - 1 - k : k, j);
                }
            };
            if (!triangles_.has_colours()) run_on_host(ceil_div(columns, group), in_order);
        }
    }
    template <int Size = 5>
    void substitute(const View<const T>& b, const View<T>& y) const {
        if constexpr (Size > 0) {
            if (options_.block_size != Size) return substitute<Size - 1>(b, y);
        }
        forward_and_backward(SubstituteRow<T, Size>{view(), b, y, team_for(0), false, 0, 0},
                             y.cols());
    }
    void multiply(const View<const T>& x, const View<T>& y) override { substitute(x, y); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        copy(x, y);
        forward_and_backward(SubstituteAdjointRow<T>{view(), y, team_for(0), false, 0, 0},
                             y.cols());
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
