#include "io/files/archive.hpp"

#include <dlfcn.h>
#include <sys/stat.h>

#include <krylith/installation.hpp>

#include "io/files/limits.hpp"

namespace krylith::detail {
namespace {

/// The results of libarchive's calls, beside 0 for success.
constexpr int archive_ended = 1, archive_warned = -20;

void* libarchive() {
    static void* const library = open_library({"libarchive.so.13"});
    return library;
}

void require_libarchive(const std::string& name) {
    if (libarchive() == nullptr)
        refuse(name,
               ": archives, and compression other than gzip, need libarchive.so.13; on Debian and "
               "Ubuntu install libarchive13");
}

/// Calls archive_NAME. Each argument must have its parameter's very type. The tests check that
/// against libarchive's headers, for which the name must be a literal.
template <class Result = int, class... Arguments>
Result archive_call(const char* name, Arguments... arguments) {
    void* function = dlsym(libarchive(), text("archive_", name).c_str());
    if (function == nullptr) refuse("this libarchive is too old: it lacks archive_", name);
    return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

std::string archive_cause(void* handle) {
    const char* cause = archive_call<const char*>("error_string", handle);
    return cause == nullptr ? "it ends early" : shown(cause, 120);
}

}  // namespace

Archive::Archive(Bytes& file) : file_(file), kind_(kind_of(file)) {
    require_libarchive(file.name());
    handle_ = {archive_call<void*>("read_new"), [](void* own) { archive_call("read_free", own); }};
    if (kind_ == FileKind::compressed) {
        archive_call("read_support_filter_gzip", handle_.get());
        archive_call("read_support_filter_bzip2", handle_.get());
        archive_call("read_support_filter_xz", handle_.get());
        archive_call("read_support_filter_zstd", handle_.get());
        archive_call("read_support_format_raw", handle_.get());
    } else if (kind_ == FileKind::tar) {
        archive_call("read_support_format_tar", handle_.get());
    } else {
        archive_call("read_support_format_zip_streamable", handle_.get());
    }
    const auto on_read = +[](void* /*handle*/, Archive* self, const void** bytes) -> ssize_t {
        try {
            *bytes = self->buffer_.data();
            return static_cast<ssize_t>(self->refill());
        } catch (...) {
            self->fault_ = std::current_exception();
            return -1;
        }
    };
    if (archive_call("read_open", handle_.get(), this, nullptr, on_read, nullptr) != 0) fail();
}

std::size_t Archive::refill() {
    const std::size_t count = file_.read(buffer_.data(), buffer_.size());
    tail_.append(buffer_.data(), count);
    tail_.erase(0, tail_.size() - std::min(tail_.size(), buffer_.size()));
    return count;
}

void Archive::fail() const {
    if (fault_) std::rethrow_exception(fault_);
    file_.refuse("the archive is cut short or damaged: ", archive_cause(handle_.get()));
}

std::optional<Archive::Member> Archive::next() {
    void* entry = nullptr;
    // It warns of a name that the locale cannot show.
    const int status = archive_call("read_next_header", handle_.get(), &entry);
    if (status == archive_ended) return std::nullopt;
    if (status != 0 && status != archive_warned) fail();
    const char* name = archive_call<const char*>("entry_pathname", entry);
    return Member{name == nullptr ? "" : name,
                  archive_call<mode_t>("entry_filetype", entry) == S_IFREG,
                  archive_call<Index>("entry_size", entry)};
}

std::size_t Archive::read(char* buffer, std::size_t size) {
    const auto count = archive_call<ssize_t>("read_data", handle_.get(), buffer, size);
    if (count < 0) fail();
    return static_cast<std::size_t>(count);
}

void Archive::check_end() {
    Index extra = 0;
    while (const std::size_t count = refill()) {
        if ((extra += static_cast<Index>(count)) > spare_file_bytes)
            file_.refuse("the archive goes on for over ", spare_file_bytes, " bytes after its end");
    }
    constexpr std::size_t zip_end_bytes = 22, tar_block_bytes = 512;
    // Either mark may be followed by a comment or by padding.
    const std::size_t zip_end = tail_.rfind("PK\5\6");
    if (kind_ == FileKind::zip ? zip_end == tail_.npos || zip_end + zip_end_bytes > tail_.size()
                               : tail_.find(std::string(2 * tar_block_bytes, '\0')) == tail_.npos)
        file_.refuse("the archive is cut short: its end mark is missing");
}

Bytes unpacked(Bytes& file, int depth) {
    if (depth >= deepest_packing)
        file.refuse("the file is packed more than ", deepest_packing, " times over");
    const auto archive = std::make_shared<Archive>(file);
    if (!archive->next()) file.refuse("the compressed file is empty");
    return {file.name(),
            [archive](char* buffer, std::size_t size) { return archive->read(buffer, size); }};
}

void write_zip(const std::string& name,
               const std::vector<std::pair<std::string, std::string>>& members,
               const std::function<void(std::string_view)>& write) {
    require_libarchive(name);
    struct Sink {
        const std::function<void(std::string_view)>& write;
        std::exception_ptr fault{};
    } sink{write};
    const auto on_write =
        +[](void* /*handle*/, Sink* own, const char* bytes, std::size_t size) -> ssize_t {
        try {
            own->write({bytes, size});
            return static_cast<ssize_t>(size);
        } catch (...) {
            own->fault = std::current_exception();
            return -1;
        }
    };
    const std::shared_ptr<void> handle(archive_call<void*>("write_new"),
                                       [](void* own) { archive_call("write_free", own); });
    const auto check = [&](ssize_t status) {
        if (sink.fault) std::rethrow_exception(sink.fault);
        if (status < 0) refuse("cannot write ", name, ": ", archive_cause(handle.get()));
    };
    check(archive_call("write_set_format_zip", handle.get()));
    check(archive_call("write_set_bytes_in_last_block", handle.get(), 1));
    check(archive_call("write_open", handle.get(), &sink, nullptr, on_write, nullptr));
    for (const auto& [member, content] : members) {
        const std::shared_ptr<void> entry(archive_call<void*>("entry_new"),
                                          [](void* own) { archive_call<void>("entry_free", own); });
        archive_call<void>("entry_set_pathname", entry.get(), member.c_str());
        archive_call<void>("entry_set_mode", entry.get(), mode_t{S_IFREG | 0644});
        archive_call<void>("entry_set_size", entry.get(), Index{std::ssize(content)});
        check(archive_call("write_header", handle.get(), entry.get()));
        constexpr std::size_t piece = 1 << 24;
        for (std::size_t done = 0; done < content.size(); done += piece)
            check(archive_call<ssize_t>("write_data", handle.get(), &content[done],
                                        std::min(piece, content.size() - done)));
    }
    check(archive_call("write_close", handle.get()));
}

}  // namespace krylith::detail
