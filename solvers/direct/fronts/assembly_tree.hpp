#pragma once

#include <optional>
#include <span>

#include <krylith/kernels/runtime.hpp>

#include "formats/analysis/fill.hpp"

// The symbolic phase of a multifrontal factorization (Duff and Reid, "The multifrontal solution of
// indefinite sparse symmetric linear equations", 1983). Rows are numbered in the order of their
// elimination.
namespace krylith::detail {

std::vector<int> inverse_of(const std::vector<int>& permutation);

/// The lower part of a dense matrix. It is stored in panels of columns, and each panel begins at
/// the row of its first column.
struct Trapezoid {
    static constexpr int panel = 128;

    int rows, columns;

    int panels() const { return (columns + panel - 1) / panel; }
    int panel_end(int column) const { return std::min(columns, (column / panel + 1) * panel); }
    Index stride(int column) const { return rows - column / panel * panel; }
    Index place(int row, int column) const {
        const Index k = column / panel, corner = k * panel;
        return corner * rows - corner * (k - 1) * panel / 2 + (column - corner) * stride(column) +
               row - corner;
    }
    Index size() const { return columns == 0 ? 0 : place(rows - 1, columns - 1) + 1; }
};

/// A dense matrix in which some consecutive rows are eliminated. Its other rows are its border.
struct Front {
    int first, pivots, border;
    /// In the order of the fronts, all that lie below one come right before it.
    int parent = -1, first_below = 0;
    Index border_start, factor_start;

    int order() const { return pivots + border; }
    /// Whether its work is worth sharing among threads.
    bool is_large() const { return order() > 3 * Trapezoid::panel; }
    TaskLength length() const { return is_large() ? TaskLength::long_ones : TaskLength::unknown; }
    Trapezoid factor() const { return {order(), pivots}; }
    /// The Schur complement, which is added to the parent.
    Trapezoid update() const { return {border, border}; }
};

class AssemblyTree {
public:
    /// Empty if a factor would take more than so many numbers.
    static std::optional<AssemblyTree> of(const Neighbours& graph, const std::vector<int>& order,
                                          double most_numbers);

    /// Each row's place in the order of elimination, and each place's front.
    std::vector<int> places, front_of;
    std::vector<Front> fronts;
    /// For each row of a border: its place, and its position in the parent's front.
    std::vector<int> border_places, in_parent;
    /// Of one triangular factor, with the zeros that it holds.
    Fill fill{};
    Index factor_numbers = 0;

    /// The roots of subtrees that one thread each takes, the largest first.
    std::vector<int> subtrees;
    /// The fronts above those. The ones of a level need only the levels before it.
    std::vector<std::vector<int>> levels;
    /// About the most that the updates of one triangle take at a time.
    double update_numbers = 0;

    std::span<const int> border_of(const Front& front) const {
        return std::span(border_places).subspan(front.border_start, front.border);
    }
    template <class Visit>
    void each_child(int front, const Visit& visit) const {
        for (int child = front - 1; child >= fronts[front].first_below;
             child = fronts[child].first_below - 1)
            visit(child);
    }

private:
    bool find_fronts(const Neighbours& graph, const std::vector<int>& order,
                     const std::vector<int>& parents, double most_numbers);
    void link_fronts();
    void share_out();
};

/// Calls `task(k)` for 0 <= k < count, on all threads if the front is large enough to repay that.
template <class Task>
void share_in(const Front& front, int count, const Task& task) {
    if (count > 1 && front.is_large())
        return run_on_host(
            count, [&](Index k) { task(static_cast<int>(k)); }, TaskLength::long_ones);
    for (int k = 0; k < count; ++k) task(k);
}

}  // namespace krylith::detail
