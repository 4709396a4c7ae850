#pragma once

#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// The vertices of a graph in an order in which those of one colour follow each other.
struct Colouring {
    /// The vertices, and where each colour begins among them. No two neighbours have the same.
    IndexArray order;
    std::vector<Index> starts;

    /// The pattern is symmetric. The result is the same on every device.
    static Colouring of(const Pattern& graph);
};

}  // namespace krylith::detail
