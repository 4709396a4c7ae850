#pragma once

#include "formats/analysis/row_measures.hpp"
#include "formats/tiles/layout.hpp"
#include "vectors/residual.hpp"

namespace krylith::detail {

/// All that sees the tiles as the rows of a matrix.
template <Scalar T>
class TileRows {
public:
    TileRows(const TileIndex& index, const TileEntries<T>& entries)
        : index_(index), entries_(entries) {}

    void accurate_residual(const Residual<T>& residual) const;
    void run(const RowPass<T>& pass) const;
    void copy_diagonal(const View<T>& diagonal) const;
    /// Writes whichever of the two is not null.
    void decode(int* columns, kernels::Number<T>* values) const;
    /// Writes the values that are `given` row by row to their places in `stored`. False if it
    /// `checks_pairs`, and one has come apart.
    bool fill(const kernels::Number<T>* given, kernels::Number<T>* stored, bool checks_pairs) const;

private:
    const TileIndex& index_;
    TileEntries<T> entries_;
};

}  // namespace krylith::detail
