#include "tests/support/files.hpp"

#include <charconv>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>

namespace krylith::test {

namespace fs = std::filesystem;

double PublicFile::figure(const std::string& name) const {
    const std::string& text = facts.at(name);
    double value = -1;
    std::from_chars(text.data(), text.data() + text.size(), value);
    return value;
}

std::vector<PublicFile> public_files(const std::string& folder) {
    const char* chosen = std::getenv("KRYLITH_TEST_DATA");
    const fs::path root =
        fs::path(chosen != nullptr ? chosen : KRYLITH_SOURCE "/../shared") / folder;
    std::ifstream index(root / "index.tsv");
    std::string headings;
    std::getline(index, headings);
    std::vector<PublicFile> files;
    for (std::string line; std::getline(index, line);) {
        std::istringstream names(headings), cells(line);
        PublicFile& file = files.emplace_back();
        for (std::string name; std::getline(names, name, '\t');) {
            std::getline(cells, file.facts[name], '\t');
        }
        file.path = root / file.facts.at("file");
    }
    return files;
}

std::string read_text(const fs::path& path) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return text.str();
}

TemporaryFolder::TemporaryFolder()
    : path_(fs::temp_directory_path() /
            ("krylith-test-" + std::to_string(std::random_device()()))) {
    fs::create_directory(path_);
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(const std::string& name, const std::string& text) const {
    std::ofstream(path_ / name, std::ios::binary) << text;
    return path_ / name;
}

}  // namespace krylith::test
