#pragma once

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// Whether A is a sum of multiples of matrices, their transposes and the identity.
template <Scalar T>
bool can_be_assembled(const Operator<T>& A);

/// Such an operator as one matrix, which takes their new values on `refresh()`.
template <Scalar T>
SystemMatrix<T> assembled(const Operator<T>& A);

}  // namespace krylith::detail
