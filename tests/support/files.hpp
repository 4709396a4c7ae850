#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace krylith::test {

/// A public file, with its row of the index beside it.
struct PublicFile {
    std::filesystem::path path;
    std::map<std::string, std::string> facts;

    /// A figure of the index; -1 for "no", "-" and any other word.
    double figure(const std::string& name) const;
};

/// The files of `matrices` or `mtx-forms` under $KRYLITH_TEST_DATA, or else under ../shared beside
/// the checkout. Empty where the folder is absent.
std::vector<PublicFile> public_files(const std::string& folder);

inline constexpr const char* no_public_files = "the public files are absent; set KRYLITH_TEST_DATA";

std::string read_text(const std::filesystem::path& path);

/// A new folder, which is removed with the object.
class TemporaryFolder {
public:
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    const std::filesystem::path& path() const { return path_; }
    std::filesystem::path write(const std::string& name, const std::string& text) const;

private:
    std::filesystem::path path_;
};

}  // namespace krylith::test
