#include "recipes/traits.hpp"

#include <algorithm>
#include <limits>
#include <random>

namespace krylith::recipes {
namespace {

/// Random numbers with a prime period, which the device repeats faster than the host draws them.
template <Scalar T>
MultiVector<T> two_probes(const Space& space) {
    const Index rows = space.rows();
    const Index period = std::min<Index>(rows, 65'537);
    std::mt19937_64 bits(std::mt19937_64::default_seed + space.first_row());
    std::vector<T> drawn(static_cast<std::size_t>(2 * period));
    for (T& x : drawn) x = static_cast<Real<T>>(static_cast<double>(bits() >> 11) * 0x1p-53 - 0.5);
    MultiVector<T> probes(space, 2);
    upload(drawn.data(), period, probes.block(0, 0, period, 2));
    for (Index done = period; done < rows; done *= 2) {
        const Index count = std::min(done, rows - done);
        copy(probes.block(0, 0, count, 2), probes.block(done, 0, count, 2));
    }
    return probes;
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

}  // namespace

template <Scalar T>
bool looks_hermitian(const Operator<T>& A) {
    MultiVector<T> probes = two_probes<T>(A.domain()), images = zeros_like(probes),
                   weights(A.domain());
    // A first product gives each row's size. With D their inverse roots, all rows of D A D count
    // alike, so that a few huge ones cannot hide what the others are.
    A.apply(probes, images);
    const Real<T> usual = norm(images, Norm::infinity)[0];
    detail::Algebra<T>::weigh_rows(images, usual > 0 ? usual : 1, weights);
    multiply_elementwise(weights, probes, probes);
    A.apply(probes, images);
    const T gap =
        dot(probes.column(0), images.column(1))[0] - dot(images.column(0), probes.column(1))[0];
    multiply_elementwise(weights, images, images);
    const std::vector<Real<T>> sizes = norm(images);
    return std::abs(gap) <=
           100 * std::numeric_limits<Real<T>>::epsilon() * std::max(sizes[0], sizes[1]);
}

template <Scalar T>
Traits traits_of(const AnyMatrix<T>& A, bool has_near_null) {
    if (A.global_rows() != A.global_cols()) return {};
    detail::require_square("choosing a solver", A.whole.range(), A.whole.domain());
    std::vector<T> diagonal(static_cast<std::size_t>(A.block.rows()));
    download(A.block.diagonal(), diagonal.data(), A.block.rows());
    const auto everywhere = [&](bool (*holds)(T)) {
        const bool own = std::all_of(diagonal.begin(), diagonal.end(), holds);
        return A.is_spread() ? !A.whole.range().spread()->peers->any(!own) : own;
    };
    const bool full = everywhere([](T d) { return std::isnormal(std::abs(d)); });
    const bool positive = full && everywhere([](T d) { return std::real(d) > 0; });
    return {true, looks_hermitian(A.whole), positive, full,
            positive && !A.is_spread() && is_large(A.block) &&
                (has_near_null || annihilates_constants(A.block))};
}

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

std::string preconditioner_for(const std::string& method, const Traits& A) {
    const bool scales =
        method == "minres" ? A.positive_diagonal : method != "lsmr" && A.full_diagonal;
    return !scales ? "none" : A.suits_multigrid ? "amg" : "jacobi";
}

#define KRYLITH_INSTANTIATE(T)                         \
    template bool looks_hermitian(const Operator<T>&); \
    template Traits traits_of(const AnyMatrix<T>&, bool);
KRYLITH_RECIPES_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::recipes
