#pragma once

#include <string>

#include <krylith/arrays.hpp>
#include <krylith/operator.hpp>

namespace krylith {

/// `automatic` is `sliced` for sparse input and `dense` for dense input. On a GPU, a large one gets
/// a faster layout in the place of its slices: stencils at once, or tiles when they will pay.
/// `tiles` is the same, but does not wait. `Matrix::format` says `sliced` for all three.
enum class Format { automatic, dense, ell, csr, sliced, tiles };

const char* to_string(Format format);

namespace detail {
template <Scalar T>
class MatrixImpl;
}

/// A shared handle to an operator with entries, in any format. Arrays are checked and copied.
template <Scalar T>
class Matrix : public Operator<T> {
public:
    Matrix(const Device& device, const CsrArrays<T>& arrays, Format format = Format::automatic);
    Matrix(const Device& device, const CscArrays<T>& arrays, Format format = Format::automatic);
    Matrix(const Device& device, const CooArrays<T>& arrays, Format format = Format::automatic);
    Matrix(const Device& device, const BsrArrays<T>& arrays, Format format = Format::automatic);
    explicit Matrix(std::shared_ptr<detail::MatrixImpl<T>> impl);

    Format format() const;
    /// Stored entries, with explicit zeros and without padding.
    Index entries() const;
    /// The largest size from 2 to 8 for which a sparse matrix consists of full blocks, or else 1.
    int block_size() const;
    /// The format and its encodings, why they were chosen, and the bytes an entry.
    std::string describe() const;
    /// min(rows, cols) x 1, with zeros where no entry is stored.
    MultiVector<T> diagonal() const;
    HostCsr<T> to_host() const;

    /// A new matrix with the same entries. Dense input gives its nonzero entries.
    Matrix convert(Format format) const;
    /// A new matrix, in the same format, that holds the transpose or the adjoint.
    Matrix transpose() const;
    Matrix adjoint() const;

    /// New values for the same pattern, as many and in the same order as in the arrays that the
    /// matrix was made from; after `convert`, row by row. Solvers that hold the matrix see them.
    void set_values(std::span<const T> values, Memory memory = Memory::host) const;
    /// The values of a matrix in any format, with zeros for the entries that it lacks. It may have
    /// no others but zeros.
    void set_values(const Matrix& source) const;
};

namespace detail {
/// Empty unless it is a matrix of one process.
template <class T>
std::optional<Matrix<T>> as_matrix(const Operator<T>& A);
/// Whether an array for `set_values` is in another order than row by row.
template <class T>
bool has_other_order(const Matrix<T>& A);
/// Up to rounding. An operator without entries is probed with products, and is square.
template <class T>
bool is_hermitian(const Operator<T>& A);
/// For a call that reads one triangle: refuses another one that is neither empty nor its mirror
/// image. Returns whether it is that image.
template <class T>
bool require_triangle(const char* call, const Matrix<T>& A, bool is_lower);
/// A full dense matrix then takes its elements column by column, whatever the order of its file.
template <class T>
void forget_order(const Matrix<T>& A);
}  // namespace detail

template <Scalar T, template <Scalar> class Arrays>
Matrix<T> to_device(const Device& device, const Arrays<T>& arrays,
                    Format format = Format::automatic) requires SparseArrays<Arrays<T>, T> {
    return {device, arrays, format};
}

}  // namespace krylith
