#pragma once

#include <vector>

#include "io/files/bytes.hpp"
#include "io/files/limits.hpp"

namespace krylith::detail {

/// The lines of a file, which end in LF, CR LF or CR.
class Lines {
public:
    static constexpr std::size_t max_line_bytes = std::size_t{1} << 20;

    explicit Lines(Bytes& bytes) : bytes_(bytes), buffer_(max_line_bytes + 1) {}

    /// Valid until the next call; empty at the end of the file.
    std::optional<std::string_view> next();

    /// Whether the last line ended with the file, and not with a line end.
    bool was_unended() const { return was_unended_; }
    std::optional<Index> most_bytes() const { return bytes_.most_bytes(); }
    /// Each entry that was read lets the file be longer.
    void count_entry() { allowed_bytes_ += file_bytes_per_entry; }

    /// Refuses the file, at the line last read.
    template <class... Parts>
    [[noreturn]] void refuse(const Parts&... parts) const {
        detail::refuse(bytes_.name(), ":", std::max<Index>(number_, 1), ": ", parts...);
    }

private:
    /// Moves what is left to the front, and reads more. False at the end of the file.
    bool refill();

    Bytes& bytes_;
    std::vector<char> buffer_;
    std::size_t begin_ = 0, end_ = 0;
    /// Kept until they are passed, so that a kind of line end that the file lacks is sought once.
    std::size_t next_lf_ = 0, next_cr_ = 0;
    Index number_ = 0, bytes_read_ = 0, allowed_bytes_ = spare_file_bytes;
    bool after_cr_ = false, was_unended_ = false;
};

}  // namespace krylith::detail
