#pragma once

#include <map>

#include "io/files/contents.hpp"

// The formats that are read whole.
namespace krylith::detail {

enum class FileKind { market, boeing, petsc, npy, compressed, tar, zip, foreign, unknown };

/// By the first bytes.
FileKind kind_of(Bytes& file);
/// Names a file of the kind `foreign`, and says how to convert it.
[[noreturn]] void refuse_foreign(Bytes& file);

/// `depth` counts the archives and compressions around the file.
Contents read_contents(Bytes& file, MarketReader::Content content, int depth);

Contents read_boeing(Bytes& file);
Contents read_petsc(Bytes& file);
/// The one matrix among an archive's members, with its right-hand side.
Contents read_members(Bytes& file, MarketReader::Content content, int depth);

/// NumPy's .npy.
class NumpyArray {
public:
    explicit NumpyArray(Bytes& file);

    const std::vector<Index>& shape() const { return shape_; }
    Index size() const { return std::ssize(data_) / item_size_; }
    Field field() const;
    /// These three give the elements in C's order, and refuse an array of another type.
    Numbers numbers() const;
    std::vector<Index> indices() const;
    std::string word() const;
    /// As a dense matrix, or as a column.
    Contents contents() const;

private:
    void read_header(Bytes& file);
    const char* element(Index k) const;
    Index whole_number(Index k) const;

    std::string name_, data_;
    std::vector<Index> shape_;
    char type_ = 0;
    int item_size_ = 1;
    bool is_big_endian_ = false, is_by_columns_ = false;
};

/// The arrays of an .npz by name: what `scipy.sparse.save_npz` writes, or one dense array.
Contents contents_of_npz(const Bytes& file, const std::map<std::string, NumpyArray>& arrays);
/// Whether that array is one of those that make up the matrix.
bool is_part_of_npz(const std::string& name, const std::map<std::string, NumpyArray>& arrays);

}  // namespace krylith::detail
