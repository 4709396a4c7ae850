#pragma once

#include <krylith/matrix.hpp>

// A preconditioner keeps its matrix alive, and follows its new values only on `refresh()`.
namespace krylith {

/// The inverse of A's diagonal. Refuses a zero, missing or non-finite entry, and names its row.
template <Scalar T>
Operator<T> jacobi(const Matrix<T>& A);

}  // namespace krylith
