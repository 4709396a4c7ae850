#pragma once

#include "solvers/auto/traits.hpp"

namespace krylith::detail {

/// What a look at every row on the host adds to `describe`, as clauses that each begin with a
/// semicolon. It is too dear for a solve, whose preconditioners do not depend on it.
template <Scalar T>
std::string describe_blocks(const Matrix<T>& A, const Traits& traits);

}  // namespace krylith::detail
