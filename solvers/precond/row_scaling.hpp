#pragma once

#include <krylith/multivector.hpp>
#include <krylith/operator.hpp>

namespace krylith::detail {

/// One over the size of each row of a square operator, if some are so much heavier than others that
/// no method solves both without a preconditioner. It waits.
template <Scalar T>
std::optional<MultiVector<T>> scaling_for_heavy_rows(const Operator<T>& A);

}  // namespace krylith::detail
