#pragma once

#include <optional>

#include <krylith/blas/options.hpp>
#include <krylith/tiled/context.hpp>

#include "device/link.hpp"

namespace krylith::detail {

struct Rectangle {
    Index row, col, rows, cols;
};

/// One of a routine's matrices in host memory, and how it is cut into tiles.
struct Operand {
    const char* name;
    Footprint matrix;
    /// The triangle that is stored, if only one is.
    std::optional<Uplo> uplo{};
    bool packed = false;
    /// Tiles are whole columns.
    bool panels = false;

    Index tile_rows(Index tile) const { return panels ? std::max<Index>(matrix.rows, 1) : tile; }
    /// An empty side counts as one tile, so that a product without terms still scales its output.
    Index grid_rows(Index tile) const;
    Index grid_cols(Index tile) const;
    Index stored_tiles(Index tile) const;
    /// Of a tile on a device, in elements; and the bytes of a whole one.
    Index pitch(Index tile) const;
    Index tile_bytes(Index tile) const;
    Rectangle rectangle(Index tile, Index i, Index j) const;
    /// Whether only a triangle of this part is stored.
    bool is_triangle(const Rectangle& part) const { return uplo && part.row == part.col; }

    char* address(Index row, Index col) const;
    /// Copies between `part` of the matrix and `tile`, which has that shape.
    void copy(Link& link, Direction direction, const Rectangle& part, const Footprint& tile) const;
};

/// Refuses sizes, strides and pointers that no array in host memory can have.
void check_host_matrix(const char* call, const char* argument, const Footprint& matrix,
                       bool written);

template <class Element>
const Footprint& checked(const char* call, const char* argument,
                         const tiled::HostArray<Element>& array) {
    check_host_matrix(call, argument, array.footprint(), !std::is_const_v<Element>);
    return array.footprint();
}

}  // namespace krylith::detail
