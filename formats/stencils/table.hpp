#pragma once

#include "formats/operands.hpp"

// A stencil is a row's values with their distances from the diagonal. Where few are distinct, each
// is stored once in a table, and a row keeps only the number of its own.
namespace krylith::detail {

inline constexpr int stencil_room = 2048;
/// The distance of a place in the table that a short stencil leaves empty.
inline constexpr int no_entry = INT32_MIN;

/// Entry k of all stencils lies together, so that lanes with different ones read few lines.
template <class T>
struct StencilTable {
    int width;
    int* distances;
    kernels::Number<T>* values;
    std::uint16_t* of_row;
    /// For each stencil, one row that has it.
    int* examples;

    /// Calls `visit(column, value)` for each entry of the row.
    template <class Visit>
    KRYLITH_FUNCTION void visit(Index row, Visit visit) const {
        for (int place = of_row[row]; place < width * stencil_room && distances[place] != no_entry;
             place += stencil_room)
            visit(row + distances[place], values[place]);
    }
};

/// A thread has the loads of so many entries under way together. A table's width is a multiple.
inline int batch_for(int width) {
    return width <= 5 ? 5 : width <= 7 || (width + 6) / 7 * 7 < (width + 8) / 9 * 9 ? 7 : 9;
}

template <Scalar T>
void multiply_by_stencils(const Space& rows, const StencilTable<T>& table, int batch,
                          const Operands<T>& operands);

}  // namespace krylith::detail
