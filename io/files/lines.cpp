#include "io/files/lines.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace krylith::detail {

bool Lines::refill() {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= begin_;
    begin_ = next_lf_ = next_cr_ = 0;
    if (end_ == buffer_.size()) {
        ++number_;
        refuse("the line is longer than the limit of ", max_line_bytes, " bytes");
    }
    if (bytes_read_ > allowed_bytes_) {
        refuse("the file has ", bytes_read_,
               " bytes up to here, nearly all of them comments or blanks; the limit is ",
               spare_file_bytes, ", plus ", file_bytes_per_entry, " for each entry");
    }
    const std::size_t count = bytes_.read(buffer_.data() + end_, buffer_.size() - end_);
    bytes_read_ += static_cast<Index>(count);
    end_ += count;
    return count > 0;
}

std::optional<std::string_view> Lines::next() {
    while (true) {
        if (after_cr_ && begin_ < end_) {
            begin_ += buffer_[begin_] == '\n' ? 1 : 0;
            after_cr_ = false;
        }
        const std::string_view filled(buffer_.data(), end_);
        if (next_lf_ <= begin_) next_lf_ = filled.find('\n', begin_);
        if (next_cr_ <= begin_) next_cr_ = filled.find('\r', begin_);
        if (const std::size_t stop = std::min(next_lf_, next_cr_); stop < end_) {
            after_cr_ = stop == next_cr_;
            const std::size_t first = std::exchange(begin_, stop + 1);
            ++number_;
            return filled.substr(first, stop - first);
        }
        if (refill()) continue;
        if (end_ == 0) return std::nullopt;
        begin_ = end_;
        was_unended_ = true;
        ++number_;
        return std::string_view(buffer_.data(), end_);
    }
}

}  // namespace krylith::detail
