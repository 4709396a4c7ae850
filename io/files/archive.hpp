#pragma once

#include <exception>
#include <memory>
#include <vector>

#include "io/files/parsers.hpp"

// What libarchive does for us. It is loaded when it is first needed, so no build depends on it.
namespace krylith::detail {

/// A tar or zip archive, member by member; or a compressed file, as its one member.
class Archive {
public:
    struct Member {
        std::string name;
        bool is_file;
        /// 0 where the archive says it only after the member.
        Index size;
    };

    explicit Archive(Bytes& file);
    Archive(const Archive&) = delete;
    Archive& operator=(const Archive&) = delete;

    /// Empty at the end.
    std::optional<Member> next();
    /// From the present member, as a `Bytes::Source`.
    std::size_t read(char* buffer, std::size_t size);
    /// After the last member. libarchive stops there, and so would miss a lost end.
    void check_end();

private:
    std::size_t refill();
    [[noreturn]] void fail() const;

    Bytes& file_;
    FileKind kind_;
    std::vector<char> buffer_ = std::vector<char>(1 << 17);
    /// The last bytes that were read.
    std::string tail_;
    /// What a callback would have thrown.
    std::exception_ptr fault_;
    std::shared_ptr<void> handle_;
};

/// What a compressed file unpacks to. `file` must outlive it.
Bytes unpacked(Bytes& file, int depth);

/// Passes a zip archive of these names and contents to `write`, piece by piece.
void write_zip(const std::string& name,
               const std::vector<std::pair<std::string, std::string>>& members,
               const std::function<void(std::string_view)>& write);

}  // namespace krylith::detail
