#include "cli/patterns.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <memory>
#include <numeric>
#include <sstream>

#include <krylith/error.hpp>

#include "bench/parallel.hpp"
#include "cli/cloud.hpp"

namespace krylith::cli {
namespace {

using Kind = Generator::Kind;
using RowFilter = std::function<bool(Index row)>;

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

RowSource mesh(int m, RowRange wanted) {
    const int nodes = m * m * m;
    const Index reach = 2 * (Index{m} * m + m + 1),
                first = std::max<Index>(0, wanted.first - reach);
    const auto points = std::make_shared<std::vector<std::array<double, 3>>>(
        std::min<Index>(nodes, wanted.first + wanted.count + reach) - first);
    parallel_for(std::ssize(*points), [&](Index k) {
        const Index node = first + k;
        const Index cell[] = {node % m, node / m % m, node / m / m};
        for (int axis = 0; axis < 3; ++axis)
            (*points)[k][axis] = static_cast<double>(cell[axis]) + hash(-1 - axis, node);
    });
    return {nodes, [=](int row, std::vector<int>& columns) {
                const auto& from = (*points)[row - first];
                visit_box(m, row, 2, [&](int node, int /*steps*/) {
                    const auto& to = (*points)[node - first];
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

RowSource rmat(int scale, const RowFilter& is_wanted) {
    const int rows = 1 << scale;
    const Index edge_count = Index{16} * rows;
    std::vector<std::vector<std::uint64_t>> chunks(edge_count / parallel_chunk + 1);
    parallel_chunks(edge_count, [&](Index first, Index last) {
        std::vector<std::uint64_t> edges;
        for (Index k = first; k < last; ++k) {
            if (const auto edge = rmat_edge(scale, k); is_wanted(static_cast<Index>(edge >> 32)))
                edges.push_back(edge);
        }
        chunks[first / parallel_chunk] = std::move(edges);
    });
    const auto ends = std::make_shared<std::vector<int>>(rows + 1);
    for (const auto& edges : chunks)
        for (const std::uint64_t edge : edges) ++(*ends)[edge >> 32];
    std::exclusive_scan(ends->begin(), ends->end(), ends->begin(), 0);
    const std::shared_ptr<int[]> targets = std::make_unique_for_overwrite<int[]>(ends->back() + 1);
    for (const auto& edges : chunks)
        for (const std::uint64_t edge : edges)
            targets[(*ends)[edge >> 32]++] = static_cast<int>(edge & INT32_MAX);
    return {rows, [=](int row, std::vector<int>& columns) {
                const auto before = std::ssize(columns);
                columns.push_back(row);
                columns.insert(columns.end(), &targets[row == 0 ? 0 : (*ends)[row - 1]],
                               targets.get() + (*ends)[row]);
                const auto first = columns.begin() + before;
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

RowSource plain_pattern(const Generator& generator, RowRange bounds, const RowFilter& is_wanted) {
    const int size = generator.size, unknowns = generator.unknowns_per_node();
    if (generator.kind == Kind::mesh) return mesh(size, bounds);
    if (generator.kind == Kind::cloud) return cloud(size, generator.sorted);
    if (generator.kind == Kind::rmat) return rmat(size, is_wanted);
    if (generator.kind == Kind::dense) return bordered({size, {}}, size);
    return stencil(size, generator.kind == Kind::grid27 || unknowns > 1 ? 3 : 1, unknowns);
}

RowSource permuted(const Generator& generator, RowRange wanted) {
    const int rows = generator.rows();
    std::vector<int> old_of(rows), new_of(rows);
    for (int k = 0; k < rows; ++k) {
        old_of[k] = k;
        std::swap(old_of[k], old_of[static_cast<int>(hash(-4, k) * (k + 1))]);
    }
    for (int k = 0; k < rows; ++k) new_of[old_of[k]] = k;
    const RowSource source =
        plain_pattern(generator, {0, rows}, [&](Index row) { return wanted.holds(new_of[row]); });
    return {source.rows, [=](int row, std::vector<int>& columns) {
                const auto before = std::ssize(columns);
                source.append_row(old_of[row], columns);
                for (auto k = before; k < std::ssize(columns); ++k) columns[k] = new_of[columns[k]];
                std::sort(columns.begin() + before, columns.end());
            }};
}

}  // namespace

std::optional<Generator> Generator::parse(const std::string& name) {
    struct Entry {
        const char* prefix;
        /// The last size that keeps the entries below 2^31.
        int largest;
    };
    constexpr Entry entries[] = {{"grid7:", 660},    {"grid27:", 425},    {"block3:", 205},
                                 {"mesh:", 510},     {"rmat:", 26},       {"cloud:", 500},
                                 {"dense:", 46000},  {"aniso:", 660},     {"jump:", 660},
                                 {"convdiff:", 660}, {"elasticity:", 205}};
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
        if (part == "sorted" && generator.kind == Kind::cloud) {
            generator.sorted = true;
            continue;
        }
        if (part != "general" && part != "permuted" && part != "bordered") {
            detail::refuse(name, ": the suffix is '", part,
                           "'; expected general, permuted or bordered",
                           generator.kind == Kind::cloud ? ", or sorted" : "");
        }
        (part == "general"    ? generator.general
         : part == "permuted" ? generator.permuted
                              : generator.bordered) = true;
    }
    return generator;
}

RowRange equal_share(const Generator& generator, int part, int parts, int unknowns) {
    const Index unit = unknowns > 1 ? unknowns : generator.unknowns_per_node();
    const auto cut = [&](int k) {
        return k == parts ? generator.rows() : generator.rows() / unit * k / parts * unit;
    };
    return {cut(part), cut(part + 1) - cut(part)};
}

RowSource pattern_of(const Generator& generator, RowRange wanted) {
    const RowSource source =
        generator.permuted
            ? permuted(generator, wanted)
            : plain_pattern(generator, wanted, [&](Index row) { return wanted.holds(row); });
    return generator.bordered ? bordered(source, 4) : source;
}

}  // namespace krylith::cli
