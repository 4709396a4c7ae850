#include "vectors/residual.hpp"

#include "formats/sliced/product.hpp"
#include "vectors/elementwise.hpp"

namespace krylith::detail {
namespace {

template <class T>
struct SlicedResidual {
    SlicedView index;
    const kernels::Number<T>*values, *long_values;
    RowSum<T>* piece_sums;
    Residual<T> residual;
};

template <class T>
struct ResidualOfShortRow : SlicedResidual<T> {
    KRYLITH_FUNCTION bool begin(Index j) const { return this->residual.wants(j); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const Slice slice = this->index.slices[i / warp_lanes];
        if (has_lane(slice.long_rows, static_cast<int>(i % warp_lanes))) return;
        RowSum<T> sum{};
        this->index.visit_row(i, [&](Index column, Index position, bool mirrored) {
            this->residual.subtract(
                sum, kernels::conj_if(mirrored && slice.conjugate, this->values[position]), i,
                column, j);
        });
        this->residual.finish(i, j, sum);
    }
};

template <class T>
struct SumPiece : SlicedResidual<T> {
    Index j;

    KRYLITH_FUNCTION void operator()(Index p) const {
        if (!this->residual.wants(j)) return;
        const Piece piece = this->index.pieces[p];
        const auto sum = sum_by_warp<RowSum<T>>(piece.length, [&](RowSum<T>& own, Index k) {
            const Index entry = piece.first_entry + k;
            this->residual.subtract(own, this->long_values[entry], piece.row,
                                    this->index.original(this->index.long_columns[entry]), j);
        });
        if (is_leader()) this->piece_sums[p] = sum;
    }
};

template <class T>
struct JoinPieces : SlicedResidual<T> {
    Index j;

    KRYLITH_FUNCTION void operator()(Index p) const {
        const Piece piece = this->index.pieces[p];
        if (piece.ordinal != 0 || !this->residual.wants(j)) return;
        const auto sum = sum_by_warp<RowSum<T>>(
            piece.pieces_of_row, [&](RowSum<T>& own, Index k) { own += this->piece_sums[p + k]; });
        if (is_leader()) this->residual.finish(piece.row, j, sum);
    }
};

}  // namespace

template <Scalar T>
void sliced_residual(const SlicedStorage<T>& storage, RowSum<T>* piece_sums,
                     const Residual<T>& residual) {
    const SlicedIndex& index = storage.index;
    const SlicedResidual<T> operands{index.view(), storage.values.data(),
                                     storage.long_values.data(), piece_sums, residual};
    for_each_across(index.device(), index.rows, residual.columns, ResidualOfShortRow<T>{operands});
    for (Index j = 0; j < residual.columns; ++j) {
        for_each_warp(index.device(), index.pieces.size(), SumPiece<T>{operands, j});
        for_each_warp(index.device(), index.pieces.size(), JoinPieces<T>{operands, j});
    }
}

#define KRYLITH_INSTANTIATE(T) \
    template void sliced_residual(const SlicedStorage<T>&, RowSum<T>*, const Residual<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
