#pragma once

#include <functional>

#include <krylith/matrix.hpp>

namespace krylith::detail {

/// What a matrix whose rows are spread over ranks offers to the code that knows no MPI.
template <Scalar T>
class SpreadRows {
public:
    virtual ~SpreadRows() = default;
    /// This rank's rows, in its own columns.
    virtual const Matrix<T>& own_block() const = 0;
};

/// A itself if it is a `Matrix`, this rank's block if it is spread, and nothing without entries.
template <Scalar T>
std::optional<Matrix<T>> block_of(const Operator<T>& A);

/// Tells that block if a solve will be long, and spend most of its time on products with it.
template <Scalar T>
void announce_solve(const Operator<T>& A, const std::optional<Operator<T>>& preconditioner,
                    Index max_iterations);

/// The diagonal of a square operator that has such a block, spread as its rows are.
template <Scalar T>
MultiVector<T> diagonal_of(const Operator<T>& A);

/// What `build` makes of each rank's block, as one operator that needs no communication.
template <Scalar T>
Operator<T> on_each_block(const Operator<T>& A,
                          const std::function<Operator<T>(const Matrix<T>&)>& build);

}  // namespace krylith::detail
