#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include <krylith/market.hpp>

// What a file may ask of the reader. docs/program.md states the same.
namespace krylith::detail {

/// A file may hold this much, plus `file_bytes_per_entry` for each entry read so far. That ends a
/// stream of comments or blanks, such as a small gzip file can expand to.
inline constexpr Index spare_file_bytes = Index{32} << 20;
inline constexpr Index file_bytes_per_entry = 1024;

/// What an archive may unpack to beside the matrix and its vectors: this, plus
/// `file_bytes_per_entry` for each entry read so far.
inline constexpr Index spare_archive_bytes = Index{256} << 20;
inline constexpr int most_archive_members = 10'000, deepest_packing = 3;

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

/// `file` is anything with a `refuse`.
template <class File>
void require_memory(const File& file, double entries, double rows_and_columns) {
    const double needed = entries * memory_per_entry + rows_and_columns * memory_per_row;
    if (needed <= memory_limit()) return;
    file.refuse("a matrix of these sizes needs ", needed,
                " bytes of memory or more, and there are ", memory_limit());
}

/// Refuses at once a header that cannot be true, or that asks for too much.
template <class File>
void check_promise(const File& file, const MarketHeader& header, double least_bytes_per_entry) {
    const bool is_mirrored = header.symmetry != MarketHeader::Symmetry::general;
    if (header.rows < 0 || header.cols < 0 || header.stored_entries < 0) {
        file.refuse("the header gives ", header.rows, " rows, ", header.cols, " columns and ",
                    header.stored_entries, " entries; expected 0 or more of each");
    }
    if (is_mirrored && header.rows != header.cols) {
        file.refuse("the matrix is ", header.rows, " x ", header.cols,
                    ", but its symmetry needs a square one");
    }
    const auto entries = static_cast<double>(header.stored_entries);
    const auto bytes = file.most_bytes();
    if (bytes && least_bytes_per_entry * entries > static_cast<double>(*bytes)) {
        file.refuse("the header promises ", header.stored_entries,
                    " entries, more than a file of this size can hold");
    }
    require_memory(file, entries * (is_mirrored ? 2 : 1),
                   static_cast<double>(header.rows) + static_cast<double>(header.cols));
}

}  // namespace krylith::detail
