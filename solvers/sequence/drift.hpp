#pragma once

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// Shows that a matrix has the same weak modes as it had at a set-up. It serves a symmetric matrix
/// whose other entries oppose the diagonal, and do not outweigh it. Its energy is a sum of terms of
/// one sign, one for each link and one for each row's sum. If none of those has more than doubled
/// or halved, neither has the energy of any vector. All ranks make each call together.
template <Scalar T>
class DriftBound {
public:
    /// Copies the present values. Empty for any other sort of matrix.
    static std::optional<DriftBound> of(const SystemMatrix<T>& A);

    /// For the values that the matrix has now.
    bool holds() const;
    std::size_t bytes() const;

private:
    explicit DriftBound(const SystemMatrix<T>& A);

    SystemMatrix<T> A_;
    Stamps stamps_;
    double sign_;
    Values<T> values_;
    MultiVector<T> diagonal_, sums_;
};

}  // namespace krylith::detail
