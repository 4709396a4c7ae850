#include "formats/analysis/row_measures.hpp"
#include "formats/sliced/product.hpp"
#include "vectors/residual.hpp"

namespace krylith::detail {
namespace {

template <class T, class Pass>
struct OverSlices {
    SlicedView index;
    const kernels::Number<T>*values, *long_values;
    Pass pass;
};

template <class T, class Pass>
struct OverShortRow : OverSlices<T, Pass> {
    KRYLITH_FUNCTION void operator()(Index i) const {
        const Slice slice = this->index.slices[i / warp_lanes];
        if (has_lane(slice.long_rows, static_cast<int>(i % warp_lanes))) return;
        typename Pass::Sum sum{};
        this->index.visit_row(i, [&](Index column, Index position, bool mirrored) {
            this->pass.add(sum, i, column,
                           kernels::conj_if(mirrored && slice.conjugate, this->values[position]));
        });
        this->pass.finish(i, sum);
    }
};

/// The warp of a long row's first piece takes the whole row.
template <class T, class Pass>
struct OverLongRow : OverSlices<T, Pass> {
    KRYLITH_FUNCTION void operator()(Index p) const {
        using Sum = typename Pass::Sum;
        const Piece first = this->index.pieces[p];
        if (first.ordinal != 0) return;
        const Piece last = this->index.pieces[p + first.pieces_of_row - 1];
        const auto sum = sum_by_warp<Sum>(last.skipped() + last.length, [&](Sum& own, Index k) {
            const Index entry = first.first_entry + k;
            this->pass.add(own, first.row, this->index.original(this->index.long_columns[entry]),
                           this->long_values[entry]);
        });
        if (is_leader()) this->pass.finish(first.row, sum);
    }
};

}  // namespace

template <Scalar T, class Pass>
void over_sliced_rows(const SlicedStorage<T>& storage, const Pass& pass) {
    const SlicedIndex& index = storage.index;
    const OverSlices<T, Pass> operands{index.view(), storage.values.data(),
                                       storage.long_values.data(), pass};
    kernels::for_each(index.device(), index.rows, OverShortRow<T, Pass>{operands});
    for_each_warp(index.device(), index.pieces.size(), OverLongRow<T, Pass>{operands});
}

#define KRYLITH_INSTANTIATE(T)                                                     \
    template void over_sliced_rows(const SlicedStorage<T>&, const MeasureRow<T>&); \
    template void over_sliced_rows(const SlicedStorage<T>&, const CompareWithMirror<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
