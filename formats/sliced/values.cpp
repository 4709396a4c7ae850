#include <krylith/kernels.hpp>

#include "device/total.hpp"
#include "formats/sliced/storage.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// The slices' values, as each row reads them.
template <class T>
struct SlicedRows {
    SlicedView index;
    const Number<T>* values;

    KRYLITH_FUNCTION Number<T> value(Index row, Index position, bool mirrored) const {
        return conj_if(mirrored && index.slices[row / warp_lanes].conjugate, values[position]);
    }
};

template <class T>
struct StoreRow {
    SlicedView index;
    IndexPointer offsets;
    const Number<T>* given;
    Number<T>* values;

    KRYLITH_FUNCTION void operator()(Index row) const {
        const Number<T>* next = given + offsets[row];
        index.visit_row(row, [&](Index /*column*/, Index position, bool mirrored) {
            if (!mirrored) values[position] = *next;
            ++next;
        });
    }
};

template <class T>
struct CountBrokenMirrors {
    SlicedRows<T> rows;
    IndexPointer offsets;
    const Number<T>* given;

    KRYLITH_FUNCTION Index operator()(Index row) const {
        const Number<T>* next = given + offsets[row];
        Index broken = 0;
        rows.index.visit_row(row, [&](Index /*column*/, Index position, bool mirrored) {
            if (mirrored) broken += Index{!identical(*next++, rows.value(row, position, true))};
        });
        return broken;
    }
};

template <class T>
struct LoadRow {
    Team team;
    SlicedRows<T> rows;
    CsrView<T> csr;
    bool with_columns;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index row = team.row(thread), first = row < csr.rows ? csr.offsets[row] : 0;
        rows.index.visit_share(team, thread,
                               [&](int k, Index column, Index position, bool mirrored) {
                                   csr.values[first + k] = rows.value(row, position, mirrored);
                                   if (with_columns) csr.columns.set(first + k, column);
                               });
    }
};

template <class T>
struct MovePiece {
    const Piece* pieces;
    IndexPointer offsets;
    bool into_pieces;
    const Number<T>* from;
    Number<T>* to;

    KRYLITH_FUNCTION void operator()(Index p) const {
        const Piece piece = pieces[p];
        const Index in_rows = offsets[piece.row] + piece.skipped();
        const Index source = into_pieces ? in_rows : piece.first_entry;
        const Index target = into_pieces ? piece.first_entry : in_rows;
        spread_over_lanes(piece.length, [&](int k) { to[target + k] = from[source + k]; });
    }
};

template <class T>
struct DiagonalOfRow {
    SlicedRows<T> rows;
    Elements<T> diagonal;

    KRYLITH_FUNCTION void operator()(Index row) const {
        rows.index.visit_row(row, [&](Index column, Index position, bool /*mirrored*/) {
            if (column == row) diagonal(row) = rows.values[position];
        });
    }
};

template <class T>
struct DiagonalOfPiece {
    SlicedView index;
    const Number<T>* long_values;
    Elements<T> diagonal;

    KRYLITH_FUNCTION void operator()(Index p) const {
        const Piece piece = index.pieces[p];
        spread_over_lanes(piece.length, [&](int k) {
            const Index entry = piece.first_entry + k;
            if (index.original(index.long_columns[entry]) == piece.row)
                diagonal(piece.row) = long_values[entry];
        });
    }
};

/// Neighbouring threads write neighbouring elements; a row has `1 << shift` of them.
template <class T>
struct PackRows {
    SlicedView index;
    Elements<const T> x;
    int columns, shift;
    Number<T>* packed;

    KRYLITH_FUNCTION void operator()(Index k) const {
        const Index row = k >> shift, column = k - (row << shift);
        if (column < columns) packed[row * columns + column] = x(index.original(row), column);
    }
};

template <Scalar T>
SlicedRows<T> rows_of(const SlicedStorage<T>& storage) {
    return {storage.index.view(), storage.values.data()};
}

}  // namespace

template <Scalar T>
SlicedStorage<T> SlicedValues<T>::build(const Pattern& pattern, const Number<T>* values) {
    SlicedIndex index = SlicedIndex::encode(pattern);
    Values<T> in_slices(pattern.device(), index.value_count);
    Values<T> in_pieces(pattern.device(), index.long_columns.size());
    SlicedStorage<T> storage{std::move(index), std::move(in_slices), std::move(in_pieces)};
    store(storage, pattern.offsets.pointer(), values);
    return storage;
}

template <Scalar T>
bool SlicedValues<T>::store(const SlicedStorage<T>& storage, IndexPointer offsets,
                            const Number<T>* values) {
    const Device& device = storage.index.device();
    const SlicedView index = storage.index.view();
    for_each(device, index.rows, StoreRow<T>{index, offsets, values, storage.values.data()});
    for_each_warp(device, index.piece_count,
                  MovePiece<T>{index.pieces, offsets, true, values, storage.long_values.data()});
    return storage.index.mirrored() == 0 ||
           total(device, index.rows, CountBrokenMirrors<T>{rows_of(storage), offsets, values}) == 0;
}

template <Scalar T>
Csr<T> SlicedValues<T>::load(const SlicedStorage<T>& storage,
                             std::shared_ptr<const Pattern> pattern) {
    const Device& device = storage.index.device();
    const SlicedView index = storage.index.view();
    const bool is_new = !pattern;
    if (is_new) pattern = std::make_shared<const Pattern>(storage.index.decode_long_rows());
    Csr<T> result{std::move(pattern), Values<T>(device, storage.index.entries)};
    const CsrView<T> csr(result);
    const Team team = storage.index.team();
    for_each(device, team.threads(index.rows), LoadRow<T>{team, rows_of(storage), csr, is_new});
    for_each_warp(
        device, index.piece_count,
        MovePiece<T>{index.pieces, csr.offsets, false, storage.long_values.data(), csr.values});
    return result;
}

template <Scalar T>
void SlicedValues<T>::copy_diagonal(const SlicedStorage<T>& storage, const View<T>& diagonal) {
    const SlicedView index = storage.index.view();
    for_each(diagonal.device(), diagonal.rows(), DiagonalOfRow<T>{rows_of(storage), diagonal});
    for_each_warp(diagonal.device(), index.piece_count,
                  DiagonalOfPiece<T>{index, storage.long_values.data(), diagonal});
}

template <Scalar T>
void SlicedValues<T>::pack(const SlicedIndex& index, Elements<const T> x, const View<T>& packed) {
    const auto columns = static_cast<int>(packed.cols());
    const auto shift = static_cast<int>(std::bit_width(columns - 1U));
    for_each(packed.device(), packed.rows() << shift,
             PackRows<T>{index.view(), x, columns, shift, numbers(packed.data())});
}

KRYLITH_INSTANTIATE_CLASS(SlicedValues);

}  // namespace krylith::detail
