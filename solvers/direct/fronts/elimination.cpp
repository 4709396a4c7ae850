// The numeric phase. Threads take whole subtrees first, and then share the tiles of the large
// fronts above them.

#include <atomic>

#include <krylith/interruption.hpp>
#include <krylith/kernels/sums.hpp>

#include "blas/block_product.hpp"
#include "device/host/clones.hpp"
#include "device/host/pages.hpp"
#include "device/total.hpp"
#include "solvers/direct/fronts/factors.hpp"

namespace krylith::detail {
namespace {

constexpr int tile_rows = 384;

/// The elimination of one front, whose columns of the factors hold A's entries so far.
template <Scalar T>
class FrontElimination {
    using N = kernels::Number<T>;
    static constexpr int panel = Trapezoid::panel;

public:
    /// `updates` has each front's, with its sides one after the other.
    FrontElimination(FrontalFactors<T>& factors, int number, const std::vector<N*>& updates)
        : factors_(factors),
          number_(number),
          front_(factors.tree.fronts[number]),
          sides_(factors.sides),
          updates_(updates),
          pivots_(factors.pivots.data() + front_.first) {}

    bool run() const {
        const int pivots = front_.pivots, order = front_.order();
        const int own_panels = front_.factor().panels(), later_panels = front_.update().panels();
        const auto start_of = [&](int k) {
            return k < own_panels ? k * panel : pivots + (k - own_panels) * panel;
        };
        each(own_panels + later_panels, [&](int k, int side) { assemble(side, start_of(k)); });
        for (int first = 0; first < pivots; first += panel) {
            const int end = panel_end(first);
            if (!factor_block(first, end)) return false;
            each(ceil_div(order - end, panel), [&](int k, int side) {
                const int row = end + k * panel;
                divide(side, first, end, row, std::min(order, row + panel));
            });
            subtract_from_panels(end, own_panels - first / panel - 1, first, end);
        }
        // Each tile of the update takes all its terms at once, while it is in the cache.
        subtract_from_panels(pivots, later_panels, 0, pivots);
        return true;
    }

private:
    template <class Task>
    void each(Index count, const Task& task) const {
        share_in(front_, static_cast<int>(count) * sides_,
                 [&](int k) { task(k / sides_, k % sides_); });
    }

    N* at(int side, int row, int column) const {
        const int pivots = front_.pivots;
        if (column < pivots)
            return factors_.numbers_of(front_, side) + front_.factor().place(row, column);
        const Trapezoid update = front_.update();
        return updates_[number_] + side * update.size() +
               update.place(row - pivots, column - pivots);
    }
    Index stride(int column) const {
        return column < front_.pivots ? front_.factor().stride(column)
                                      : front_.update().stride(column - front_.pivots);
    }
    int panel_end(int first) const {
        return std::min(first + panel, first < front_.pivots ? front_.pivots : front_.order());
    }

    /// Adds the children's updates to the panel that begins at that column.
    void assemble(int side, int first) const {
        const AssemblyTree& tree = factors_.tree;
        const int end = panel_end(first);
        N* const corner = at(side, first, first);
        const Index own_stride = stride(first);
        if (first >= front_.pivots) std::fill_n(corner, own_stride * (end - first), N(0));
        tree.each_child(number_, [&](int child) {
            const Trapezoid update = tree.fronts[child].update();
            const int* positions = &tree.in_parent[tree.fronts[child].border_start];
            const N* given = updates_[child] + side * update.size();
            const auto lowest = std::lower_bound(positions, positions + update.rows, first);
            for (auto j = static_cast<int>(lowest - positions);
                 j < update.rows && positions[j] < end; ++j) {
                const N* from = given + update.place(j, j);
                N* const to = corner + (positions[j] - first) * own_stride;
                for (int i = j; i < update.rows; ++i) to[positions[i] - first] += from[i - j];
            }
        });
    }

    struct Span {
        int first, end;
        int size() const { return end - first; }
    };

