#include <numeric>

#include "blas/block_product.hpp"
#include "solvers/direct/fronts/factors.hpp"

namespace krylith::detail {
namespace {

/// One sweep through the fronts, with one side of the factors and a few columns.
template <Scalar T>
struct FrontalSweep {
    using N = kernels::Number<T>;
    static constexpr int most_columns = 16, run_of_rows = 256;

    const FrontalFactors<T>& factors;
    const int* targets;
    N* work;
    Index length;
    int columns, side;

    /// Takes in what the children have gathered in rows of their own.
    void collect(int number) const {
        const AssemblyTree& tree = factors.tree;
        tree.each_child(number, [&](int child) {
            const Front& below = tree.fronts[child];
            for (Index k = below.border_start; k < below.border_start + below.border; ++k) {
                const Index to = row_of(tree.fronts[number], tree.in_parent[k], targets);
                for (int c = 0; c < columns; ++c)
                    work[to + c * length] += work[targets[k] + c * length];
            }
        });
    }

    void forward(const Front& front) const {
        const Trapezoid shape = front.factor();
        for (int first = 0; first < front.pivots; first += Trapezoid::panel) {
            const int end = shape.panel_end(first), width = end - first;
            const Index stride = shape.stride(first);
            const N* const block = factors.numbers_of(front, side) + shape.place(first, first);
            N* const own = work + front.first + first;
            for (N* y = own; y < own + columns * length; y += length) {
                for (int j = 0; j + 1 < width; ++j) {
                    const N known = y[j];
                    for (int i = j + 1; i < width; ++i) y[i] -= block[i + j * stride] * known;
                }
            }
            share_in(
                front, static_cast<int>(ceil_div(front.order() - end, run_of_rows)), [&](int k) {
                    const int row = end + k * run_of_rows,
                              count = std::min(run_of_rows, front.order() - row);
                    N terms[run_of_rows * most_columns];
                    std::fill_n(terms, count * columns, N(0));
                    BlockProduct<T>{
                        count,   columns, width, {block + row - first, 1, stride}, {own, 1, length},
                        nullptr, terms,   count}
                        .subtract();
                    for (int i = 0; i < count; ++i) {
                        N* const to = work + row_of(front, row + i, targets);
                        for (int c = 0; c < columns; ++c) to[c * length] += terms[i + c * count];
                    }
                });
        }
    }

    void backward(const Front& front) const {
        const Trapezoid shape = front.factor();
        const bool conjugates = factors.is_hermitian;
        for (int j = front.first; j < front.first + front.pivots; ++j) {
            for (int c = 0; c < columns; ++c)
                work[j + c * length] = work[j + c * length] / factors.pivots[j];
        }
        for (int first = (shape.panels() - 1) * Trapezoid::panel; first >= 0;
             first -= Trapezoid::panel) {
            const int end = shape.panel_end(first), width = end - first;
            const Index stride = shape.stride(first);
            const N* const block = factors.numbers_of(front, side) + shape.place(first, first);
            N* const own = work + front.first + first;
            constexpr int group = 24;
            share_in(front, static_cast<int>(ceil_div(width, group)), [&](int k) {
                for (int row = end; row < front.order(); row += run_of_rows) {
                    const int count = std::min(run_of_rows, front.order() - row);
                    N known[run_of_rows * most_columns];
                    for (int i = 0; i < count; ++i) {
                        const N* from =
                            work + row_of(front, row + i, factors.tree.border_places.data());
                        for (int c = 0; c < columns; ++c) known[i + c * count] = from[c * length];
                    }
                    BlockProduct<T>{
                        std::min(group, width - k * group),
                        columns,
                        count,
                        {block + row - first + k * group * stride, stride, 1, conjugates},
                        {known, 1, count},
                        nullptr,
                        own + k * group,
                        length}
                        .subtract();
                }
            });
            for (N* y = own; y < own + columns * length; y += length) {
                for (int i = width - 1; i > 0; --i) {
                    const N known = y[i];
                    for (int j = 0; j < i; ++j)
                        y[j] -= kernels::conj_if(conjugates, block[i + j * stride]) * known;
                }
            }
        }
    }

