#pragma once

#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <limits>

#include <krylith/algebra.hpp>
#include <krylith/formats.hpp>

// Eigen to a device and back, exactly.
namespace krylith {

namespace detail {

/// Eigen's own arrays, where they are compressed and start at their first entry.
template <class E, class Use>
auto with_compressed_arrays(const E& matrix, Use use) {
    using T = typename E::Scalar;
    using Arrays = std::conditional_t<E::IsRowMajor, CsrArrays<T>, CscArrays<T>>;
    const Index entries = matrix.nonZeros();
    return use(Arrays{matrix.rows(),
                      matrix.cols(),
                      {matrix.outerIndexPtr(), matrix.outerSize() + 1},
                      {matrix.innerIndexPtr(), entries},
                      {matrix.valuePtr(), static_cast<std::size_t>(entries)},
                      0,
                      Memory::host,
                      false});
}

template <class E>
concept HasSparseArrays = IndexType<typename E::StorageIndex> && requires(const E& e) {
    e.isCompressed();
    e.outerIndexPtr();
};

/// Calls `use` with CSR or CSC arrays of any sparse object. Only those without usable arrays of
/// their own are evaluated on the host first.
template <class E, class Use>
auto with_arrays(const E& sparse, Use use) {
    using T = typename E::Scalar;
    if constexpr (HasSparseArrays<E>) {
        const auto* offsets = sparse.outerIndexPtr();
        if (sparse.isCompressed() && offsets != nullptr && offsets[0] == 0) {
            return with_compressed_arrays(sparse, use);
        }
    }
    constexpr int order = (Eigen::internal::traits<E>::Flags & Eigen::RowMajorBit) != 0
                              ? Eigen::RowMajor
                              : Eigen::ColMajor;
    Eigen::SparseMatrix<T, order, typename E::StorageIndex> evaluated;
    evaluated = sparse;
    evaluated.makeCompressed();
    if constexpr (IndexType<typename E::StorageIndex>) {
        return with_compressed_arrays(evaluated, use);
    } else {
        return with_compressed_arrays(Eigen::SparseMatrix<T, order, int>(evaluated), use);
    }
}

template <class E>
MultiVector<typename E::Scalar> upload_dense(const Device& device, const E& dense) {
    using T = typename E::Scalar;
    using ColumnMajor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
    if constexpr (requires { dense.data(), dense.outerStride(), dense.innerStride(); } &&
                  (Eigen::internal::traits<E>::Flags & Eigen::DirectAccessBit) != 0) {
        const Index rows = dense.rows(), cols = dense.cols();
        if (dense.rowStride() == 1 && (cols == 1 || dense.colStride() >= rows)) {
            MultiVector<T> result(device, rows, cols);
            upload(dense.data(), cols == 1 ? rows : dense.colStride(), result);
            return result;
        }
        if (dense.colStride() == 1 && (rows == 1 || dense.rowStride() >= cols)) {
            MultiVector<T> transposed(device, cols, rows);
            upload(dense.data(), rows == 1 ? cols : dense.rowStride(), transposed);
            return clone(transposed.view().transposed());
        }
    }
    ColumnMajor evaluated(dense.rows(), dense.cols());
    evaluated = dense;
    MultiVector<T> result(device, evaluated.rows(), evaluated.cols());
    upload(evaluated.data(), evaluated.rows(), result);
    return result;
}

template <class E>
constexpr bool is_sparse =
    std::same_as<typename Eigen::internal::traits<E>::StorageKind, Eigen::Sparse>;

}  // namespace detail

/// Any Eigen object as a matrix in `format`: dense or sparse, a map, a block, a view, an
/// expression.
template <class E>
Matrix<typename E::Scalar> to_device(const Device& device, const Eigen::EigenBase<E>& source,
                                     Format format) {
    using T = typename E::Scalar;
    if constexpr (detail::is_sparse<E>) {
        return detail::with_arrays(source.derived(), [&](const auto& arrays) {
            return Matrix<T>(device, arrays, format);
        });
    } else {
        Matrix<T> dense = DenseMatrix<T>(detail::upload_dense(device, source.derived()));
        if (format == Format::automatic || format == Format::dense) return dense;
        return dense.convert(format);
    }
}

/// The columns of a dense Eigen object as a multivector: for several right-hand sides.
template <class E>
MultiVector<typename E::Scalar> to_multivector(const Device& device,
                                               const Eigen::EigenBase<E>& source) {
    return detail::upload_dense(device, source.derived());
}

/// A sparse object becomes a `Matrix` in the default format, a dense one whose type is a column
/// vector a `MultiVector`, and any other dense one a `DenseMatrix`.
template <class E>
auto to_device(const Device& device, const Eigen::EigenBase<E>& source) {
    if constexpr (detail::is_sparse<E>) {
        return to_device(device, source, Format::automatic);
    } else if constexpr (Eigen::internal::traits<E>::ColsAtCompileTime == 1) {
        return to_multivector(device, source);
    } else {
        return DenseMatrix<typename E::Scalar>(to_multivector(device, source));
    }
}

/// New values from an Eigen object, whose pattern is checked against the matrix's.
template <class E>
void set_values(const Matrix<typename E::Scalar>& A, const Eigen::EigenBase<E>& source) {
    A.set_values(to_device(A.device(), source, detail::is_sparse<E> ? Format::csr : Format::dense));
}

/// A view or a multivector as a dense Eigen matrix; one column converts to an Eigen vector.
template <Readable X>
Eigen::Matrix<ScalarOf<X>, Eigen::Dynamic, Eigen::Dynamic> to_eigen(const X& x) {
    Eigen::Matrix<ScalarOf<X>, Eigen::Dynamic, Eigen::Dynamic> result(x.rows(), x.cols());
    download(x, result.data(), result.rows());
    return result;
}

template <Scalar T>
Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic> to_eigen(const DenseMatrix<T>& A) {
    return to_eigen(A.view());
}

/// A matrix as a sparse Eigen one. One past 2^31 entries needs `to_eigen<std::int64_t>`.
template <IndexType StorageIndex = int, Scalar T>
Eigen::SparseMatrix<T, Eigen::RowMajor, StorageIndex> to_eigen(const Matrix<T>& A) {
    const HostCsr<T> csr = A.to_host();
    const Index entries = std::ssize(csr.values), largest = std::max({A.rows(), A.cols(), entries});
    if (largest > std::numeric_limits<StorageIndex>::max()) {
        detail::refuse("to_eigen: a size of ", largest,
                       " does not fit in 32-bit indices; use to_eigen<std::int64_t>");
    }
    Eigen::SparseMatrix<T, Eigen::RowMajor, StorageIndex> result(A.rows(), A.cols());
    result.resizeNonZeros(entries);
    std::copy(csr.row_offsets.begin(), csr.row_offsets.end(), result.outerIndexPtr());
    std::copy(csr.col_indices.begin(), csr.col_indices.end(), result.innerIndexPtr());
    std::copy(csr.values.begin(), csr.values.end(), result.valuePtr());
    return result;
}

}  // namespace krylith
