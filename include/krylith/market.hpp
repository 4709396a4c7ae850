#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include <krylith/matrix.hpp>

// Files of matrices and vectors: Matrix Market, Rutherford- and Harwell-Boeing, NumPy's, SciPy's
// and PETSc's, also compressed or in an archive. The content tells the format.
namespace krylith {

struct MarketHeader {
    enum class Field { real, integer, complex, pattern };
    enum class Symmetry { general, symmetric, skew_symmetric, hermitian };
    enum class EightBytes { none, doubles, complex_floats };

    Index rows = 0, cols = 0;
    /// Entries in the file, before mirroring.
    Index stored_entries = 0;
    /// The `array` form, as against `coordinate`.
    bool dense = false;
    Field field = Field::real;
    Symmetry symmetry = Symmetry::general;
    /// In words, such as "Harwell-Boeing".
    std::string file_format{};
    /// The member of an archive that the right-hand sides come from.
    std::string rhs_member{};
    /// Where the file seems to bring a right-hand side that was not taken: why not.
    std::string unread_rhs{};
    /// Whether it holds other members or objects beside the matrix.
    bool has_more = false;
    /// What values of that size were taken for in a file of PETSc's, which does not say.
    EightBytes eight_bytes = EightBytes::none;
};

/// A file's entries, as 0-based triplets in its own order, with mirrored ones added.
template <Scalar T>
struct MarketData {
    MarketHeader header{};
    std::vector<Index> row_indices{}, col_indices{};
    std::vector<T> values{};
    /// The right-hand sides and first guesses that the file brings, column after column.
    std::vector<T> rhs{}, guess{};

    CooArrays<T> arrays() const {
        return {header.rows, header.cols, row_indices, col_indices, values};
    }
};

/// A file that is open, with its header read. It may be a pipe. Formats other than Matrix Market
/// are read whole as they are opened.
class MarketReader {
public:
    /// `vectors` may also be a plain column of numbers, whose rows only `read` counts. Of a
    /// file that holds a whole system, they are its right-hand sides.
    enum class Content { matrix, vectors };

    explicit MarketReader(const std::filesystem::path& path, Content content = Content::matrix);
    const MarketHeader& header() const;
    /// For a vector that belongs to this matrix: if that has PETSc's complex floats, so has the
    /// vector, unless its bits speak against it.
    void match(const MarketHeader& matrix);

    /// Reads the entries, once. A complex file needs a complex `T`. `progress` is called now and
    /// then, with the share that is done. A plain column longer than `max_rows` is refused there.
    template <class T>
    MarketData<T> read(const std::function<void(double)>& progress = {},
                       Index max_rows = INT64_MAX);

private:
    struct State;
    std::shared_ptr<State> state_;
};

/// An `array` file becomes a dense matrix, and a `coordinate` file a sparse one.
template <class T>
Matrix<T> to_device(const Device& device, const MarketData<T>& data,
                    Format format = Format::automatic);

template <Scalar T = double>
Matrix<T> read_matrix(const Device& device, const std::filesystem::path& path,
                      Format format = Format::automatic) {
    Matrix<T> A = to_device(device, MarketReader(path).read<T>(), format);
    detail::forget_order(A);
    return A;
}

/// A file of any format, or a plain column of numbers.
template <class T = double>
MultiVector<T> read_vectors(const Device& device, const std::filesystem::path& path);

/// Writes every digit, and the whole file or nothing. A name that ends in .npy or .npz gives
/// NumPy's or SciPy's format, any other Matrix Market; one that ends in .gz is compressed.
template <class T>
void write_matrix(const std::filesystem::path& path, const Matrix<T>& A);

namespace detail {
template <class T>
void write_array(const std::filesystem::path& path, const View<const T>& x);
}

/// As `write_matrix`, in the `array` form.
template <Readable X>
void write_vectors(const std::filesystem::path& path, const X& x) {
    detail::write_array<ScalarOf<X>>(path, x);
}

}  // namespace krylith
