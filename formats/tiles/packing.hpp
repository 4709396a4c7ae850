#pragma once

#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// Which tile has each node. A place is a tile's number times `lanes`, plus a number within it.
struct TilePlaces {
    Index tiles;
    /// For each node its place, and for each place its node plus one, or 0.
    kernels::Array<int> places, members;

    /// Tiles are filled from their first place on, with whole cells of the graph.
    static TilePlaces of(const Pattern& graph, int lanes);
};

}  // namespace krylith::detail
