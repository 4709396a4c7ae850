#pragma once

#include <string>
#include <vector>

#include "recipes/any_matrix.hpp"

// The solver that the flags of a command describe.
namespace krylith::cli {

std::vector<std::string> solver_names(bool with_direct);
std::vector<std::string> preconditioner_names();

/// An empty name is one that is still to be chosen; an empty `inner` is no inner solver.
struct Recipe : recipes::PreconditionerOptions {
    std::string solver{}, precond{};
    /// A solver that takes the preconditioner, and is itself that of `solver`.
    std::string inner{};
    SolveOptions inner_options{.rtol = 1e-2, .max_iterations = 100};
    /// The preconditioner and the inner solver work in single precision.
    bool mixed = false;
    /// For amg: in host memory, column by column, for any precision.
    std::shared_ptr<const std::vector<std::complex<double>>> near_null{};
    /// Receives what amg says of its levels.
    std::shared_ptr<std::string> hierarchy = std::make_shared<std::string>();

    bool is_direct() const { return solver == "lu" || solver == "cholesky"; }
    /// The preconditioner, with what stands around it.
    std::string describe_precond() const;
};

template <Scalar T>
Solver<T> build_solver(const Recipe& recipe, const recipes::AnyMatrix<T>& A,
                       const SolveOptions& options);

}  // namespace krylith::cli
