#include "formats/sliced/storage.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Folding must drop at least one value in this many to be worth its slower set_values.
constexpr Index least_gain = 8;

/// Where a slice's step starts among its stored values.
KRYLITH_FUNCTION int stored_before(const SlicedView& index, const Slice& slice, int k) {
    int stored = 0;
    for (int before = slice.mirrored; before < k; ++before) {
        stored += count_lanes(index.steps_of(slice)[before].lanes);
    }
    return stored;
}

/// The position of the values that the lanes of `window` in slice `s` hold at `distance`, provided
/// that those lanes are exactly `lanes`; otherwise -1.
KRYLITH_FUNCTION Index find_run(const SlicedView& index, Index s, int distance,
                                std::uint32_t window, std::uint32_t lanes) {
    if (s >= index.slice_count || index.slices[s].encoding != Encoding::diagonals) return -1;
    const Slice slice = index.slices[s];
    Index position = slice.first_value;
    for (int k = slice.mirrored; k < slice.steps; ++k) {
        const Step step = index.steps_of(slice)[k];
        if (step.distance == distance) {
            const std::uint32_t before_window = (window & (0U - window)) - 1;
            return (step.lanes & window) == lanes
                       ? position + count_lanes(step.lanes & before_window)
                       : -1;
        }
        position += count_lanes(step.lanes);
    }
    return -1;
}

/// Finds the mirror image of a step below the diagonal; false if the pattern has none.
KRYLITH_FUNCTION bool find_link(const SlicedView& index, Index s, Step step, MirrorLink& link) {
    const int shift = step.distance & (warp_lanes - 1);
    const Index source = s + (step.distance - shift) / warp_lanes;
    const std::uint32_t low_window = ~0U << shift;
    const std::uint32_t low_lanes = step.lanes << shift;
    const std::uint32_t high_lanes = shift == 0 ? 0 : step.lanes >> (warp_lanes - shift);
    const Index own = index.slices[s].first_value;
    const Index low =
        low_lanes == 0 ? own : find_run(index, source, -step.distance, low_window, low_lanes);
    const Index high = high_lanes == 0
                           ? own
                           : find_run(index, source + 1, -step.distance, ~low_window, high_lanes);
    if (low < 0 || high < 0 || own - low > INT32_MAX / 2 || own - high > INT32_MAX / 2)
        return false;
    link = {static_cast<int>(low - own), static_cast<int>(high - own) - count_lanes(low_lanes)};
    return true;
}

/// For each slice, what it needs of each array when folded; after the scan, where that starts.
struct FoldShares {
    Index *values, *words;
};

template <class T>
struct PlanFold {
    SlicedView plain;
    Index value_count, word_count;
    const Number<T>* values;
    Slice* folded;
    FoldShares shares;

    static constexpr unsigned equal = 1, conjugates = 2;

    /// The relations that hold between every value of step k and its mirror image.
    KRYLITH_FUNCTION unsigned relations(Index s, const Slice& slice, int k) const {
        const Step step = plain.steps_of(slice)[k];
        MirrorLink link{};
        if (!find_link(plain, s, step, link)) return 0;
        const Number<T>* base = values + slice.first_value;
        const Number<T>* own = base + stored_before(plain, slice, k);
        unsigned holding = equal | conjugates;
        for (int lane = 0; lane < warp_lanes && holding != 0; ++lane) {
            if (!has_lane(step.lanes, lane)) continue;
            const Number<T> value = *own++, mirror = base[link.position(step, lane)];
            holding &= (identical(value, mirror) ? equal : 0) |
                       (identical(value, conj(mirror)) ? conjugates : 0);
        }
        return holding;
    }

