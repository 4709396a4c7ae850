#pragma once

#include <algorithm>
#include <functional>

#include <krylith/kernels/runtime.hpp>

namespace krylith::bench {

inline constexpr Index parallel_chunk = 8192;

/// Calls `task(first, last)` for chunks of [0, count), on all cores. For making and checking test
/// data, never for anything that is timed.
inline void parallel_chunks(Index count, const std::function<void(Index, Index)>& task) {
    const auto chunk = [&](Index k) {
        task(k * parallel_chunk, std::min(count, (k + 1) * parallel_chunk));
    };
    detail::run_on_host(detail::ceil_div(count, parallel_chunk), chunk);
}

template <class Step>
void parallel_for(Index count, Step step) {
    parallel_chunks(count, [&](Index first, Index last) {
        for (Index k = first; k < last; ++k) step(k);
    });
}

}  // namespace krylith::bench
