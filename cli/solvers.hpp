#pragma once

#include <string>
#include <vector>

#include <krylith/krylith.hpp>

// Methods and preconditioners by their names on the command line.
namespace krylith::cli {

std::vector<std::string> solver_names(bool with_direct);
std::vector<std::string> preconditioner_names();

/// An empty name is one that is still to be chosen; an empty `inner` is no inner solver.
struct Recipe {
    std::string solver{}, precond{};
    /// A solver that takes the preconditioner, and is itself that of `solver`.
    std::string inner{};
    SolveOptions inner_options{.rtol = 1e-2, .max_iterations = 100};
    /// The preconditioner and the inner solver work in single precision.
    bool mixed = false;
    int block_size = 4;
    ChebyshevOptions chebyshev{};
    FactorOptions factors{};
    /// For amg. Its near-null vectors are in host memory, column by column, for any precision.
    AmgOptions<double> amg{};
    std::shared_ptr<const std::vector<std::complex<double>>> near_null{};
    /// Receives what amg says of its levels.
    std::shared_ptr<std::string> hierarchy = std::make_shared<std::string>();

    bool is_direct() const { return solver == "lu" || solver == "cholesky"; }
    /// The preconditioner, with what stands around it.
    std::string describe_precond() const;
};

template <Scalar T>
Solver<T> build_solver(const Recipe& recipe, const Matrix<T>& A, const SolveOptions& options);

}  // namespace krylith::cli
