#pragma once

#include <string>
#include <vector>

#include <krylith/krylith.hpp>

// Methods and preconditioners by their names on the command line.
namespace krylith::cli {

std::vector<std::string> solver_names();
std::vector<std::string> preconditioner_names();

struct Recipe {
    std::string solver, precond;
};

template <Scalar T>
Solver<T> make_solver(const Recipe& recipe, const Matrix<T>& A, const SolveOptions& options);

struct Choice {
    /// To try in turn, until one converges.
    std::vector<Recipe> recipes;
    std::string reason;
};

/// Fills in, from the matrix, whatever `asked` leaves empty.
template <Scalar T>
Choice choose_recipes(const Recipe& asked, const Matrix<T>& A);

}  // namespace krylith::cli
