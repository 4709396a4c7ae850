#include "device/total.hpp"
#include "formats/sliced/storage.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Item k is a slice, or past the slices a piece.
struct CountEncodings {
    SlicedView index;
    Index cols;

    KRYLITH_FUNCTION EncodingCounts operator()(Index k) const {
        EncodingCounts counts{};
        if (k >= index.slice_count) {
            const Piece piece = index.pieces[k - index.slice_count];
            counts.long_rows = Index{piece.ordinal == 0};
            counts.split_rows = Index{piece.ordinal == 1};
            return counts;
        }
        const Slice slice = index.slices[k];
        for (int step = 0; step < slice.steps; ++step) {
            const int entries = count_lanes(index.steps_of(slice)[step].lanes);
            for (int e = 0; e < 3; ++e)
                counts.encoded[e] += e == static_cast<int>(slice.encoding) ? entries : 0;
        }
        if (slice.encoding == Encoding::wide) {
            const Step* steps = index.steps_of(slice);
            const Index reach = Index{steps[slice.steps - 1].distance} - steps[0].distance;
            if (4 * reach > cols)
                counts.far_entries = counts.encoded[static_cast<int>(Encoding::wide)];
        }
        return counts;
    }
};

struct CountRow {
    SlicedView index;
    Index* lengths;

    KRYLITH_FUNCTION void operator()(Index row) const {
        Index length = 0;
        index.visit_row(row,
                        [&](Index /*column*/, Index /*position*/, bool /*mirrored*/) { ++length; });
        lengths[row] = length;
    }
};

struct CountLongRow {
    const Piece* pieces;
    Index* lengths;

    KRYLITH_FUNCTION void operator()(Index p) const {
        const Piece piece = pieces[p];
        if (piece.ordinal == piece.pieces_of_row - 1)
            lengths[piece.row] = piece.skipped() + piece.length;
    }
};

struct ReadColumns {
    Team team;
    SlicedView index;
    PatternView pattern;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index row = team.row(thread), first = row < index.rows ? pattern.offsets[row] : 0;
        index.visit_share(team, thread,
                          [&](int k, Index column, Index /*position*/, bool /*mirrored*/) {
                              pattern.columns.set(first + k, column);
                          });
    }
};

struct ReadLongColumns {
    SlicedView index;
    PatternView pattern;

    KRYLITH_FUNCTION void operator()(Index p) const {
        const Piece piece = index.pieces[p];
        const Index target = pattern.offsets[piece.row] + piece.skipped();
        spread_over_lanes(piece.length, [&](int k) {
            pattern.columns.set(target + k,
                                index.original(index.long_columns[piece.first_entry + k]));
        });
    }
};

}  // namespace

void SlicedIndex::count_encodings() {
    counts = total(device(), slices.size() + pieces.size(), CountEncodings{view(), cols});
}

Array<Index> SlicedIndex::row_lengths() const {
    Array<Index> lengths(device(), rows + 1);
    for_each(device(), rows, CountRow{view(), lengths.data()});
    for_each(device(), pieces.size(), CountLongRow{pieces.data(), lengths.data()});
    return lengths;
}

Pattern SlicedIndex::decode_long_rows() const {
    Pattern pattern = Pattern::from_lengths(cols, row_lengths());
    for_each_warp(device(), pieces.size(), ReadLongColumns{view(), pattern.view()});
    return pattern;
}

Pattern SlicedIndex::decode() const {
    Pattern pattern = decode_long_rows();
    for_each(device(), team().threads(rows), ReadColumns{team(), view(), pattern.view()});
    return pattern;
}

}  // namespace krylith::detail