    static Index row_of(const Front& front, int position, const int* borders) {
        return position < front.pivots ? front.first + position
                                       : borders[front.border_start + position - front.pivots];
    }
};

}  // namespace

template <Scalar T>
FrontalSolves<T>::FrontalSolves(const FrontalFactors<T>& factors)
    : factors_(factors),
      targets_(factors.tree.border_places),
      length_(static_cast<int>(factors.tree.places.size())) {
    const AssemblyTree& tree = factors.tree;
    // A front's row that is not eliminated in the subtree is a row of its root's border.
    const auto give_rows = [&](int lowest, int root) {
        const Front& top = tree.fronts[root];
        std::iota(targets_.begin() + top.border_start,
                  targets_.begin() + top.border_start + top.border, length_);
        length_ += top.border;
        for (int f = root - 1; f >= lowest; --f) {
            const Front& own = tree.fronts[f];
            for (Index k = own.border_start; k < own.border_start + own.border; ++k)
                targets_[k] = static_cast<int>(FrontalSweep<T>::row_of(
                    tree.fronts[own.parent], tree.in_parent[k], targets_.data()));
        }
    };
    for (const int root : tree.subtrees) give_rows(tree.fronts[root].first_below, root);
    for (const std::vector<int>& level : tree.levels) {
        for (const int f : level) give_rows(f, f);
    }
}

template <Scalar T>
void FrontalSolves<T>::solve(const T* b, Index b_stride, T* x, Index x_stride, Index columns,
                             bool transposed) {
    using Sweep = FrontalSweep<T>;
    const AssemblyTree& tree = factors_.tree;
    const Index rows = std::ssize(tree.places),
                most = std::min<Index>(columns, Sweep::most_columns);
    if (std::ssize(work_) < most * length_) work_.resize(most * length_);
    for (Index first = 0; first < columns; first += most) {
        Sweep sweep{factors_,
                    targets_.data(),
                    work_.data(),
                    length_,
                    static_cast<int>(std::min(most, columns - first)),
                    transposed ? factors_.opposite(0) : 0};
        run_on_host(sweep.columns, [&](Index c) {
            auto* const own = &work_[c * length_];
            for (Index i = 0; i < rows; ++i)
                own[tree.places[i]] = kernels::number(b[i + (first + c) * b_stride]);
            std::fill(own + rows, own + length_, kernels::Number<T>(0));
        });
        const auto in_subtrees = [&](const auto& task) {
            run_on_host(std::ssize(tree.subtrees), [&](Index k) {
                task(tree.fronts[tree.subtrees[k]].first_below, tree.subtrees[k]);
            });
        };
        in_subtrees([&](int lowest, int root) {
            for (int f = lowest; f <= root; ++f) sweep.forward(tree.fronts[f]);
        });
        for (const std::vector<int>& level : tree.levels) {
            run_on_host(
                std::ssize(level),
                [&](Index k) {
                    sweep.collect(level[k]);
                    sweep.forward(tree.fronts[level[k]]);
                },
                tree.fronts[level[0]].length());
        }
        sweep.side = factors_.opposite(sweep.side);
        for (auto level = tree.levels.rbegin(); level != tree.levels.rend(); ++level)
            run_on_host(
                std::ssize(*level), [&](Index k) { sweep.backward(tree.fronts[(*level)[k]]); },
                tree.fronts[level->front()].length());
        in_subtrees([&](int lowest, int root) {
            for (int f = root; f >= lowest; --f) sweep.backward(tree.fronts[f]);
        });
        run_on_host(sweep.columns, [&](Index c) {
            for (Index i = 0; i < rows; ++i)
                kernels::numbers(x)[i + (first + c) * x_stride] =
                    work_[tree.places[i] + c * length_];
        });
    }
}

KRYLITH_INSTANTIATE_CLASS(FrontalSolves);

}  // namespace krylith::detail
