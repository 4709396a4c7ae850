#include "cli/solvers.hpp"

#include "cli/settings.hpp"

namespace krylith::cli {
namespace {

template <Scalar T>
using MaybeOperator = std::optional<Operator<T>>;

template <Scalar T>
MultiVector<T> near_null_vectors(const Recipe& recipe, const Matrix<T>& A) {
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
    }
    return vectors;
}

template <Scalar T>
MaybeOperator<T> named_preconditioner(const Recipe& recipe, const std::string& name,
                                      const recipes::AnyMatrix<T>& A) {
    if (name == "none") return std::nullopt;
    const MultiVector<T> vectors =
        name == "amg" ? near_null_vectors(recipe, A.block) : MultiVector<T>(A.whole.device(), 0, 0);
    const auto [op, describe] = recipes::preconditioner_named<T>(
        name, A, recipe, vectors.cols() > 0 ? std::optional(vectors.view()) : std::nullopt);
    if (describe) *recipe.hierarchy = describe();
    return op;
}

template <Scalar T>
MaybeOperator<T> inner_part(const Recipe& recipe, const recipes::AnyMatrix<T>& A) {
    if (recipe.is_direct()) return named_preconditioner(recipe, recipe.solver, A);
    MaybeOperator<T> M = named_preconditioner(recipe, recipe.precond, A);
    if (recipe.inner.empty()) return M;
    return recipes::solver_named<T>(recipe.inner, A.whole, M, recipe.inner_options);
}

}  // namespace

std::vector<std::string> solver_names(bool with_direct) {
    std::vector<std::string> names = recipes::method_names();
    if (with_direct) names.insert(names.end(), {"lu", "cholesky"});
    return names;
}

std::vector<std::string> preconditioner_names() {
    std::vector<std::string> names = recipes::preconditioner_names();
    names.insert(names.begin(), "none");
    return names;
}

std::string Recipe::describe_precond() const {
    if (is_direct()) return mixed ? "none, factors in float" : "none";
    return (inner.empty() ? "" : inner + " with ") + precond + (mixed ? " in float" : "");
}

template <Scalar T>
Solver<T> build_solver(const Recipe& recipe, const recipes::AnyMatrix<T>& A,
                       const SolveOptions& options) {
    // Around a factorization, it confirms the residual, and refines x where that is needed.
    const std::string method = recipe.is_direct() ? "fgmres" : recipe.solver;
    if (!recipe.mixed)
        return recipes::solver_named<T>(method, A.whole, inner_part(recipe, A), options);
    if (recipe.precond == "none" && recipe.inner.empty() && !recipe.is_direct())
        detail::refuse("--mixed needs a preconditioner or an --inner solver");
    if constexpr (std::same_as<T, Double<T>>) {
        const auto build = [&](const Matrix<Single<T>>& narrow) {
            return *inner_part<Single<T>>(recipe, narrow);
        };
        const Operator<T> M =
            A.blockwise([&](const Matrix<T>& block) { return mixed_precision(block, build); });
        return recipes::solver_named<T>(method, A.whole, M, options);
    } else {
        detail::refuse("--mixed needs a --scalar of double precision");
    }
}

#define KRYLITH_INSTANTIATE(T)                                                   \
    template Solver<T> build_solver(const Recipe&, const recipes::AnyMatrix<T>&, \
                                    const SolveOptions&);
KRYLITH_RECIPES_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::cli
