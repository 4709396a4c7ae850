#pragma once

#include "cli/patterns.hpp"

// Discretised equations on an m^3 grid of nodes: generators whose values are not hashed.
namespace krylith::cli {

/// Entry (row, col) of the model that `generator` names, on its pattern; empty for any other.
std::function<double(int row, int col)> model_entries(const Generator& generator);

/// The six rigid-body modes of `elasticity`, column by column.
std::vector<double> rigid_body_modes(int m, RowRange wanted);

}  // namespace krylith::cli
