#pragma once

#include <sys/mman.h>

#include <memory>

namespace krylith::detail {

/// A set-up touches much fresh memory, and would spend a fifth of its time on faults of small
/// pages.
inline void ask_for_huge_pages(void* memory, std::size_t bytes) {
    constexpr std::size_t page = std::size_t{2} << 20;
    if (std::align(page, page, memory, bytes) != nullptr)
        madvise(memory, bytes / page * page, MADV_HUGEPAGE);
}

}  // namespace krylith::detail
