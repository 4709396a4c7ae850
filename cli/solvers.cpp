#include "cli/solvers.hpp"

#include <algorithm>
#include <limits>

#include "cli/input.hpp"

namespace krylith::cli {
namespace {

template <template <Scalar> class Method, Scalar T>
Solver<T> make(const Matrix<T>& A, const std::optional<Operator<T>>& M,
               const SolveOptions& options) {
    return M ? Method<T>(A, *M, options) : Method<T>(A, options);
}

/// Compares <u, A v> with <A u, v>, which needs no transpose.
template <Scalar T>
bool looks_hermitian(const Matrix<T>& A) {
    const MultiVector<T> probes = hashed_vectors<T>(A.device(), A.cols(), 2, 2);
    MultiVector<T> images = zeros_like(probes);
    A.apply(probes, images);
    const T gap =
        dot(probes.column(0), images.column(1))[0] - dot(images.column(0), probes.column(1))[0];
    return std::abs(gap) <= 100 * std::numeric_limits<Real<T>>::epsilon() * norm(images)[0];
}

}  // namespace

std::vector<std::string> solver_names() { return {"cg", "bicgstab", "gmres"}; }
std::vector<std::string> preconditioner_names() { return {"none", "jacobi"}; }

template <Scalar T>
Solver<T> make_solver(const Recipe& recipe, const Matrix<T>& A, const SolveOptions& options) {
    std::optional<Operator<T>> M;
    if (recipe.precond == "jacobi") M = jacobi(A);
    if (recipe.solver == "cg") return make<Cg>(A, M, options);
    if (recipe.solver == "bicgstab") return make<Bicgstab>(A, M, options);
    return make<Gmres>(A, M, options);
}

template <Scalar T>
Choice choose_recipes(const Recipe& asked, const Matrix<T>& A) {
    if (!asked.solver.empty() && !asked.precond.empty()) return {{asked}, "as asked"};
    if (A.rows() != A.cols())
        detail::refuse("the matrix is ", A.rows(), " x ", A.cols(), "; expected a square one");

    std::vector<T> diagonal(static_cast<std::size_t>(A.rows()));
    download(A.diagonal(), diagonal.data(), A.rows());
    const bool positive =
        std::all_of(diagonal.begin(), diagonal.end(), [](T d) { return std::real(d) > 0; });
    const bool invertible = std::all_of(diagonal.begin(), diagonal.end(),
                                        [](T d) { return std::isnormal(std::abs(d)); });
    const std::string precond = !asked.precond.empty() ? asked.precond
                                : invertible           ? "jacobi"
                                                       : "none";
    const std::string on_diagonal = !invertible ? "zeros on the diagonal"
                                    : positive  ? "a positive diagonal"
                                                : "a full diagonal";
    if (!asked.solver.empty()) return {{{asked.solver, precond}}, "the matrix has " + on_diagonal};

    const bool hermitian = looks_hermitian(A);
    Choice choice{{{"bicgstab", precond}, {"gmres", precond}},
                  std::string("the matrix is ") + (hermitian ? "" : "not ") +
                      (is_complex<T> ? "Hermitian" : "symmetric") + ", with " + on_diagonal};
    if (hermitian && positive) choice.recipes.insert(choice.recipes.begin(), {"cg", precond});
    return choice;
}

#define KRYLITH_INSTANTIATE(T)                                                            \
    template Solver<T> make_solver(const Recipe&, const Matrix<T>&, const SolveOptions&); \
    template Choice choose_recipes(const Recipe&, const Matrix<T>&);
KRYLITH_CLI_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::cli
