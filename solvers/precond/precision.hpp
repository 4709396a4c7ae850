#pragma once

#include <krylith/preconditioners.hpp>

namespace krylith::detail {

/// In single precision, with each column scaled by a power of two to a size near 1.
template <Scalar T>
MultiVector<Single<T>> narrow_columns(const View<const T>& x);

}  // namespace krylith::detail
