#pragma once

#include "formats/auxiliary/tiles/layout.hpp"
#include "formats/operands.hpp"

namespace krylith::detail {

template <Scalar T>
struct TileProduct : Operands<T> {
    TileView index;
    /// For each step and each element of a block, one value for each thread.
    const kernels::Number<T>* values;
    /// If not null, these stand there, and `values` is the table that they count in.
    const std::uint8_t* value_numbers;
    /// Room for each tile's part of the dot.
    kernels::Wide<T>* tile_dots;
};

/// The host plays a GPU's threads in turn. That is slow, and lets tests run the same code anywhere.
template <Scalar T>
void multiply_tiles(const TileIndex& index, const TileProduct<T>& product);

}  // namespace krylith::detail
