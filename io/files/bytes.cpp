#include "io/files/bytes.hpp"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

namespace krylith::detail {

Bytes::Bytes(const std::filesystem::path& path) : name_(path.string()) {
    gzFile opened = gzopen(path.c_str(), "rb");
    if (opened == nullptr)
        detail::refuse("cannot open ", name_, ": ", std::generic_category().message(errno));
    const std::shared_ptr<gzFile_s> file(opened, gzclose);
    gzbuffer(opened, 1U << 17);
    source_ = [file, name = name_](char* buffer, std::size_t size) {
        const int count = gzread(file.get(), buffer, static_cast<unsigned>(size));
        int status = Z_OK;
        const std::string_view cause = gzerror(file.get(), &status);
        // zlib's message starts with the file's name.
        if (status != Z_OK)
            detail::refuse(name, ": cannot read the file",
                           cause.starts_with(name) ? cause.substr(name.size()) : "");
        return static_cast<std::size_t>(count);
    };
    constexpr Index best_compression = 1032;
    std::error_code no_size;
    const auto size = static_cast<Index>(std::filesystem::file_size(path, no_size));
    if (!no_size) most_bytes_ = gzdirect(opened) != 0 ? size : size * best_compression;
}

std::string_view Bytes::peek(std::size_t count) {
    if (peeked_.size() < count) peeked_ = take_up_to(static_cast<Index>(count));
    return std::string_view(peeked_).substr(0, count);
}

std::size_t Bytes::read(char* buffer, std::size_t size) {
    if (peeked_.empty()) return source_(buffer, size);
    const std::size_t count = peeked_.copy(buffer, size);
    peeked_.erase(0, count);
    return count;
}

std::string Bytes::take_up_to(Index count) {
    // Piece by piece, so that a false promise takes no memory.
    std::string taken;
    while (std::ssize(taken) < count) {
        const std::size_t before = taken.size();
        taken.resize(before + std::min<Index>(count - std::ssize(taken), 1 << 20));
        taken.resize(before + read(taken.data() + before, taken.size() - before));
        if (taken.size() == before) break;
    }
    return taken;
}

std::string Bytes::take(Index count, std::string_view what) {
    std::string taken = take_up_to(count);
    if (std::ssize(taken) < count)
        refuse("the file ends after ", taken.size(), " of the ", count, " bytes of ", what);
    return taken;
}

std::string shown(std::string_view field, std::size_t longest) {
    std::string text(field.substr(0, longest));
    std::replace_if(
        text.begin(), text.end(), [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
    return "'" + text + (field.size() > longest ? "...'" : "'");
}

std::string lower_case(std::string_view word) {
    std::string lower(word);
    for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return lower;
}

}  // namespace krylith::detail
