#include "formats/analysis/fill.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>

namespace krylith::detail {
namespace {

std::vector<int> narrow_on_host(const IndexArray& array) {
    const auto download_as = [&](auto words) {
        words.resize(static_cast<std::size_t>(array.size()));
        download(array.device(), {words.data(), array.data(), array.bytes()});
        return words;
    };
    if (!array.wide()) return download_as(std::vector<int>());
    const auto wide = download_as(std::vector<Index>());
    return {wide.begin(), wide.end()};
}

/// Visits the component of `start` but for rows with a `level` already, and gives the rows in
/// order.
void search_from(const Neighbours& graph, int start, std::vector<int>& level,
                 std::vector<int>& rows) {
    rows.assign(1, start);
    level[start] = 0;
    for (std::size_t next = 0; next < rows.size(); ++next) {
        const int row = rows[next];
        for (int k = graph.offsets[row]; k < graph.offsets[row + 1]; ++k) {
            if (level[graph.columns[k]] >= 0) continue;
            level[graph.columns[k]] = level[row] + 1;
            rows.push_back(graph.columns[k]);
        }
    }
}

}  // namespace

Neighbours::Neighbours(const Pattern& pattern)
    : Neighbours(narrow_on_host(pattern.offsets), narrow_on_host(pattern.columns)) {}

Neighbours::Neighbours(const std::vector<int>& starts, const std::vector<int>& own) {
    const auto rows = static_cast<int>(starts.size()) - 1;
    std::vector<int> mirror_starts(rows + 2), mirrors(own.size());
    for (const int column : own) ++mirror_starts[column + 2];
    std::partial_sum(mirror_starts.begin(), mirror_starts.end(), mirror_starts.begin());
    for (int row = 0; row < rows; ++row) {
        for (int k = starts[row]; k < starts[row + 1]; ++k)
            mirrors[mirror_starts[own[k] + 1]++] = row;
    }
    offsets.assign(1, 0);
    columns.reserve(own.size());
    double off_diagonal = static_cast<double>(own.size());
    for (int row = 0; row < rows; ++row) {
        std::set_union(own.begin() + starts[row], own.begin() + starts[row + 1],
                       mirrors.begin() + mirror_starts[row],
                       mirrors.begin() + mirror_starts[row + 1], std::back_inserter(columns));
        const auto self = std::lower_bound(columns.begin() + offsets.back(), columns.end(), row);
        if (self != columns.end() && *self == row) {
            columns.erase(self);
            --off_diagonal;
        }
        offsets.push_back(static_cast<int>(columns.size()));
    }
    if (off_diagonal > 0) symmetry = 2 - static_cast<double>(columns.size()) / off_diagonal;
}

bool Neighbours::has_hubs() const {
    for (int row = 0; row < order(); ++row) {
        if (is_hub(row)) return true;
    }
    return false;
}

// Each row of the factor is a subtree of the elimination tree (Liu, "The role of elimination trees
// in sparse factorization", 1990).
Fill count_fill(const Neighbours& graph, const std::vector<int>& order, double most_entries) {
    const int rows = graph.order();
    std::vector<int> place(rows), parent(rows, -1), last_met(rows, -1), lengths(rows, 1);
    for (int k = 0; k < rows; ++k) place[order[k]] = k;
    Index entries = rows;
    for (int i = 0; i < rows && static_cast<double>(entries) <= most_entries; ++i) {
        for (int k = graph.offsets[order[i]]; k < graph.offsets[order[i] + 1]; ++k) {
            for (int j = place[graph.columns[k]]; j < i && last_met[j] != i; j = parent[j]) {
                if (parent[j] < 0) parent[j] = i;
                last_met[j] = i;
                ++lengths[j];
                ++entries;
            }
        }
    }
    Fill fill{static_cast<double>(entries), 0};
    for (const double length : lengths) fill.flops += length * length;
    return fill;
}

std::vector<double> without_peaks(std::vector<double> widths) {
    for (std::size_t k = 1; k + 1 < widths.size(); ++k) {
        const double beside = std::max(widths[k - 1], widths[k + 1]);
        if (widths[k] > 2 * beside) widths[k] = beside;
    }
    return widths;
}

Fill fill_of_mesh(double rows, double levels, double middle_width, double mean_width) {
    // In a network the middle level holds much of the graph, and an ordering finds far better cuts.
    const double width = std::max(1.0, middle_width > 2.5 * mean_width ? mean_width : middle_width);
    // Nested dissection splits a long graph at each width of its length.
    const double parts = std::max(1.0, levels / (2 * width));
    return {std::min(rows * width, 4 * parts * width * width + 3 * rows * std::log2(width + 1)),
            std::min(rows * width * width, 10 * parts * width * width * width)};
}

Fill guess_fill(const Neighbours& graph) {
    const int rows = graph.order();
    std::vector<int> level(rows, -1), component;
    std::vector<double> widths;
    for (int row = 0; row < rows; ++row) {
        if (graph.is_hub(row)) level[row] = 0;
    }
    const auto entries = static_cast<double>(graph.columns.size()) / 2 + rows;
    Fill fill{entries, entries * entries / std::max(rows, 1)};
    for (int row = 0; row < rows; ++row) {
        if (level[row] >= 0) continue;
        // The second search starts at the far end, where the levels are narrower.
        search_from(graph, row, level, component);
        for (const int met : component) level[met] = -1;
        search_from(graph, component.back(), level, component);
        const auto size = static_cast<double>(component.size());
        // The first cut is the middle level. Only its rows with a neighbour in the next level
        // separate, which in a wide stencil are few (George and Liu, "An automatic nested
        // dissection algorithm for irregular finite element problems", 1978).
        const auto separates = [&](int own) {
            return std::any_of(graph.columns.begin() + graph.offsets[own],
                               graph.columns.begin() + graph.offsets[own + 1],
                               [&](int other) { return level[other] > level[own]; });
        };
        widths.assign(level[component.back()] + 1, 0);
        for (const int own : component) widths[level[own]] += separates(own) ? 1 : 0;
        widths = without_peaks(std::move(widths));
        const auto levels = static_cast<double>(widths.size());
        const Fill own = fill_of_mesh(size, levels, widths[level[component[component.size() / 2]]],
                                      std::reduce(widths.begin(), widths.end()) / levels);
        fill = {fill.entries + own.entries, fill.flops + own.flops};
    }
    return fill;
}

double room_on_host() {
    const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
    double room = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * page;
    // A container's limit, which the kernel enforces by ending the process.
    if (double of_group = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> of_group)
        room = std::min(room, of_group);
    // OpenBLAS maps a buffer of 128 MiB when it first needs one, and hangs if it cannot.
    constexpr double for_blas = 160 << 20;
    double mapped = 0, resident = 0, shared = 0, code = 0, unused = 0, data = 0;
    std::ifstream("/proc/self/statm") >> mapped >> resident >> shared >> code >> unused >> data;
    room = std::min(0.8 * room, room - (resident - shared) * page);
    for (const auto& [resource, pages] :
         {std::pair(RLIMIT_AS, mapped), std::pair(RLIMIT_DATA, data)}) {
        if (rlimit own{}; getrlimit(resource, &own) == 0)
            room = std::min(room, static_cast<double>(own.rlim_cur) - pages * page - for_blas);
    }
    return std::max(room, 0.0);
}

}  // namespace krylith::detail
