#pragma once

#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// The vertices of a graph in an order in which those of one colour follow each other.
struct Colouring {
    /// For each vertex, counted from 1. No two neighbours have the same.
    kernels::Array<int> colours;
    /// The vertices, and where each colour begins among them.
    IndexArray order;
    std::vector<Index> starts;

    /// The pattern is symmetric. The result is the same on every device.
    static Colouring of(const Pattern& graph);
};

}  // namespace krylith::detail
