#include "formats/market/lines.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

namespace krylith::detail {

Lines::Lines(const std::filesystem::path& path)
    : name_(path.string()), file_(gzopen(path.c_str(), "rb")) {
    if (!file_) detail::refuse("cannot open ", name_, ": ", std::generic_category().message(errno));
    gzbuffer(file_.get(), 1U << 17);
    buffer_.resize(max_line_bytes + 1);
}

std::optional<Index> Lines::most_bytes() const {
    constexpr Index best_compression = 1032;
    std::error_code no_size;
    const auto size = static_cast<Index>(std::filesystem::file_size(name_, no_size));
    if (no_size) return std::nullopt;
    return gzdirect(file_.get()) != 0 ? size : size * best_compression;
}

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
    const int count =
        gzread(file_.get(), buffer_.data() + end_, static_cast<unsigned>(buffer_.size() - end_));
    int status = Z_OK;
    const char* cause = gzerror(file_.get(), &status);
    // zlib's message starts with the file's name.
    if (status != Z_OK)
        refuse("cannot read the file",
               std::string_view(cause).starts_with(name_) ? cause + name_.size() : "");
    bytes_read_ += count;
    end_ += static_cast<std::size_t>(count);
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
        ++number_;
        return std::string_view(buffer_.data(), end_);
    }
}

}  // namespace krylith::detail
