#pragma once

#include "recipes/any_matrix.hpp"

// The default choice of a solver, from a quick look at the matrix.
namespace krylith::recipes {

struct Traits {
    bool square, hermitian, positive_diagonal, full_diagonal;
    /// Large, and nearly singular on constants or on given vectors, as diffusion is. Never over
    /// several ranks, where the hierarchy would lack a coarse level that they share.
    bool suits_multigrid;
};

/// Compares <u, A v> with <A u, v>, which needs no transpose, with each row scaled to its own size.
/// A is square.
template <Scalar T>
bool looks_hermitian(const Operator<T>& A);

template <Scalar T>
Traits traits_of(const AnyMatrix<T>& A, bool has_near_null);

/// Pairs of a solver and a preconditioner, the likeliest to be fastest first.
std::vector<std::pair<std::string, std::string>> candidates(const Traits& A);

/// For a method that the user chose.
std::string preconditioner_for(const std::string& method, const Traits& A);

}  // namespace krylith::recipes
