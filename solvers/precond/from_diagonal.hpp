#pragma once

#include <krylith/preconditioners.hpp>

// The preconditioners that need only a diagonal, which they ask for again on `refresh`.
namespace krylith::detail {

template <Scalar T>
using DiagonalSource = std::function<MultiVector<T>()>;

/// Without `source`, the diagonal stays.
template <Scalar T>
Operator<T> make_jacobi(MultiVector<T> diagonal, DiagonalSource<T> source);

template <Scalar T>
Operator<T> make_chebyshev(const Operator<T>& A, DiagonalSource<T> source,
                           const ChebyshevOptions& options);

}  // namespace krylith::detail
