#pragma once

#include <krylith/matrix.hpp>

#include "formats/pattern.hpp"

namespace krylith::detail {

/// What a level is relaxed or solved with, from its entries.
template <Scalar T>
class LevelSolvers {
public:
    /// A diagonal such that it times A has a spectral radius of at most about 1: the inverse
    /// diagonal over the largest eigenvalue where A is Hermitian, and else l1-Jacobi's. 0 for an
    /// empty row.
    static MultiVector<T> scaling(const Matrix<T>& A, const Csr<T>& csr,
                                  const View<const T>& diagonal, bool hermitian);
    /// With a full pattern. An unknown whose pivot is lost in rounding is set to zero, which solves
    /// a singular system that has a solution.
    static Csr<T> inverse(const Csr<T>& A);
};

}  // namespace krylith::detail
