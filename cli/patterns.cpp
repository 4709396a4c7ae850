#include "cli/patterns.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <memory>
#include <numeric>
#include <sstream>

#include <krylith/error.hpp>

#include "cli/parallel.hpp"

namespace krylith::cli {
namespace {

using Kind = Generator::Kind;

/// Calls `visit(node, steps)` for each node of an m^3 grid within `reach` along every axis, in
/// order.
template <class Visit>
void visit_box(int m, int node, int reach, Visit visit) {
    const int x = node % m, y = node / m % m, z = node / m / m;
    for (int k = std::max(0, z - reach); k <= std::min(m - 1, z + reach); ++k) {
        for (int j = std::max(0, y - reach); j <= std::min(m - 1, y + reach); ++j) {
            for (int i = std::max(0, x - reach); i <= std::min(m - 1, x + reach); ++i) {
                visit((k * m + j) * m + i, std::abs(i - x) + std::abs(j - y) + std::abs(k - z));
            }
        }
    }
}

RowSource stencil(int m, int most_steps, int unknowns) {
    return {m * m * m * unknowns, [=](int row, std::vector<int>& columns) {
                visit_box(m, row / unknowns, 1, [&](int node, int steps) {
                    for (int u = 0; u < unknowns && steps <= most_steps; ++u)
                        columns.push_back(node * unknowns + u);
                });
            }};
}

RowSource mesh(int m) {
    const int nodes = m * m * m;
    const auto points = std::make_shared<std::vector<std::array<double, 3>>>(nodes);
    parallel_for(nodes, [&](Index node) {
        const Index cell[] = {node % m, node / m % m, node / m / m};
        for (int axis = 0; axis < 3; ++axis)
            (*points)[node][axis] = static_cast<double>(cell[axis]) + hash(-1 - axis, node);
    });
    return {nodes, [=](int row, std::vector<int>& columns) {
                const auto& from = (*points)[row];
                visit_box(m, row, 2, [&](int node, int /*steps*/) {
                    const auto& to = (*points)[node];
                    const double x = to[0] - from[0], y = to[1] - from[1], z = to[2] - from[2];
                    if (x * x + y * y + z * z <= 1.5 * 1.5) columns.push_back(node);
                });
            }};
}

/// Chakrabarti, Zhan and Faloutsos, "R-MAT: a recursive model for graph mining", 2004.
std::uint64_t rmat_edge(int scale, Index edge) {
    std::uint64_t row = 0, col = 0, state = mix(static_cast<std::uint64_t>(edge)), bits = 0;
    for (int level = 0; level < scale; ++level, bits >>= 21) {
        if (level % 3 == 0) bits = state = mix(state);
        const double draw = static_cast<double>(bits & 0x1FFFFF) * 0x1p-21;
        const int quadrant = int{draw >= 0.57} + int{draw >= 0.76} + int{draw >= 0.95};
        row = 2 * row + quadrant / 2;
        col = 2 * col + quadrant % 2;
    }
    return row << 32 | col;
}

RowSource rmat(int scale) {
    const int rows = 1 << scale;
    const Index edge_count = Index{16} * rows;
    const auto edges = std::make_unique_for_overwrite<std::uint64_t[]>(edge_count);
    const auto ends = std::make_shared<std::vector<int>>(rows);
    parallel_for(edge_count, [&](Index k) { edges[k] = rmat_edge(scale, k); });
    for (Index k = 0; k < edge_count; ++k) ++(*ends)[edges[k] >> 32];
    std::exclusive_scan(ends->begin(), ends->end(), ends->begin(), 0);
    const std::shared_ptr<int[]> targets = std::make_unique_for_overwrite<int[]>(edge_count);
    for (Index k = 0; k < edge_count; ++k)
        targets[(*ends)[edges[k] >> 32]++] = static_cast<int>(edges[k] & INT32_MAX);
    return {rows, [=](int row, std::vector<int>& columns) {
                const auto first =
                    columns.insert(columns.end(), &targets[row == 0 ? 0 : (*ends)[row - 1]],
                                   targets.get() + (*ends)[row]);
                std::sort(first, columns.end());
                columns.erase(std::unique(first, columns.end()), columns.end());
            }};
}

RowSource bordered(const RowSource& source, int full_rows) {
    return {source.rows, [=](int row, std::vector<int>& columns) {
                if (row < source.rows - full_rows) return source.append_row(row, columns);
                columns.resize(columns.size() + source.rows);
                std::iota(columns.end() - source.rows, columns.end(), 0);
            }};
}

RowSource permuted(const RowSource& source) {
    std::vector<int> old_of(source.rows), new_of(source.rows);
    for (int k = 0; k < source.rows; ++k) {
        old_of[k] = k;
        std::swap(old_of[k], old_of[static_cast<int>(hash(-4, k) * (k + 1))]);
    }
    for (int k = 0; k < source.rows; ++k) new_of[old_of[k]] = k;
    return {source.rows, [=](int row, std::vector<int>& columns) {
                const auto before = std::ssize(columns);
                source.append_row(old_of[row], columns);
                for (auto k = before; k < std::ssize(columns); ++k) columns[k] = new_of[columns[k]];
                std::sort(columns.begin() + before, columns.end());
            }};
}

RowSource plain_pattern(Kind kind, int size) {
    if (kind == Kind::mesh) return mesh(size);
    if (kind == Kind::rmat) return rmat(size);
    if (kind == Kind::dense) return bordered({size, {}}, size);
    if (kind == Kind::block3 || kind == Kind::elasticity) return stencil(size, 3, 3);
    return stencil(size, kind == Kind::grid27 ? 3 : 1, 1);
}

}  // namespace

std::optional<Generator> Generator::parse(const std::string& name) {
    struct Entry {
        const char* prefix;
        /// The last size that keeps the entries below 2^31.
        int largest;
    };
    constexpr Entry entries[] = {{"grid7:", 660},     {"grid27:", 425}, {"block3:", 205},
                                 {"mesh:", 510},      {"rmat:", 26},    {"dense:", 46000},
                                 {"aniso:", 660},     {"jump:", 660},   {"convdiff:", 660},
                                 {"elasticity:", 205}};
    const auto* entry = std::find_if(std::begin(entries), std::end(entries),
                                     [&](const Entry& e) { return name.starts_with(e.prefix); });
    if (entry == std::end(entries)) return std::nullopt;

    Generator generator{static_cast<Kind>(entry - entries)};
    std::istringstream parts(name.substr(name.find(':') + 1));
    std::string part;
    std::getline(parts, part, ':');
    const char* end = std::from_chars(part.data(), part.data() + part.size(), generator.size).ptr;
    if (end != part.data() + part.size() || generator.size < 1 || generator.size > entry->largest) {
        detail::refuse(name, ": the size is '", part, "'; expected 1 to ", entry->largest);
    }
    while (std::getline(parts, part, ':')) {
        if (generator.kind >= Kind::dense) detail::refuse(name, ": this generator takes no suffix");
        if (part != "general" && part != "permuted" && part != "bordered") {
            detail::refuse(name, ": the suffix is '", part,
                           "'; expected general, permuted or bordered");
        }
        (part == "general"    ? generator.general
         : part == "permuted" ? generator.permuted
                              : generator.bordered) = true;
    }
    return generator;
}

RowSource pattern_of(const Generator& generator) {
    RowSource source = plain_pattern(generator.kind, generator.size);
    if (generator.permuted) source = permuted(source);
    return generator.bordered ? bordered(source, 4) : source;
}

}  // namespace krylith::cli