    /// Each of `columns` and `terms` lies within one panel.
    void subtract(int side, Span rows, Span columns, Span terms) const {
        const Index step = stride(terms.first);
        BlockProduct<T>{rows.size(),
                        columns.size(),
                        terms.size(),
                        {at(side, rows.first, terms.first), 1, step},
                        {at(factors_.opposite(side), columns.first, terms.first), step, 1,
                         factors_.is_hermitian},
                        pivots_ + terms.first,
                        at(side, rows.first, columns.first),
                        stride(columns.first),
                        rows.first == columns.first}
            .subtract();
    }

    void subtract_from_panels(int start, int panels, int first_term, int end_term) const {
        const auto tiles = static_cast<int>(ceil_div(front_.order() - start, tile_rows));
        each(Index{panels} * tiles, [&](int k, int side) {
            const int column = start + k % panels * panel, row = column + k / panels * tile_rows;
            const Span rows{row, std::min(front_.order(), row + tile_rows)};
            for (int term = first_term; term < end_term && rows.size() > 0; term += panel)
                subtract(side, rows, {column, panel_end(column)}, {term, panel_end(term)});
        });
    }

    /// Finishes some rows of the columns whose diagonal block is factored.
    void divide(int side, int first, int end, int row, int end_row) const {  // NOLINT(*-recursion)
        if (end - first <= few_columns) return divide_few(side, first, end, row, end_row);
        const int middle = middle_column(first, end);
        divide(side, first, middle, row, end_row);
        subtract(side, {row, end_row}, {middle, end}, {first, middle});
        divide(side, middle, end, row, end_row);
    }
    KRYLITH_CPU_CLONES void divide_few(int side, int first, int end, int row, int end_row) const {
        const Index step = stride(first);
        const N* const block = at(factors_.opposite(side), first, first);
        N* const rows = at(side, row, first);
        for (int j = 0; j < end - first; ++j) {
            N* __restrict own = rows + j * step;
            const N inverse = N(1) / pivots_[first + j];
            for (int i = 0; i < end_row - row; ++i) own[i] = own[i] * inverse;
            for (int k = j + 1; k < end - first; ++k) {
                const N weight = pivots_[first + j] *
                                 kernels::conj_if(factors_.is_hermitian, block[k + j * step]);
                N* __restrict later = rows + k * step;
                for (int i = 0; i < end_row - row; ++i) later[i] -= own[i] * weight;
            }
        }
    }

    bool factor_block(int first, int end) const {  // NOLINT(*-recursion)
        if (end - first <= few_columns) return factor_few(first, end - first);
        const int middle = middle_column(first, end);
        if (!factor_block(first, middle)) return false;
        for (int side = 0; side < sides_; ++side) divide(side, first, middle, middle, end);
        for (int side = 0; side < sides_; ++side)
            subtract(side, {middle, end}, {middle, end}, {first, middle});
        return factor_block(middle, end);
    }
    bool factor_few(int first, int count) const {
        const Index step = stride(first);
        N* const blocks[] = {at(0, first, first), at(sides_ - 1, first, first)};
        for (int j = 0; j < count; ++j) {
            N pivot = blocks[0][j + j * step];
            if (factors_.is_hermitian) pivot = N(static_cast<Real<T>>(kernels::real(pivot)));
            const N inverse = N(1) / (pivots_[first + j] = pivot);
            if (!kernels::is_finite(pivot) || !kernels::is_finite(inverse)) return false;
            for (int side = 0; side < sides_; ++side) {
                N* const own = blocks[side] + j * step;
                for (int i = j + 1; i < count; ++i) own[i] = own[i] * inverse;
            }
            for (int side = 0; side < sides_; ++side) {
                const N *own = blocks[side] + j * step, *other = blocks[1 - side] + j * step;
                for (int k = j + 1; k < count; ++k) {
                    const N weight = pivot * kernels::conj_if(factors_.is_hermitian, other[k]);
                    for (int i = k; i < count; ++i) blocks[side][i + k * step] -= own[i] * weight;
                }
            }
        }
        return true;
    }

