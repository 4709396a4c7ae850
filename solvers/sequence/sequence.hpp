#pragma once

#include <krylith/solve.hpp>

namespace krylith::detail {

/// The solver of that config, for a sequence of systems: it looks after its preconditioner as A's
/// values change, and can start from its earlier solutions. If A `is_derived` from the caller's
/// matrix, each solve first brings it up to date.
template <Scalar T>
Solver<T> make_sequence(const Operator<T>& A, const Config& root, const Inputs& inputs,
                        bool is_derived);

}  // namespace krylith::detail
