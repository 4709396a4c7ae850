#include <krylith/output_file.hpp>

#include <zlib.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <utility>

#include <krylith/error.hpp>

namespace krylith::detail {

namespace fs = std::filesystem;

OutputFile::OutputFile(const fs::path& path) : name_(path), target_(path) {
    std::error_code ignored;
    const fs::file_status existing = fs::status(path, ignored);
    // Through a link, the file that it names is replaced, and not the link.
    if (fs::is_regular_file(existing)) target_ = fs::canonical(path, ignored);
    const bool replace = !fs::exists(existing) || fs::is_regular_file(existing);
    if (replace) temporary_ = target_.parent_path() / text(".krylith-", std::random_device()());
    const std::string mode = text(replace ? "wx" : "w", path.extension() == ".gz" ? "" : "T");
    file_ = gzopen((replace ? temporary_ : target_).c_str(), mode.c_str());
    if (file_ == nullptr) fail();
    gzbuffer(file_, 1U << 17);
    if (fs::is_regular_file(existing)) fs::permissions(temporary_, existing.permissions(), ignored);
}

OutputFile::~OutputFile() {
    if (file_ != nullptr) gzclose(file_);
    if (!temporary_.empty()) std::remove(temporary_.c_str());
}

void OutputFile::write(std::string_view text) {
    if (gzfwrite(text.data(), 1, text.size(), file_) != text.size()) fail();
}

void OutputFile::commit() {
    if (gzclose(std::exchange(file_, nullptr)) != Z_OK) fail();
    if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) fail();
    temporary_.clear();
}

void OutputFile::fail() const {
    refuse("cannot write ", name_.string(), ": ", std::generic_category().message(errno));
}

}  // namespace krylith::detail
