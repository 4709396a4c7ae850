#pragma once

#include <krylith/direct.hpp>
#include <krylith/solver.hpp>

namespace krylith::detail {

/// The kind `augmented-lu`: the shortest change of the guess that minimises |b - A x|, by sparse
/// LU. It refuses a preconditioner.
template <Scalar T>
Solver<T> make_augmented_lu(const Operator<T>& A, const std::optional<Operator<T>>& preconditioner,
                            const SolveOptions& options, const SparseDirectOptions& factors = {});

/// Whether LSMR fails to give a random x back from its image under A, within that many iterations.
template <Scalar T>
bool lacks_full_rank(const Operator<T>& A, Index iterations);

}  // namespace krylith::detail
