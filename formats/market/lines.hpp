#pragma once

#include <zlib.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <krylith/error.hpp>
#include <krylith/types.hpp>

#include "formats/market/limits.hpp"

namespace krylith::detail {

struct GzipCloser {
    void operator()(gzFile file) const { gzclose(file); }
};
using GzipFile = std::unique_ptr<gzFile_s, GzipCloser>;

/// The lines of a file, gzipped or not, that end in LF, CR LF or CR.
class Lines {
public:
    static constexpr std::size_t max_line_bytes = std::size_t{1} << 20;

    explicit Lines(const std::filesystem::path& path);

    /// Valid until the next call; empty at the end of the file.
    std::optional<std::string_view> next();

    /// The most bytes that the file can give, where its size says so.
    std::optional<Index> most_bytes() const;
    /// Each entry that was read lets the file be longer.
    void count_entry() { allowed_bytes_ += file_bytes_per_entry; }

    /// Refuses the file, at the line last read.
    template <class... Parts>
    [[noreturn]] void refuse(const Parts&... parts) const {
        detail::refuse(name_, ":", std::max<Index>(number_, 1), ": ", parts...);
    }

private:
    /// Moves what is left to the front, and reads more. False at the end of the file.
    bool refill();

    std::string name_;
    GzipFile file_;
    std::vector<char> buffer_;
    std::size_t begin_ = 0, end_ = 0;
    /// Kept until they are passed, so that a kind of line end that the file lacks is sought once.
    std::size_t next_lf_ = 0, next_cr_ = 0;
    Index number_ = 0, bytes_read_ = 0, allowed_bytes_ = spare_file_bytes;
    bool after_cr_ = false;
};

}  // namespace krylith::detail
