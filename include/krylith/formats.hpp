#pragma once

#include <krylith/matrix.hpp>

// The formats by name. Each is made from sparse arrays, or as a copy of a matrix in any format.
namespace krylith {

/// Krylith's own sparse format and kernels, and the default. Products repeat bit for bit.
template <Scalar T>
class SlicedMatrix : public Matrix<T> {
public:
    template <SparseArrays<T> Arrays>
    SlicedMatrix(const Device& device, const Arrays& arrays)
        : Matrix<T>(device, arrays, Format::sliced) {}
    explicit SlicedMatrix(const Matrix<T>& source) : Matrix<T>(source.convert(Format::sliced)) {}
};

/// Compressed rows, multiplied by cuSPARSE, whose last bits may differ from run to run.
template <Scalar T>
class CsrMatrix : public Matrix<T> {
public:
    template <SparseArrays<T> Arrays>
    CsrMatrix(const Device& device, const Arrays& arrays)
        : Matrix<T>(device, arrays, Format::csr) {}
    explicit CsrMatrix(const Matrix<T>& source) : Matrix<T>(source.convert(Format::csr)) {}

    /// Over the caller's arrays, without a copy; only offsets of another width than the columns are
    /// converted. They lie on the device, 0-based, sorted and without duplicates, and outlive the
    /// matrix, which holds `owner` that long. Write new values to your array: products see them.
    static CsrMatrix borrow(const Device& device, const CsrArrays<T>& arrays,
                            std::shared_ptr<const void> owner = nullptr);

    /// The matrix's own arrays in device memory: 0-based, sorted, without duplicates.
    CsrArrays<T> arrays() const;

private:
    explicit CsrMatrix(std::shared_ptr<detail::MatrixImpl<T>> impl) : Matrix<T>(std::move(impl)) {}
};

/// Rows padded to the longest, stored column by column, and multiplied by cuSPARSE. Refuses a
/// matrix that would need more than 2^22 slots and more than 10 slots an entry.
template <Scalar T>
class EllMatrix : public Matrix<T> {
public:
    template <SparseArrays<T> Arrays>
    EllMatrix(const Device& device, const Arrays& arrays)
        : Matrix<T>(device, arrays, Format::ell) {}
    explicit EllMatrix(const Matrix<T>& source) : Matrix<T>(source.convert(Format::ell)) {}

    /// Slots in each row.
    Index width() const;
    /// Elements from one slot of a row to its next.
    Index pitch() const;
};

/// Pitched and column-major, multiplied by cuBLAS. One made from sparse input remembers that
/// pattern, for `entries`, `convert` and `set_values`, until `write` is called.
template <Scalar T>
class DenseMatrix : public Matrix<T> {
public:
    /// Filled with zeros.
    DenseMatrix(const Device& device, Index rows, Index cols);
    /// Takes over the elements.
    explicit DenseMatrix(MultiVector<T>&& elements);
    template <SparseArrays<T> Arrays>
    DenseMatrix(const Device& device, const Arrays& arrays)
        : Matrix<T>(device, arrays, Format::dense) {}
    explicit DenseMatrix(const Matrix<T>& source) : Matrix<T>(source.convert(Format::dense)) {}

    /// Elements from one column to the next.
    Index pitch() const;
    View<const T> view() const;
    operator View<const T>() const { return view(); }
    /// For BLAS and your own kernels. Like `write`, it ends the memory of a sparse pattern.
    View<T> writable_view() const;
    /// From, and to, a column-major host array with leading dimension `ld`.
    void write(const T* host, Index ld) const;
    void read(T* host, Index ld) const;
};

template <Scalar T>
using DnsDevice = DenseMatrix<T>;

}  // namespace krylith
