#include "tiled/operand.hpp"

#include <algorithm>
#include <cstring>

#include <krylith/kernels/runtime.hpp>

namespace krylith::detail {
namespace {

constexpr Index column_alignment = 128;

}  // namespace

Index Operand::grid_rows(Index tile) const {
    return std::max<Index>(1, ceil_div(matrix.rows, tile_rows(tile)));
}

Index Operand::grid_cols(Index tile) const {
    return std::max<Index>(1, ceil_div(matrix.cols, tile));
}

Index Operand::stored_tiles(Index tile) const {
    return uplo ? grid_cols(tile) * (grid_cols(tile) + 1) / 2 : grid_rows(tile) * grid_cols(tile);
}

Index Operand::pitch(Index tile) const {
    const Index rows = std::min(tile_rows(tile), matrix.rows),
                unit = column_alignment / static_cast<Index>(matrix.element_bytes);
    return rows < unit ? rows : ceil_div(rows, unit) * unit;
}

Index Operand::tile_bytes(Index tile) const {
    const Index bytes =
        pitch(tile) * std::min(tile, matrix.cols) * static_cast<Index>(matrix.element_bytes);
    return ceil_div(bytes, column_alignment) * column_alignment;
}

Rectangle Operand::rectangle(Index tile, Index i, Index j) const {
    const Index row = i * tile_rows(tile), col = j * tile;
    return {row, col, std::min(tile_rows(tile), matrix.rows - row),
            std::min(tile, matrix.cols - col)};
}

char* Operand::address(Index row, Index col) const {
    const Index element = !packed               ? row * matrix.row_stride + col * matrix.col_stride
                          : uplo == Uplo::upper ? row + col * (col + 1) / 2
                                                : row + col * (2 * matrix.rows - col - 1) / 2;
    return static_cast<char*>(const_cast<void*>(matrix.data)) + element * matrix.element_bytes;
}

void Operand::copy(Link& link, Direction direction, const Rectangle& part,
                   const Footprint& tile) const {
    const std::size_t size = matrix.element_bytes;
    const DeviceLines lines{static_cast<char*>(const_cast<void*>(tile.data)), part.rows * size,
                            static_cast<std::size_t>(part.cols), tile.col_stride * size};
    const bool uploads = direction == Direction::to_device, triangle = is_triangle(part);
    if (!triangle && !packed && matrix.row_stride == 1 && matrix.col_stride >= part.rows) {
        char* first = address(part.row, part.col);
        const std::size_t pitch = matrix.col_stride * size;
        return link.copy(
            direction,
            uploads ? Transfer{lines.data, first, lines.bytes, lines.lines, lines.pitch, pitch}
                    : Transfer{first, lines.data, lines.bytes, lines.lines, pitch, lines.pitch});
    }
    link.copy(lines, direction,
              [&](std::size_t line, std::size_t skip, std::size_t bytes, char* staged) {
                  const auto col = static_cast<Index>(line), top = static_cast<Index>(skip / size);
                  Index first = top, end = top + static_cast<Index>(bytes / size);
                  if (triangle && uplo == Uplo::lower) first = std::max(first, col);
                  if (triangle && uplo == Uplo::upper) end = std::min(end, col + 1);
                  if (triangle && uploads) std::memset(staged, 0, bytes);
                  const Index run = matrix.row_stride == 1 ? end - first : 1;
                  for (Index row = first; row < end; row += run) {
                      char *in_matrix = address(part.row + row, part.col + col),
                           *in_tile = staged + (row - top) * size;
                      std::memcpy(uploads ? in_tile : in_matrix, uploads ? in_matrix : in_tile,
                                  run * size);
                  }
              });
}

void check_host_matrix(const char* call, const char* argument, const Footprint& matrix,
                       bool written) {
    const auto& [data, rows, cols, row_stride, col_stride, element_bytes] = matrix;
    if (rows < 0 || cols < 0)
        refuse(call, ": ", argument, " is ", rows, " x ", cols, "; expected sizes of 0 or more");
    if (rows == 0 || cols == 0) return;
    if (data == nullptr) refuse(call, ": ", argument, " is a null pointer");
    if (row_stride == 1 && rows > 1 && cols > 1 && col_stride < rows)
        refuse(call, ": the leading dimension of ", argument, " is ", col_stride,
               "; expected at least ", rows);
    if (row_stride < 0 || col_stride < 0 || (written && !has_distinct_elements(matrix)))
        refuse(call, ": the strides of ", argument, " are ", row_stride, " and ", col_stride,
               "; expected positive ones that give each element its own address");
}

}  // namespace krylith::detail
