#pragma once

#include <functional>

#include <krylith/matrix.hpp>

namespace krylith::detail {

/// Tells A, or this rank's block of it, if a solve will be long, and spend most of its time on
/// products with it.
template <Scalar T>
void announce_solve(const Operator<T>& A, const std::optional<Operator<T>>& preconditioner,
                    Index max_iterations, Index columns);

/// What `build` makes of each rank's block, as one operator that needs no communication.
/// A `warning` goes into the reports of the solvers above it.
template <Scalar T>
Operator<T> on_each_block(const Operator<T>& A,
                          const std::function<Operator<T>(const Matrix<T>&)>& build,
                          const std::string& warning = "");

}  // namespace krylith::detail
