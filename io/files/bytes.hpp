#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <krylith/error.hpp>
#include <krylith/types.hpp>

namespace krylith::detail {

/// A file, or a member of an archive, which is read once from its start: it may be a pipe.
class Bytes {
public:
    /// Fills some of a buffer, and returns how much; 0 at the end.
    using Source = std::function<std::size_t(char*, std::size_t)>;

    /// Undoes gzip. That is zlib's job, since libarchive does not check gzip's checksum.
    explicit Bytes(const std::filesystem::path& path);
    Bytes(std::string name, Source source) : name_(std::move(name)), source_(std::move(source)) {}

    const std::string& name() const { return name_; }
    /// The most bytes that there can be, where the file's size says so.
    std::optional<Index> most_bytes() const { return most_bytes_; }

    /// The next `count` bytes, or all that are left, which stay to be read.
    std::string_view peek(std::size_t count);
    /// As a `Source`.
    std::size_t read(char* buffer, std::size_t size);
    /// The next `count` bytes, or all that are left.
    std::string take_up_to(Index count);
    /// Refuses a file that ends sooner, within `what`.
    std::string take(Index count, std::string_view what);

    template <class... Parts>
    [[noreturn]] void refuse(const Parts&... parts) const {
        detail::refuse(name_, ": ", parts...);
    }

private:
    std::string name_, peeked_;
    Source source_;
    std::optional<Index> most_bytes_;
};

/// A piece of a file as a message shows it: short, and without control characters.
std::string shown(std::string_view field, std::size_t longest = 40);

std::string lower_case(std::string_view word);

}  // namespace krylith::detail
