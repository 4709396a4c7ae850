#pragma once

#include <krylith/direct.hpp>
#include <krylith/solver.hpp>

namespace krylith::detail {

/// The kind `augmented-lu`: the shortest change of the guess that minimises |b - A x|, by sparse
/// LU. It refuses a preconditioner.
template <Scalar T>
Solver<T> make_augmented_lu(const Operator<T>& A, const std::optional<Operator<T>>& preconditioner,
                            const SolveOptions& options, const SparseDirectOptions& factors = {});

/// Why factors might find another x than the LSMR of this report; empty if there is no such reason.
/// With M, a deficient rank changes which x is the shortest, and the report then says so.
template <Scalar T>
std::string doubt_about_rank(const Operator<T>& A, const std::optional<Operator<T>>& M,
                             Report& report);

}  // namespace krylith::detail
