#include <krylith/output_file.hpp>

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <optional>
#include <random>
#include <utility>

#include <krylith/error.hpp>

namespace krylith::detail {

namespace fs = std::filesystem;

namespace {

/// The names of temporary files, where a signal handler can read them.
std::atomic<const char*> unfinished_files[16];

void replace_unfinished(const char* old_name, const char* new_name) {
    for (auto& slot : unfinished_files) {
        if (const char* expected = old_name; slot.compare_exchange_strong(expected, new_name))
            return;
    }
}

[[noreturn]] void refuse_to_write(const fs::path& path, int cause = errno) {
    refuse("cannot write ", path.string(), ": ", std::generic_category().message(cause));
}

/// The descriptor that a name such as /dev/stdout or /dev/fd/3 leads to. Opening that name again
/// would empty a file that the shell had opened for appending.
std::optional<int> descriptor_named(fs::path path) {
    std::error_code ignored;
    for (int links = 0; links < 40 && fs::is_symlink(path, ignored); ++links) {
        if (fs::equivalent(path.parent_path(), "/proc/self/fd", ignored))
            return std::stoi(path.filename());
        path = path.parent_path() / fs::read_symlink(path, ignored);
    }
    return std::nullopt;
}

}  // namespace

bool OutputFile::is_written_directly(const fs::path& path) {
    std::error_code ignored;
    return descriptor_named(path) ||
           (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored));
}

OutputFile::OutputFile(const fs::path& path) : name_(path), target_(path) {
    const std::string mode = path.extension() == ".gz" ? "w" : "wT";
    std::error_code ignored;
    if (const auto descriptor = descriptor_named(path)) {
        file_ = gzdopen(dup(*descriptor), mode.c_str());
    } else if (is_written_directly(path)) {
        file_ = gzopen(path.c_str(), mode.c_str());
    } else {
        // Through a link, the file that it names is replaced, and not the link.
        const fs::file_status existing = fs::status(path, ignored);
        // Renaming asks only the folder, and would get around the file's own protection.
        if (fs::exists(existing) && faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0)
            refuse_to_write(name_);
        if (fs::exists(existing)) target_ = fs::canonical(path, ignored);
        temporary_ = target_.parent_path() / text(".krylith-", std::random_device()());
        replace_unfinished(nullptr, temporary_.c_str());
        file_ = gzopen(temporary_.c_str(), (mode + "x").c_str());
        if (file_ == nullptr) replace_unfinished(temporary_.c_str(), nullptr);
        if (file_ != nullptr && fs::exists(existing))
            fs::permissions(temporary_, existing.permissions(), ignored);
    }
    if (file_ == nullptr) refuse_to_write(name_);
    gzbuffer(file_, 1U << 17);
}

OutputFile::~OutputFile() {
    if (file_ != nullptr) gzclose(file_);
    if (temporary_.empty()) return;
    std::remove(temporary_.c_str());
    replace_unfinished(temporary_.c_str(), nullptr);
}

void OutputFile::write(std::string_view text) {
    if (gzfwrite(text.data(), 1, text.size(), file_) != text.size()) refuse_to_write(name_);
}

void OutputFile::commit() {
    if (gzclose(std::exchange(file_, nullptr)) != Z_OK) refuse_to_write(name_);
    if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0)
        refuse_to_write(name_);
}

void OutputFile::require_writable(const fs::path& path) {
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) refuse_to_write(path, EISDIR);
    if (const auto descriptor = descriptor_named(path)) {
        if ((fcntl(*descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) refuse_to_write(path, EBADF);
    } else if (!is_written_directly(path)) {
        const OutputFile trial(path);
    } else if (access(path.c_str(), W_OK) != 0) {
        // A pipe is not opened, since its reader would take the trial for the whole output.
        refuse_to_write(path);
    }
}

void OutputFile::remove_unfinished() noexcept {
    for (const auto& slot : unfinished_files) {
        if (const char* name = slot) unlink(name);
    }
}

}  // namespace krylith::detail
