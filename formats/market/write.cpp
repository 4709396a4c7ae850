#include <krylith/market.hpp>

#include <charconv>

#include <krylith/algebra.hpp>
#include <krylith/formats.hpp>
#include <krylith/output_file.hpp>

#include "device/build.hpp"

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

}  // namespace

template <class T>
void detail::write_array(const std::filesystem::path& path, const View<const T>& x) {
    std::vector<T> values(static_cast<std::size_t>(x.rows() * x.cols()));
    download(x, values.data(), x.rows());
    MarketWriter<T> writer(path, "array");
    writer.write_line(x.rows(), x.cols());
    for (const T value : values) writer.write_line(value);
    writer.commit();
}

template <class T>
void write_matrix(const std::filesystem::path& path, const Matrix<T>& A) {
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
