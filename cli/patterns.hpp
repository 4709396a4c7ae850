#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <krylith/types.hpp>

namespace krylith::cli {

/// A generator's name, such as grid7:256:general.
struct Generator {
    enum class Kind {
        grid7,
        grid27,
        block3,
        mesh,
        rmat,
        cloud,
        dense,
        aniso,
        jump,
        convdiff,
        elasticity
    };
    Kind kind = Kind::grid7;
    int size = 0;
    /// Values are hashed from the ordered pair, which takes the symmetry away.
    bool general = false;
    /// Rows and columns are renumbered by one random permutation.
    bool permuted = false;
    /// A cloud's points are numbered along a Morton curve, and not as they were drawn.
    bool sorted = false;
    /// The last four rows are full.
    bool bordered = false;

    /// Empty for a name that does not start with a generator and a colon, and so is a file's.
    static std::optional<Generator> parse(const std::string& name);

    int unknowns_per_node() const {
        return kind == Kind::block3 || kind == Kind::elasticity ? 3 : 1;
    }
    int rows() const {
        return kind == Kind::rmat    ? 1 << size
               : kind == Kind::dense ? size
                                     : size * size * size * unknowns_per_node();
    }
};

struct RowRange {
    Index first, count;

    bool holds(Index row) const { return row >= first && row - first < count; }
};

/// No cut divides a node: the generator's own, or one of `unknowns` rows.
RowRange equal_share(const Generator& generator, int part, int parts, int unknowns);

/// SplitMix64's output function (Steele, Lea and Flood, 2014).
constexpr std::uint64_t mix(std::uint64_t z) {
    z += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
}

/// Uniform in [0, 1), with 53 bits.
constexpr double hash(Index a, Index b) {
    return static_cast<double>(
               mix(mix(static_cast<std::uint64_t>(a)) + static_cast<std::uint64_t>(b)) >> 11) *
           0x1p-53;
}

/// A square pattern. `append_row` adds a row's columns, sorted, and may run on several threads.
struct RowSource {
    int rows;
    std::function<void(int row, std::vector<int>& columns)> append_row;
};

/// Only the `wanted` rows may be asked for.
RowSource pattern_of(const Generator& generator, RowRange wanted);

}  // namespace krylith::cli
