#pragma once

#include <krylith/preconditioners.hpp>

#include "formats/system_matrix.hpp"

// The preconditioners that need only a diagonal, which they ask for again on `refresh`.
namespace krylith::detail {

template <Scalar T>
using DiagonalSource = std::function<MultiVector<T>()>;

template <Scalar T>
Operator<T> inverse_of_diagonal(const char* name, const SystemMatrix<T>& A,
                                const DiagonalSource<T>& source);

/// A is a `Matrix` or an `mpi::Matrix` in both.
template <Scalar T>
Operator<T> make_jacobi(const Operator<T>& A);
template <Scalar T>
Operator<T> make_chebyshev(const Operator<T>& A, const ChebyshevOptions& options);

}  // namespace krylith::detail