    KRYLITH_FUNCTION void operator()(Index s) const {
        const Slice slice = plain.slices[s];
        int lower = 0, lower_entries = 0;
        while (slice.encoding == Encoding::diagonals && lower < slice.steps &&
               plain.steps_of(slice)[lower].distance < 0) {
            lower_entries += count_lanes(plain.steps_of(slice)[lower++].lanes);
        }
        PerLane<unsigned> broken;
        spread_over_lanes(lower, [&](int k) { broken[k % warp_lanes] |= ~relations(s, slice, k); });
        const bool symmetric =
            lanes_where([&](int lane) { return (broken[lane] & equal) != 0; }) == 0;
        const bool hermitian =
            lanes_where([&](int lane) { return (broken[lane] & conjugates) != 0; }) == 0;
        if (!is_leader()) return;

        if (!symmetric && !hermitian) lower = lower_entries = 0;
        const bool last = s + 1 == plain.slice_count;
        folded[s] = slice;
        folded[s].mirrored = static_cast<std::uint8_t>(lower);
        folded[s].conjugate = !symmetric && hermitian;
        shares.values[s] = (last ? value_count : plain.slices[s + 1].first_value) -
                           slice.first_value - lower_entries;
        shares.words[s] =
            (last ? word_count : plain.slices[s + 1].first_word) - slice.first_word + lower;
    }
};

template <class T>
struct CopyFolded {
    SlicedView plain, folded;
    FoldShares shares;
    const Number<T>* plain_values;
    Number<T>* folded_values;

    KRYLITH_FUNCTION void operator()(Index s) const {
        const Slice from = plain.slices[s];
        const int mirrored = folded.slices[s].mirrored;
        const Index first_value = shares.values[s], first_word = shares.words[s];
        const Number<T>* kept =
            plain_values + from.first_value + stored_before(plain, from, mirrored);
        spread_over_lanes(static_cast<int>(shares.values[s + 1] - first_value),
                          [&](int k) { folded_values[first_value + k] = kept[k]; });
        spread_over_lanes(static_cast<int>(shares.words[s + 1] - first_word) - mirrored,
                          [&](int k) { folded.words[first_word + k] = plain.steps_of(from)[k]; });
        if (!is_leader()) return;
        folded.slices[s].first_value = first_value;
        folded.slices[s].first_word = first_word;
    }
};

struct WriteLinks {
    SlicedView folded;

    KRYLITH_FUNCTION void operator()(Index s) const {
        const Slice slice = folded.slices[s];
        spread_over_lanes(slice.mirrored, [&](int k) {
            find_link(folded, s, folded.steps_of(slice)[k], folded.tail_of<MirrorLink>(slice)[k]);
        });
    }
};

}  // namespace

template <Scalar T>
void fold_symmetric_part(SlicedStorage<T>& storage) {
    SlicedIndex& index = storage.index;
    if (index.counts.entries(Encoding::diagonals) * least_gain <= index.entries) return;
    if (index.is_renumbered()) return;
    const Device device = index.device();
    const SlicedView plain = index.view();
    Array<Slice> slices(device, plain.slice_count);
    Array<Index> value_shares(device, plain.slice_count + 1),
        word_shares(device, plain.slice_count + 1);
    const FoldShares shares{value_shares.data(), word_shares.data()};
    for_each_warp(device, plain.slice_count,
                  PlanFold<T>{plain, index.value_count, index.words.size(), storage.values.data(),
                              slices.data(), shares});
    const Index value_count = counts_to_offsets(value_shares);
    if ((index.value_count - value_count) * least_gain < index.entries) return;

    Values<T> values(device, value_count);
    Array<Step> words(device, counts_to_offsets(word_shares));
    SlicedView folded = plain;
    folded.slices = slices.data();
    folded.words = words.data();
    for_each_warp(device, plain.slice_count,
                  CopyFolded<T>{plain, folded, shares, storage.values.data(), values.data()});
    for_each_warp(device, plain.slice_count, WriteLinks{folded});

    index.value_count = value_count;
    index.slices = std::move(slices);
    index.words = std::move(words);
    storage.values = std::move(values);
}

#define KRYLITH_INSTANTIATE(T) template void fold_symmetric_part(SlicedStorage<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
