// The five formats of `scipy.sparse.save_npz`.

#include "io/files/limits.hpp"
#include "io/files/parsers.hpp"

namespace krylith::detail {
namespace {

class SparseArchive {
public:
    SparseArchive(const Bytes& file, const std::map<std::string, NumpyArray>& arrays)
        : file_(file), arrays_(arrays), data_(array("data")) {}

    Contents read() {
        const std::string format = array("format").word();
        const std::vector<Index> shape = array("shape").indices();
        if (shape.size() != 2)
            file_.refuse("the sparse array has ", shape.size(), " dimensions; expected 2");
        matrix_.header = {.rows = shape[0],
                          .cols = shape[1],
                          .field = data_.field(),
                          .file_format = "SciPy's .npz"};
        check_promise(file_, matrix_.header, 0);
        if (format == "csr" || format == "csc") {
            read_compressed(matrix_, format == "csr", 1);
        } else if (format == "coo") {
            read_triplets();
        } else if (format == "bsr") {
            read_blocks();
        } else if (format == "dia") {
            read_diagonals();
        } else {
            file_.refuse("the sparse format is ", shown(format),
                         "; expected csr, csc, coo, bsr or dia");
        }
        matrix_.check_places(file_, 0);
        matrix_.header.stored_entries = matrix_.values.size();
        return std::move(matrix_);
    }

private:
    const NumpyArray& array(const std::string& name) const {
        if (!arrays_.contains(name)) file_.refuse("the sparse matrix lacks its array ", name);
        return arrays_.at(name);
    }
    void require_dimensions(std::size_t count) const {
        if (data_.shape().size() != count)
            file_.refuse("the array data has ", data_.shape().size(), " dimensions; expected ",
                         count);
    }
    void add(Index row, Index col, std::complex<double> value) {
        matrix_.row_indices.push_back(row);
        matrix_.col_indices.push_back(col);
        matrix_.values.add(value, data_.field() == Field::complex);
    }

    /// Of blocks, `target` gets only the places. SciPy allows spare room after the last entry.
    void read_compressed(Contents& target, bool by_rows, std::size_t dimensions) const {
        require_dimensions(dimensions);
        const std::vector<Index> offsets = array("indptr").indices();
        std::vector<Index> indices = array("indices").indices();
        const Index used = offsets.empty() ? 0 : offsets.back();
        if (used < 0 || used > std::min(std::ssize(indices), data_.shape()[0]))
            file_.refuse("indptr ends at ", used, ", outside the arrays indices and data");
        indices.resize(used);
        if (dimensions == 1) target.values = data_.numbers();
        target.values.real.resize(used);
        if (!target.values.imaginary.empty()) target.values.imaginary.resize(used);
        target.place_compressed(file_, offsets, std::move(indices), by_rows, 0);
    }

    void read_triplets() {
        matrix_.values = data_.numbers();
        if (!arrays_.contains("coords")) {
            matrix_.row_indices = array("row").indices();
            matrix_.col_indices = array("col").indices();
            return;
        }
        const std::vector<Index> both = array("coords").indices();
        matrix_.row_indices.assign(both.begin(), both.begin() + std::ssize(both) / 2);
        matrix_.col_indices.assign(both.begin() + std::ssize(both) / 2, both.end());
    }

    void read_blocks() {
        require_dimensions(3);
        const Index height = data_.shape()[1], width = data_.shape()[2];
        if (height == 0 || width == 0 || matrix_.header.rows % height != 0 ||
            matrix_.header.cols % width != 0)
            file_.refuse("blocks of ", height, " x ", width, " do not make up the matrix");
        Contents blocks{{matrix_.header.rows / height, matrix_.header.cols / width}};
        read_compressed(blocks, true, 3);
        const Numbers values = data_.numbers();
        for (Index k = 0; k < blocks.values.size() * height * width; ++k) {
            const Index block = k / (height * width);
            add(blocks.row_indices[block] * height + k / width % height,
                blocks.col_indices[block] * width + k % width, values[k]);
        }
    }

    void read_diagonals() {
        require_dimensions(2);
        const std::vector<Index> offsets = array("offsets").indices();
        if (std::ssize(offsets) != data_.shape()[0])
            file_.refuse("there are ", offsets.size(), " offsets for ", data_.shape()[0],
                         " diagonals");
        const Numbers values = data_.numbers();
        for (Index k = 0; k < values.size(); ++k) {
            const Index col = k % data_.shape()[1], offset = offsets[k / data_.shape()[1]];
            if (col < matrix_.header.cols && offset <= col && offset > col - matrix_.header.rows &&
                values[k] != 0.0)
                add(col - offset, col, values[k]);
        }
    }

    const Bytes& file_;
    const std::map<std::string, NumpyArray>& arrays_;
    const NumpyArray& data_;
    Contents matrix_;
};

}  // namespace

bool is_part_of_npz(const std::string& name, const std::map<std::string, NumpyArray>& arrays) {
    const std::initializer_list<std::string_view> parts{"format",  "shape",    "data", "indices",
                                                        "indptr",  "row",      "col",  "coords",
                                                        "offsets", "_is_array"};
    return !arrays.contains("format") || std::ranges::count(parts, name) > 0;
}

Contents contents_of_npz(const Bytes& file, const std::map<std::string, NumpyArray>& arrays) {
    if (arrays.contains("format")) return SparseArchive(file, arrays).read();
    if (arrays.size() == 1) return arrays.begin()->second.contents();
    std::string names;
    for (const auto& array : arrays) names += (names.empty() ? "" : ", ") + array.first;
    file.refuse("the file holds the arrays ", shown(names, 200),
                "; expected one, or what scipy.sparse.save_npz writes, and beside it at most b");
}

}  // namespace krylith::detail
