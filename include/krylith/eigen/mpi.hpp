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
    return detail::with_arrays(own.derived(), [&]<class Arrays>(const Arrays& arrays) {
        if constexpr (std::same_as<Arrays, CsrArrays<T>>) {
            return mpi::Matrix<T>(ranks, arrays, options);
        } else {
            return mpi::Matrix<T>::from_columns(ranks, arrays, options);
        }
    });
}

}  // namespace krylith
