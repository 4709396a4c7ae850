#include <krylith/market.hpp>

#include <bit>
#include <charconv>

#include <krylith/algebra.hpp>
#include <krylith/formats.hpp>
#include <krylith/output_file.hpp>

#include "io/files/archive.hpp"
#include "io/files/limits.hpp"

namespace krylith {
namespace {

/// The shortest digits that read back to the same number.
template <class Value>
void append(std::string& line, Value value) {
    char digits[32];
    line.append(digits, std::to_chars(digits, digits + sizeof(digits), value).ptr).push_back(' ');
}

template <class R>
void append(std::string& line, std::complex<R> value) {
    append(line, value.real());
    append(line, value.imag());
}

template <Scalar T>
class MarketWriter {
public:
    MarketWriter(const std::filesystem::path& path, const char* form) : file_(path) {
        file_.write(detail::text("%%MatrixMarket matrix ", form,
                                 is_complex<T> ? " complex" : " real", " general\n"));
    }

    template <class... Values>
    void write_line(Values... values) {
        line_.clear();
        (append(line_, values), ...);
        line_.back() = '\n';
        file_.write(line_);
    }
    void commit() { file_.commit(); }

private:
    detail::OutputFile file_;
    std::string line_;
};

/// That before a .gz, which only compresses.
std::string extension_of(const std::filesystem::path& path) {
    return (path.extension() == ".gz" ? path.stem() : path).extension();
}

/// The bytes of a .npy file, whose elements lie column after column. `shape` is a Python tuple.
template <class Item>
std::string npy_bytes(const std::vector<Item>& items, const std::string& shape) {
    std::string type = std::endian::native == std::endian::big ? ">" : "<";
    if constexpr (std::same_as<Item, char>) {
        type = detail::text("|S", items.size());
    } else {
        type += detail::text(std::integral<Item>         ? 'i'
                             : std::floating_point<Item> ? 'f'
                                                         : 'c',
                             sizeof(Item));
    }
    std::string header =
        detail::text("{'descr': '", type, "', 'fortran_order': True, 'shape': ", shape, ", }");
    // NumPy aligns the elements to 64 bytes.
    constexpr std::size_t header_bytes = 118;
    header.resize(header_bytes - 1, ' ');
    std::string bytes = detail::text("\x93NUMPY\1", '\0', char{header_bytes}, '\0', header, '\n');
    return bytes.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item));
}

template <class Item>
std::string npy_bytes(const std::vector<Item>& items) {
    return npy_bytes(items, detail::text("(", items.size(), ",)"));
}

void write_npz(const std::filesystem::path& path,
               const std::vector<std::pair<std::string, std::string>>& arrays) {
    detail::OutputFile file(path);
    detail::write_zip(path, arrays, [&](std::string_view piece) { file.write(piece); });
    file.commit();
}

template <Scalar T>
void write_numpy(const std::filesystem::path& path, const std::vector<T>& elements,
                 const std::string& shape) {
    if (extension_of(path) == ".npz")
        return write_npz(path, {{"arr_0.npy", npy_bytes(elements, shape)}});
    detail::OutputFile file(path);
    file.write(npy_bytes(elements, shape));
    file.commit();
}

template <Scalar T>
void write_scipy(const std::filesystem::path& path, const HostCsr<T>& csr) {
    write_npz(path, {{"indices.npy", npy_bytes(csr.col_indices)},
                     {"indptr.npy", npy_bytes(csr.row_offsets)},
                     {"format.npy", npy_bytes(std::vector{'c', 's', 'r'}, "()")},
                     {"shape.npy", npy_bytes(std::vector{csr.rows, csr.cols})},
                     {"data.npy", npy_bytes(csr.values)}});
}

template <Scalar T>
void write_densely(const std::filesystem::path& path, const HostCsr<T>& csr) {
    const double count = static_cast<double>(csr.rows) * static_cast<double>(csr.cols);
    if (count * detail::memory_per_entry > detail::memory_limit()) {
        detail::refuse("cannot write ", path.string(), ": a dense array of ", csr.rows, " x ",
                       csr.cols, " is too large; a name that ends in .npz keeps it sparse");
    }
    std::vector<T> elements(csr.rows * csr.cols);
    for (Index row = 0; row < csr.rows; ++row) {
        for (Index k = csr.row_offsets[row]; k < csr.row_offsets[row + 1]; ++k)
            elements[row + csr.col_indices[k] * csr.rows] = csr.values[k];
    }
    write_numpy(path, elements, detail::text("(", csr.rows, ", ", csr.cols, ")"));
}

}  // namespace

template <class T>
void detail::write_array(const std::filesystem::path& path, const View<const T>& x) {
    if (x.space().global_rows() != x.rows())
        refuse("write_vectors: x is distributed over ranks; gather it, and write it on one");
    std::vector<T> values(static_cast<std::size_t>(x.rows() * x.cols()));
    download(x, values.data(), x.rows());
    if (extension_of(path) == ".npy" || extension_of(path) == ".npz")
        return write_numpy(path, values,
                           text("(", x.rows(), ",", x.cols() == 1 ? "" : text(" ", x.cols()), ")"));
    MarketWriter<T> writer(path, "array");
    writer.write_line(x.rows(), x.cols());
    for (const T value : values) writer.write_line(value);
    writer.commit();
}

template <class T>
void write_matrix(const std::filesystem::path& path, const Matrix<T>& A) {
    if (extension_of(path) == ".npz") return write_scipy(path, A.to_host());
    if (extension_of(path) == ".npy") return write_densely(path, A.to_host());
    if (A.format() == Format::dense && A.entries() == A.rows() * A.cols()) {
        return write_vectors(path, DenseMatrix<T>(A).view());
    }
    const HostCsr<T> csr = A.to_host();
    MarketWriter<T> writer(path, "coordinate");
    writer.write_line(csr.rows, csr.cols, csr.values.size());
    for (Index row = 0; row < csr.rows; ++row) {
        for (Index k = csr.row_offsets[row]; k < csr.row_offsets[row + 1]; ++k) {
            writer.write_line(row + 1, csr.col_indices[k] + 1, csr.values[k]);
        }
    }
    writer.commit();
}

#define KRYLITH_INSTANTIATE(T)                                                             \
    template void detail::write_array(const std::filesystem::path&, const View<const T>&); \
    template void write_matrix(const std::filesystem::path&, const Matrix<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
