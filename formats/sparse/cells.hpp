#pragma once

#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// Whether rows that follow each other mostly have nothing to do with each other, as in a mesh that
/// is numbered at random.
bool is_scrambled(const Pattern& pattern);

/// Whether most rows have their entries at the same distances as rows nearby, as on a grid.
bool has_diagonals(const Pattern& pattern);

/// The rows of a square pattern in groups that are mostly connected and round.
struct Cells {
    Index count;
    /// The rows, cell by cell, and each one's cell.
    IndexArray rows, cells;

    /// Cells are numbered as the rows that they grew from. `mean_size` is 32 or more. Those that
    /// grow beyond `limit` are split a few times, so hardly any stay larger.
    static Cells of(const Pattern& pattern, int mean_size, std::optional<int> limit = {});
};

}  // namespace krylith::detail
