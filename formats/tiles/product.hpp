#pragma once

#include "formats/operands.hpp"
#include "formats/tiles/layout.hpp"

namespace krylith::detail {

template <Scalar T>
struct TileProduct : Operands<T>, TileEntries<T> {
    KRYLITH_FUNCTION bool conjugates_mirror() const {
        return this->conjugate != this->index.conjugate;
    }
};

/// A block of threads for each tile and column. Those of a tile run together, and share its entries
/// in the cache.
template <Scalar T>
class ColumnProduct {
public:
    static int shared_bytes(const TileIndex& index);
    /// `dots` has room for one for each slice.
    static void run(const TileIndex& index, const TileProduct<T>& product, kernels::Wide<T>* dots);
};

/// A block of threads for each tile and panel, which is as many columns as fill 64 bytes.
template <Scalar T>
class PanelProduct {
public:
    static constexpr int panel_columns = 64 / sizeof(T);

    /// Otherwise `ColumnProduct` is faster, or alone fits into shared memory.
    static bool suits(const TileIndex& index, Index columns);
    /// The numbers that `run` needs for copies of x and y.
    static Index scratch_size(const TileIndex& index);
    static void run(const TileIndex& index, TileProduct<T> product, kernels::Number<T>* scratch);
};

}  // namespace krylith::detail
