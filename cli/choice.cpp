#include "cli/choice.hpp"

#include <algorithm>

#include "cli/settings.hpp"
#include "cli/world.hpp"
#include "recipes/traits.hpp"

namespace krylith::cli {
namespace {

Choice choose(const Recipe& asked, const recipes::Traits& A, bool complex) {
    Choice choice{{}, "the matrix is not square"};
    if (A.square) {
        choice.reason = detail::text("the matrix is ", A.hermitian ? "" : "not ",
                                     complex ? "Hermitian" : "symmetric", ", with ",
                                     A.positive_diagonal ? "a positive diagonal"
                                     : A.full_diagonal   ? "a full diagonal"
                                                         : "zeros on the diagonal");
    }
    if (A.suits_multigrid && asked.precond.empty())
        choice.reason += ", and is large and like diffusion, so multigrid is likely to pay";
    const auto add = [&](const std::string& solver, const std::string& precond) {
        const auto same = [&](const Recipe& other) {
            return other.solver == solver && other.precond == precond;
        };
        if (std::any_of(choice.recipes.begin(), choice.recipes.end(), same)) return;
        Recipe& recipe = choice.recipes.emplace_back(asked);
        recipe.solver = solver;
        recipe.precond = precond;
    };
    if (!asked.solver.empty()) {
        add(asked.solver, preconditioner_for(asked.solver, A));
        return choice;
    }
    for (auto [solver, precond] : candidates(A)) {
        if (!asked.inner.empty()) solver = solver == "cg" ? "fcg" : "fgmres";
        add(solver, asked.precond.empty() ? precond : asked.precond);
    }
    return choice;
}

template <Scalar T>
Recipe direct_recipe(Recipe asked, const recipes::AnyMatrix<T>& A) {
    require_one_rank("--solver " + asked.solver);
    if (!asked.inner.empty() || !(asked.precond.empty() || asked.precond == "none"))
        detail::refuse("--solver ", asked.solver, " takes no --precond and no --inner");
    if (asked.solver == "cholesky" && A.global_rows() == A.global_cols() &&
        !recipes::looks_hermitian(A.whole))
        detail::refuse("--solver cholesky: the matrix is not ",
                       is_complex<T> ? "Hermitian" : "symmetric", "; --solver lu takes it");
    asked.precond = "none";
    return asked;
}

}  // namespace

template <Scalar T>
Choice choose_recipes(const Recipe& asked, const recipes::AnyMatrix<T>& A) {
    if (asked.is_direct()) return {{direct_recipe(asked, A)}, "as asked"};
    if (!asked.solver.empty() && !asked.precond.empty()) return {{asked}, "as asked"};
    return choose(asked, recipes::traits_of(A, asked.near_null != nullptr), is_complex<T>);
}

#define KRYLITH_INSTANTIATE(T) \
    template Choice choose_recipes(const Recipe&, const recipes::AnyMatrix<T>&);
KRYLITH_RECIPES_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::cli
