// Zhang, Kiriansky, Mendis, Amarasinghe and Zaharia, "Making caches work for graph analytics",
// 2017: elements of x that many rows read are put side by side, so that the cache holds more.

#include <krylith/kernels/sums.hpp>

#include "device/total.hpp"
#include "formats/sliced/storage.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// With fewer columns, much of x stays in the nearest cache as it is.
constexpr Index least_columns = Index{1} << 19;
/// A popular column holds one entry in this many, or more.
constexpr Index popular_share = Index{1} << 17;
/// Ranks are powers of two, so that the gather of x goes through it in a few sweeps.
constexpr int unused_rank = 32;

struct RankColumn {
    const int* uses;
    Index popular_uses;
    IndexPointer ranks, order;

    /// The columns in use, and the entries in popular ones.
    KRYLITH_FUNCTION Sums<Index, 2> operator()(Index column) const {
        int rank = unused_rank;
        for (int left = uses[column]; left > 0; left /= 2) --rank;
        ranks.set(column, rank);
        order.set(column, column);
        return {Index{uses[column] > 0}, uses[column] >= popular_uses ? uses[column] : 0};
    }
};

struct InvertOrder {
    IndexPointer order;
    int *originals, *places;

    KRYLITH_FUNCTION void operator()(Index place) const {
        originals[place] = static_cast<int>(order[place]);
        places[order[place]] = static_cast<int>(place);
    }
};

}  // namespace

std::optional<Renumbering> renumber_by_popularity(const Pattern& pattern) {
    const Index cols = pattern.cols, entries = pattern.entries();
    if (cols < least_columns || std::max(cols, pattern.rows) > max_distance) return std::nullopt;
    const Device& device = pattern.device();
    const Array<int> uses = column_lengths(pattern);
    IndexArray ranks(device, cols), order(device, cols);
    const auto found =
        total(device, cols,
              RankColumn{uses.data(), std::max(entries / popular_share, 8 * entries / cols),
                         ranks.pointer(), order.pointer()});
    if (5 * found[1] < entries) return std::nullopt;

    sort_by_key(ranks, order, unused_rank + 1);
    Renumbering result{Array<int>(device, found[0]), IndexArray(device, entries)};
    int* places = uses.data();
    for_each(device, found[0], InvertOrder{order.pointer(), result.originals.data(), places});
    for_each(device, entries,
             PickIndices{{const_cast<int*>(places), false},
                         pattern.columns.pointer(),
                         result.columns.pointer()});
    return result;
}

}  // namespace krylith::detail
