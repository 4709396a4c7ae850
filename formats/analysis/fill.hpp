#pragma once

#include <cmath>
#include <vector>

#include "formats/sparse/pattern.hpp"

// How much a factorization would fill in, from the graph of A + A^T.
namespace krylith::detail {

/// A row with more neighbours is a hub: it joins all parts of a graph, and is best eliminated last.
inline double hub_degree(double rows) { return 10 * std::sqrt(rows) + 16; }

/// Each row's neighbours, without the row itself. Its sizes fit 32 bits.
struct Neighbours {
    std::vector<int> offsets, columns;
    /// The share of the entries off the diagonal whose mirror image is an entry too.
    double symmetry = 1;

    explicit Neighbours(const Pattern& pattern);
    /// From compressed rows that are sorted.
    Neighbours(const std::vector<int>& starts, const std::vector<int>& own);
    static bool can_hold(Index rows, Index entries) { return rows + 2 * entries < INT32_MAX; }
    int order() const { return static_cast<int>(offsets.size()) - 1; }
    bool is_hub(int row) const { return offsets[row + 1] - offsets[row] > hub_degree(order()); }
    bool has_hubs() const;
};

/// Of one triangular factor: its entries, and the sum of its columns' squared lengths.
struct Fill {
    double entries, flops;
};

/// The steps of `minimum_degree_order`, for each entry of the matrix.
inline constexpr double lookups_to_order = 8;

/// The rows in the order of their elimination, by approximate minimum degree. Needs Eigen.
std::vector<int> minimum_degree_order(const Neighbours& graph);

/// Exact for that order, unless it passes `most_entries`, where counting stops.
Fill count_fill(const Neighbours& graph, const std::vector<int>& order, double most_entries);

/// From the widths of a breadth-first search's levels, which are separators of the graph. It costs
/// about 15 products. On regular meshes its flops are right within a factor of 3. On others they
/// may be 10 times off, and on networks far too high.
Fill guess_fill(const Neighbours& graph);

/// The same from one component, on the pattern's device, and at the cost of about 5 products. It is
/// empty unless that component has most of the rows.
std::optional<Fill> glance_at_fill(const Pattern& pattern);

/// Of each level, the rows that separate. Where two kinds of rows take turns, as cameras and the
/// points that they see do, an ordering cuts at the rarer kind, so the peaks are levelled.
std::vector<double> without_peaks(std::vector<double> widths);

/// For a component with so many levels, of which so many rows separate.
Fill fill_of_mesh(double rows, double levels, double middle_width, double mean_width);

/// The most that factors should take of the host's memory, as far as this process may use it.
double room_on_host();

}  // namespace krylith::detail
