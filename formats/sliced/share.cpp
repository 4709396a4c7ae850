#include "formats/sliced/storage.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr Index hash_limit = Index{1} << 30;

struct HashWords {
    SlicedView index;
    IndexPointer hashes, slices;

    KRYLITH_FUNCTION void operator()(Index s) const {
        const Slice slice = index.slices[s];
        std::uint64_t hash = slice.mirrored;
        for (int k = 0; k < slice.steps + slice.mirrored; ++k) {
            const Step word = index.steps_of(slice)[k];
            hash ^= std::uint64_t{word.lanes} << 32 | static_cast<std::uint32_t>(word.distance);
            hash = (hash ^ (hash >> 31)) * 0x9E3779B97F4A7C15;
        }
        hashes.set(s, static_cast<Index>(hash >> 32) % hash_limit);
        slices.set(s, s);
    }
};

/// A slice's owner is the first slice with its hash, if their words really are the same.
struct FindOwners {
    SlicedView index;
    Index word_count;
    IndexPointer hashes, slices;
    Index *owners, *words;

    KRYLITH_FUNCTION bool same_words(const Slice& a, const Slice& b) const {
        bool same = a.encoding == Encoding::diagonals && b.encoding == Encoding::diagonals &&
                    a.steps == b.steps && a.mirrored == b.mirrored;
        for (int k = 0; same && k < a.steps + a.mirrored; ++k) {
            same = identical(index.steps_of(a)[k], index.steps_of(b)[k]);
        }
        return same;
    }
    KRYLITH_FUNCTION void operator()(Index k) const {
        const Index s = slices[k], first = slices[hashes.lower_bound(0, k, hashes[k])];
        owners[s] = same_words(index.slices[s], index.slices[first]) ? first : s;
        const Index end = s + 1 == index.slice_count ? word_count : index.slices[s + 1].first_word;
        words[s] = owners[s] == s ? end - index.slices[s].first_word : 0;
    }
};

struct CopyOwnedWords {
    SlicedView index;
    const Index* starts;
    Step* words;

    KRYLITH_FUNCTION void operator()(Index s) const {
        spread_over_lanes(static_cast<int>(starts[s + 1] - starts[s]), [&](int k) {
            words[starts[s] + k] = index.steps_of(index.slices[s])[k];
        });
    }
};

struct PointToOwner {
    const Index *owners, *starts;
    Slice* slices;
    KRYLITH_FUNCTION void operator()(Index s) const { slices[s].first_word = starts[owners[s]]; }
};

}  // namespace

void SlicedIndex::share_equal_steps() {
    const Index count = slices.size();
    IndexArray hashes(device(), count, needs_wide_indices(count)),
        order(device(), count, hashes.wide());
    for_each(device(), count, HashWords{view(), hashes.pointer(), order.pointer()});
    sort_by_key(hashes, order, hash_limit);
    Array<Index> owners(device(), count), starts(device(), count + 1);
    for_each(device(), count,
             FindOwners{view(), words.size(), hashes.pointer(), order.pointer(), owners.data(),
                        starts.data()});

    Array<Step> shared(device(), counts_to_offsets(starts) + spare_words);
    shared.clear();
    for_each_warp(device(), count, CopyOwnedWords{view(), starts.data(), shared.data()});
    for_each(device(), count, PointToOwner{owners.data(), starts.data(), slices.data()});
    words = std::move(shared);
}

}  // namespace krylith::detail
