#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include <krylith/types.hpp>

// What a file may ask of the reader. docs/files.md states the same.
namespace krylith::detail {

/// A file may hold this much, plus `file_bytes_per_entry` for each entry read so far. That ends a
/// stream of comments or blanks, such as a small gzip file can expand to.
inline constexpr Index spare_file_bytes = Index{32} << 20;
inline constexpr Index file_bytes_per_entry = 1024;

/// The least that reading and assembling take.
inline constexpr double memory_per_entry = 40, memory_per_row = 16;

/// This machine's memory, or the process's limit if that is lower.
inline double memory_limit() {
    rlimit address_space{};
    getrlimit(RLIMIT_AS, &address_space);
    return std::min(
        static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)),
        static_cast<double>(address_space.rlim_cur));
}

}  // namespace krylith::detail
