#pragma once

#include <filesystem>
#include <string_view>

struct gzFile_s;

namespace krylith::detail {

/// A file that is written whole or not at all: it takes its name only on `commit`. A name that ends
/// in .gz is compressed. A pipe, a device, or an open descriptor such as /dev/stdout is written
/// directly.
class OutputFile {
public:
    explicit OutputFile(const std::filesystem::path& path);
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;
    ~OutputFile();

    void write(std::string_view text);
    void commit();

    static bool is_written_directly(const std::filesystem::path& path);
    /// Refuses now what would be refused after long work. It leaves no trace.
    static void require_writable(const std::filesystem::path& path);
    /// For a signal handler that ends the process: removes what was not committed.
    static void remove_unfinished() noexcept;

private:
    std::filesystem::path name_, target_, temporary_;
    gzFile_s* file_ = nullptr;
};

}  // namespace krylith::detail