    FrontalFactors<T>& factors_;
    int number_;
    const Front& front_;
    int sides_;
    const std::vector<N*>& updates_;
    N* pivots_;
};

/// Of a Hermitian or symmetric matrix only one triangle is given.
template <Scalar T>
void place_entry(FrontalFactors<T>& factors, int row, int column, kernels::Number<T> value) {
    const AssemblyTree& tree = factors.tree;
    const bool is_upper = row < column;
    if (is_upper) std::swap(row, column);
    const Front& front = tree.fronts[tree.front_of[column]];
    const std::span<const int> border = tree.border_of(front);
    const auto position =
        row < front.first + front.pivots
            ? row - front.first
            : front.pivots +
                  static_cast<int>(std::ranges::lower_bound(border, row) - border.begin());
    factors.numbers_of(front, is_upper ? factors.opposite(0)
                                       : 0)[front.factor().place(position, column - front.first)] =
        kernels::conj_if(is_upper && factors.is_hermitian, value);
}

}  // namespace

template <Scalar T>
bool FrontalFactors<T>::eliminate(IndexPointer offsets, IndexPointer columns, const N* values) {
    const Index rows = std::ssize(tree.places);
    if (numbers.size() == 0)
        numbers = kernels::Array<N>(numbers.device(), sides * tree.factor_numbers);
    numbers.clear();
    pivots.resize(rows);
    constexpr Index band = 512;
    run_on_host(ceil_div(rows, band), [&](Index b) {
        for (Index i = b * band; i < std::min(rows, (b + 1) * band); ++i) {
            for (Index k = offsets[i], end = offsets[i + 1]; k < end; ++k)
                place_entry(*this, tree.places[i], tree.places[columns[k]], values[k]);
        }
    });

    std::vector<std::unique_ptr<N[]>> owners(tree.fronts.size());
    std::vector<N*> updates(tree.fronts.size());
    std::atomic<bool> has_failed = false;
    const auto take = [&](int f) {
        if (has_failed) return;
        owners[f] = std::make_unique_for_overwrite<N[]>(sides * tree.fronts[f].update().size());
        ask_for_huge_pages(updates[f] = owners[f].get(),
                           sides * tree.fronts[f].update().size() * sizeof(N));
        if (!FrontElimination<T>(*this, f, updates).run()) has_failed = true;
        tree.each_child(f, [&](int child) { owners[child].reset(); });
    };
    run_on_host(
        std::ssize(tree.subtrees),
        [&](Index k) {
            for (int f = tree.fronts[tree.subtrees[k]].first_below; f <= tree.subtrees[k]; ++f)
                take(f);
        },
        tree.levels.empty() ? TaskLength::unknown : TaskLength::long_ones);
    for (const std::vector<int>& level : tree.levels) {
        Interruption::poll_active();
        run_on_host(
            std::ssize(level), [&](Index k) { take(level[k]); }, TaskLength::long_ones);
    }
    return !has_failed;
}

template <Scalar T>
double FrontalFactors<T>::largest_term() const {
    const auto squared_term = [&](Index place) {
        const Front& front = tree.fronts[tree.front_of[place]];
        const int column = static_cast<int>(place) - front.first;
        double largest[] = {1, 1};
        for (int side = 0; side < sides; ++side) {
            const N* own = numbers_of(front, side) + front.factor().place(column, column);
            double most = 1;
            for (int i = 1; i < front.order() - column; ++i)
                most = kernels::larger(most, kernels::magnitude_squared(own[i]));
            largest[side] = most;
        }
        return kernels::Largest<double>{largest[0] * kernels::magnitude_squared(pivots[place]) *
                                        largest[sides - 1]};
    };
    return std::sqrt(total(numbers.device(), std::ssize(pivots), squared_term).value);
}

#define KRYLITH_INSTANTIATE(T)                                                        \
    template bool FrontalFactors<T>::eliminate(IndexPointer, IndexPointer, const N*); \
    template double FrontalFactors<T>::largest_term() const;
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
