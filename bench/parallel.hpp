#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <thread>
#include <vector>

#include <krylith/types.hpp>

namespace krylith::bench {

inline constexpr Index parallel_chunk = 8192;

/// Calls `task(first, last)` for chunks of [0, count), on all cores. For making and checking test
/// data, never for anything that is timed.
inline void parallel_chunks(Index count, const std::function<void(Index, Index)>& task) {
    std::atomic<Index> next = 0;
    const auto work = [&] {
        for (Index first = next.fetch_add(parallel_chunk); first < count;
             first = next.fetch_add(parallel_chunk)) {
            task(first, std::min(count, first + parallel_chunk));
        }
    };
    const Index threads =
        std::min<Index>(std::thread::hardware_concurrency(), count / parallel_chunk);
    std::vector<std::future<void>> helpers;
    for (Index k = 1; k < threads; ++k) helpers.push_back(std::async(std::launch::async, work));
    work();
    for (auto& helper : helpers) helper.get();
}

template <class Step>
void parallel_for(Index count, Step step) {
    parallel_chunks(count, [&](Index first, Index last) {
        for (Index k = first; k < last; ++k) step(k);
    });
}

}  // namespace krylith::bench
