#pragma once

#include <krylith/preconditioners.hpp>

#include "formats/spread/row_matrix.hpp"

namespace krylith::detail {

/// An orthonormal basis of the same space, in single precision. Rotations about a distant origin
/// are nearly translations, and would not survive rounding as they are.
template <Scalar T>
MultiVector<Single<T>> narrow_basis(const View<const T>& vectors);

/// `mixed_precision` for a matrix that may be spread.
template <Scalar T>
Operator<T> in_single_precision(
    const RowMatrix<T>& A,
    const std::function<Operator<Single<T>>(const RowMatrix<Single<T>>&)>& build);

/// A copy that is not scaled, and does not follow A.
template <Scalar T>
RowMatrix<Single<T>> rounded_to_single(const RowMatrix<T>& A);

}  // namespace krylith::detail
