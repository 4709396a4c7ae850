#pragma once

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// The diagonals that a level is relaxed with. Each is 0 for an empty row.
template <Scalar T>
class DiagonalScalings {
public:
    /// One that gives A a spectral radius of at most about 1: the inverse diagonal over the largest
    /// eigenvalue where A is Hermitian, and else l1-Jacobi's. Like `diagonal`, it has a row for
    /// each of the csr's.
    static MultiVector<T> bounded(const Operator<T>& A, const DistributedCsr<T>& csr,
                                  const View<const T>& diagonal, bool hermitian);
    /// Jacobi's, but at most twice l1-Jacobi's: a column for the fine points, and one for the
    /// coarse.
    static MultiVector<T> by_points(const View<const T>& diagonal, const View<const T>& l1_scaling,
                                    const kernels::Array<int>& coarse_numbers);
};

}  // namespace krylith::detail
