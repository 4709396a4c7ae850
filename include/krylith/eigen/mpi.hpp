#pragma once

#include <krylith/eigen/convert.hpp>
#include <krylith/mpi.hpp>

namespace krylith {

/// From each rank's own rows, as any sparse Eigen object with all the columns.
template <class E>
mpi::Matrix<typename E::Scalar> to_device(const mpi::Communicator& ranks,
                                          const Eigen::SparseMatrixBase<E>& own,
                                          const mpi::MatrixOptions& options = {}) {
    using T = typename E::Scalar;
    if constexpr (E::IsRowMajor) {
        return detail::with_arrays(own.derived(), [&](const CsrArrays<T>& arrays) {
            return mpi::Matrix<T>(ranks, arrays, options);
        });
    } else {
        using ByRows = Eigen::SparseMatrix<T, Eigen::RowMajor, typename E::StorageIndex>;
        return to_device(ranks, ByRows(own.derived()), options);
    }
}

}  // namespace krylith
