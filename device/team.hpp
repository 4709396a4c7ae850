#pragma once

#include "device/warp.hpp"

namespace krylith::detail {

/// A few neighbouring lanes that share a row, and so read it in whole sectors. On the host it is
/// one thread. A pass over `threads(rows)` also gets some rows past the last, to fill its warps.
struct Team {
    int size;

    /// Of `lanes`, rounded up to a power of two, and at most a warp.
    Team(const Device& device, Index lanes)
        : size(device.is_cuda()
                   ? static_cast<int>(std::bit_ceil(std::min<std::size_t>(lanes, warp_lanes)))
                   : 1) {}
    /// So that a lane gets at most about `per_lane` entries of an average row.
    static Team for_entries(const Device& device, Index entries, Index rows, Index per_lane) {
        return {device, entries / std::max<Index>(per_lane * rows, 1) + 1};
    }

    Index threads(Index rows) const { return ceil_div(rows * size, warp_lanes) * warp_lanes; }
    KRYLITH_FUNCTION Index row(Index thread) const {
#ifdef __CUDA_ARCH__
        return thread >> count_lanes(size - 1);
#else
        return thread;
#endif
    }
    KRYLITH_FUNCTION int lane(Index thread) const { return static_cast<int>(thread) & (size - 1); }

    // Every lane of the warp must call these.
    KRYLITH_FUNCTION static bool all_teams(bool holds) {
#ifdef __CUDA_ARCH__
        return __all_sync(~0U, holds);
#else
        return holds;
#endif
    }
    /// The lanes for which it holds, with the team's first as bit 0.
    KRYLITH_FUNCTION std::uint32_t where(bool holds) const {
#ifdef __CUDA_ARCH__
        return __ballot_sync(~0U, holds) >> (threadIdx.x % warp_lanes & -size) &
               ~0U >> (warp_lanes - size);
#else
        return holds ? 1 : 0;
#endif
    }
    /// Each lane in turn takes `count` places from `next` on, and gets its first.
    KRYLITH_FUNCTION int take_places(int count, int& next) const {
        int end = count, all = count;
#ifdef __CUDA_ARCH__
        end = running_sum(count, size);
        all = __shfl_sync(~0U, end, size - 1, size);
#endif
        next += all;
        return next - all + end - count;
    }
    template <class Value, class Join>
    KRYLITH_FUNCTION Value join(Value own, [[maybe_unused]] Join join) const {
#ifdef __CUDA_ARCH__
        for (int distance = size / 2; distance > 0; distance /= 2)
            own = join(own, from_other_lane(own, distance));
#endif
        return own;
    }
    template <class Value>
    KRYLITH_FUNCTION Value sum(Value own) const {
        return join(own, [](Value a, Value b) {
            a += b;
            return a;
        });
    }
    template <class Value>
    KRYLITH_FUNCTION Value largest(Value own) const {
        return join(own, [](Value a, Value b) { return a > b ? a : b; });
    }
};

}  // namespace krylith::detail
