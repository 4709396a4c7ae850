// The one place that tells formats apart.

#include <algorithm>
#include <sstream>

#include "io/files/parsers.hpp"

namespace krylith::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t head_bytes = 1024;

/// The first lines, each as its words.
std::vector<std::vector<std::string>> words_of(std::string_view head) {
    std::vector<std::vector<std::string>> lines;
    while (!head.empty() && lines.size() < 3) {
        const std::size_t end = std::min(head.find_first_of("\r\n"), head.size());
        std::istringstream line{std::string(head.substr(0, end))};
        lines.emplace_back();
        for (std::string word; line >> word;) lines.back().push_back(lower_case(word));
        head.remove_prefix(std::min(head.size(), end + (head.substr(end, 2) == "\r\n" ? 2 : 1)));
    }
    lines.resize(3);
    return lines;
}

bool is_whole(const std::string& word) { return word.find_first_not_of("0123456789") == word.npos; }

/// What the file is and how to convert it; null for any other.
const char* foreign_format(std::string_view head) {
    if (head.starts_with("MATLAB "))
        return "a MATLAB file; in Python, scipy.io.mmwrite('A.mtx', scipy.io.loadmat(FILE)['A']) "
               "converts one that was saved with -v7";
    if (head.starts_with("\x89HDF"))
        return "an HDF5 file; read its arrays with h5py, and save them with scipy.sparse.save_npz";
    if (head.starts_with("%%NVAMGBinary"))
        return "AmgX's binary format; have AmgX write it with matrix_writer=matrixmarket";
    if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5)
        return "a Python pickle, which could run any code; if you trust it, load it yourself, and "
               "save it with scipy.sparse.save_npz";
    const auto lines = words_of(head);
    if (lines[0].size() == 4 && std::ranges::all_of(lines[0], is_whole) && lines[1].size() == 3 &&
        is_whole(lines[1][0]) && is_whole(lines[1][1]))
        return "in hypre's IJ format; in Python, take i, j, v = numpy.loadtxt(FILE, skiprows=1).T "
               "of each rank's file, and save their coo_array with scipy.sparse.save_npz";
    return nullptr;
}

/// Its second line counts the lines, and its third starts with a type such as RUA.
bool is_boeing(const std::vector<std::vector<std::string>>& lines) {
    if (lines[1].size() < 3 || !std::ranges::all_of(lines[1], is_whole) || lines[2].empty())
        return false;
    const std::string& type = lines[2][0];
    return type.size() == 3 && "rcipq"sv.find(type[0]) != type.npos &&
           "suhzr"sv.find(type[1]) != type.npos && "ae"sv.find(type[2]) != type.npos;
}

}  // namespace

FileKind kind_of(Bytes& file) {
    const std::string_view head = file.peek(head_bytes);
    if (head.starts_with("\x93NUMPY")) return FileKind::npy;
    if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return FileKind::zip;
    if (head.size() > 262 && head.substr(257, 5) == "ustar" && head.find('\0') < 257)
        return FileKind::tar;
    for (const auto mark : {"\x1F\x8B"sv, "BZh"sv, "\xFD\x37zXZ"sv, "\x28\xB5\x2F\xFD"sv}) {
        if (head.starts_with(mark)) return FileKind::compressed;
    }
    // The class numbers of PETSc's Mat and Vec, in 32 bits or 64.
    for (const auto mark : {"\0\x12\x7B\x50"sv, "\0\x12\x7B\x4E"sv}) {
        if (head.substr(head.starts_with("\0\0\0\0"sv) ? 4 : 0).starts_with(mark))
            return FileKind::petsc;
    }
    const auto lines = words_of(head);
    for (const auto& words : lines) {
        if (!words.empty() && words[0].ends_with("%matrixmarket")) return FileKind::market;
    }
    if (is_boeing(lines)) return FileKind::boeing;
    return foreign_format(head) != nullptr ? FileKind::foreign : FileKind::unknown;
}

void refuse_foreign(Bytes& file) {
    file.refuse("this format is not read: the file is ", foreign_format(file.peek(head_bytes)));
}

}  // namespace krylith::detail
