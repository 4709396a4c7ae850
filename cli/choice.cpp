#include "cli/choice.hpp"

#include <algorithm>
#include <limits>

#include "cli/input.hpp"

namespace krylith::cli {
namespace {

struct Traits {
    bool square, hermitian, positive_diagonal, full_diagonal;
    /// Large, and nearly singular on constants or on given vectors, as diffusion is.
    bool suits_multigrid;
};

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

/// Below these sizes, Jacobi's many cheap iterations end before a set-up has paid.
template <Scalar T>
bool is_large(const Matrix<T>& A) {
    return A.format() != Format::dense && A.rows() >= (A.device().is_cuda() ? 500'000 : 2'000'000);
}

template <Scalar T>
bool annihilates_constants(const Matrix<T>& A) {
    MultiVector<T> ones(A.device(), A.rows()), row_sums(A.device(), A.rows());
    fill(ones, 1);
    A.apply(ones, row_sums);
    return norm(row_sums, Norm::one)[0] <= 0.03 * norm(A.diagonal(), Norm::one)[0];
}

template <Scalar T>
Traits traits_of(const Matrix<T>& A, bool has_near_null) {
    if (A.rows() != A.cols()) return {};
    std::vector<T> diagonal(static_cast<std::size_t>(A.rows()));
    download(A.diagonal(), diagonal.data(), A.rows());
    const bool full = std::all_of(diagonal.begin(), diagonal.end(),
                                  [](T d) { return std::isnormal(std::abs(d)); });
    const bool positive =
        std::all_of(diagonal.begin(), diagonal.end(), [](T d) { return std::real(d) > 0; });
    return {true, looks_hermitian(A), full && positive, full,
            full && positive && is_large(A) && (has_near_null || annihilates_constants(A))};
}

/// Pairs of a solver and a preconditioner, the likeliest to be fastest first.
std::vector<std::pair<std::string, std::string>> candidates(const Traits& A) {
    if (!A.square) return {{"lsmr", "none"}};
    std::vector<std::pair<std::string, std::string>> list;
    if (A.suits_multigrid) list.emplace_back(A.hermitian ? "cg" : "bicgstab", "amg");
    if (A.hermitian && A.positive_diagonal) list.emplace_back("cg", "jacobi");
    if (A.hermitian) list.emplace_back("minres", A.positive_diagonal ? "jacobi" : "none");
    for (const char* solver : {"bicgstab", "gmres"})
        list.emplace_back(solver, A.full_diagonal ? "jacobi" : "none");
    if (A.full_diagonal) list.emplace_back("gmres", "ilu0");
    list.emplace_back("idr", "none");
    return list;
}

Choice choose(const Recipe& asked, const Traits& A, bool complex) {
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
        const bool scales = asked.solver == "minres" ? A.positive_diagonal
                                                     : asked.solver != "lsmr" && A.full_diagonal;
        add(asked.solver, !scales ? "none" : A.suits_multigrid ? "amg" : "jacobi");
        return choice;
    }
    for (auto [solver, precond] : candidates(A)) {
        if (!asked.inner.empty()) solver = solver == "cg" ? "fcg" : "fgmres";
        add(solver, asked.precond.empty() ? precond : asked.precond);
    }
    return choice;
}

template <Scalar T>
Recipe direct_recipe(Recipe asked, const Matrix<T>& A) {
    if (!asked.inner.empty() || !(asked.precond.empty() || asked.precond == "none"))
        detail::refuse("--solver ", asked.solver, " takes no --precond and no --inner");
    if (asked.solver == "cholesky" && A.rows() == A.cols() && !looks_hermitian(A))
        detail::refuse("--solver cholesky: the matrix is not ",
                       is_complex<T> ? "Hermitian" : "symmetric", "; --solver lu takes it");
    asked.precond = "none";
    return asked;
}

}  // namespace

template <Scalar T>
Choice choose_recipes(const Recipe& asked, const Matrix<T>& A) {
    if (asked.is_direct()) return {{direct_recipe(asked, A)}, "as asked"};
    if (!asked.solver.empty() && !asked.precond.empty()) return {{asked}, "as asked"};
    return choose(asked, traits_of(A, asked.near_null != nullptr), is_complex<T>);
}

#define KRYLITH_INSTANTIATE(T) template Choice choose_recipes(const Recipe&, const Matrix<T>&);
KRYLITH_CLI_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::cli
