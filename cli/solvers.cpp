#include "cli/solvers.hpp"

#include "cli/settings.hpp"

namespace krylith::cli {
namespace {

template <Scalar T>
using MaybeOperator = std::optional<Operator<T>>;

template <template <Scalar> class Method, Scalar T>
Solver<T> make(const Matrix<T>& A, const MaybeOperator<T>& M, const SolveOptions& options) {
    return M ? Method<T>(A, *M, options) : Method<T>(A, options);
}

template <Scalar T>
Solver<T> named_solver(const std::string& name, const Matrix<T>& A, const MaybeOperator<T>& M,
                       const SolveOptions& options) {
    if (name == "cg") return make<Cg>(A, M, options);
    if (name == "fcg") return make<FlexibleCg>(A, M, options);
    if (name == "block-cg") return make<BlockCg>(A, M, options);
    if (name == "minres") return make<Minres>(A, M, options);
    if (name == "bicgstab") return make<Bicgstab>(A, M, options);
    if (name == "idr") return make<Idr>(A, M, options);
    if (name == "gmres") return make<Gmres>(A, M, options);
    if (name == "lsmr") return make<Lsmr>(A, M, options);
    // Around a factorization too: there it confirms the residual, and refines x where that is
    // needed.
    return make<FlexibleGmres>(A, M, options);
}

template <Scalar T>
Operator<T> multigrid(const Recipe& recipe, const Matrix<T>& A) {
    AmgOptions<T> options{
        recipe.amg.unknowns_per_node, {}, recipe.amg.strength, recipe.amg.smoothing_steps};
    MultiVector<T> vectors(
        A.device(), A.rows(),
        recipe.near_null && A.rows() > 0 ? std::ssize(*recipe.near_null) / A.rows() : 0);
    if (vectors.cols() > 0) {
        std::vector<T> values;
        for (const std::complex<double> value : *recipe.near_null) {
            if constexpr (is_complex<T>) {
                values.emplace_back(value);
            } else {
                if (value.imag() != 0)
                    detail::refuse(
                        "--near-null has complex values; expected real ones, or a complex "
                        "--scalar");
                values.emplace_back(value.real());
            }
        }
        upload(values.data(), A.rows(), vectors);
        options.near_null_space = vectors.view();
    }
    Multigrid<T> cycle = amg(A, options);
    *recipe.hierarchy = cycle.describe();
    return cycle;
}

template <Scalar T>
MaybeOperator<T> named_preconditioner(const Recipe& recipe, const Matrix<T>& A) {
    if (recipe.precond == "jacobi") return jacobi(A);
    if (recipe.precond == "block-jacobi") return block_jacobi(A, recipe.block_size);
    if (recipe.precond == "chebyshev") return chebyshev(A, recipe.chebyshev);
    if (recipe.precond == "ilu0") return ilu0(A, recipe.factors);
    if (recipe.precond == "ic0") return ic0(A, recipe.factors);
    if (recipe.precond == "amg") return multigrid(recipe, A);
    if (recipe.precond == "fsai") return fsai(A);
    return std::nullopt;
}

template <Scalar T>
MaybeOperator<T> inner_part(const Recipe& recipe, const Matrix<T>& A) {
    if (recipe.solver == "lu") return Lu(A);
    if (recipe.solver == "cholesky") return Cholesky(A);
    MaybeOperator<T> M = named_preconditioner(recipe, A);
    if (recipe.inner.empty()) return M;
    return named_solver(recipe.inner, A, M, recipe.inner_options);
}

}  // namespace

std::vector<std::string> solver_names(bool with_direct) {
    std::vector<std::string> names{"cg",  "fcg",   "block-cg", "minres", "bicgstab",
                                   "idr", "gmres", "fgmres",   "lsmr"};
    if (with_direct) names.insert(names.end(), {"lu", "cholesky"});
    return names;
}

std::vector<std::string> preconditioner_names() {
    return {"none", "jacobi", "block-jacobi", "chebyshev", "ilu0", "ic0", "fsai", "amg"};
}

std::string Recipe::describe_precond() const {
    if (is_direct()) return mixed ? "none, factors in float" : "none";
    return (inner.empty() ? "" : inner + " with ") + precond + (mixed ? " in float" : "");
}

template <Scalar T>
Solver<T> build_solver(const Recipe& recipe, const Matrix<T>& A, const SolveOptions& options) {
    if (!recipe.mixed) return named_solver(recipe.solver, A, inner_part(recipe, A), options);
    if (recipe.precond == "none" && recipe.inner.empty() && !recipe.is_direct())
        detail::refuse("--mixed needs a preconditioner or an --inner solver");
    if constexpr (std::same_as<T, Double<T>>) {
        const auto build = [&](const Matrix<Single<T>>& narrow) {
            return *inner_part(recipe, narrow);
        };
        return named_solver<T>(recipe.solver, A, mixed_precision(A, build), options);
    } else {
        detail::refuse("--mixed needs a --scalar of double precision");
    }
}

#define KRYLITH_INSTANTIATE(T) \
    template Solver<T> build_solver(const Recipe&, const Matrix<T>&, const SolveOptions&);
KRYLITH_CLI_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::cli
