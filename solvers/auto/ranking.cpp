// The rules of the automatic choice. Each rests on a property of the matrix; docs/solving.md
// explains them.

#include <algorithm>
#include <cmath>

#include "solvers/auto/plan.hpp"
#include "solvers/config/building.hpp"
#include "solvers/direct/factorizer.hpp"

namespace krylith::detail {
namespace {

/// A candidate with its expected seconds: in all, and for one iteration.
struct Priced {
    Config config;
    double cost, step;
};

/// A factorization seldom fails and leaves a more accurate x, which is worth this factor in time.
constexpr double favour_for_factors = 1.5;
constexpr Index least_budget = 20, budget_with_inputs = 200, budget_of_multigrid = 150;
/// Seconds. A gain below this is not worth the memory of factors, where an iteration is likely to
/// work.
constexpr double negligible_time = 2e-3;
/// An ordering that only serves the choice may take this share of the cheapest candidate's time.
constexpr double analysis_share = 0.1;

class Ranking {
public:
    Ranking(const Traits& A, const Inputs& inputs, const Device& device, const Sizes& sizes)
        : A_(A),
          inputs_(inputs),
          device_(device),
          sizes_(sizes),
          is_definite_(A.is_hermitian && A.has_one_sign()) {
        const int size = A.unknowns_per_node;
        sizes_.near_null_vectors = has_modes() ? size * (size + 1) / 2 : size;
    }

    /// Those that the user's inputs ask for, which come first whatever they cost.
    std::vector<Priced> from_inputs() const {
        if (!A_.has_entries) return {};
        if (inputs_.has("gradient") && inputs_.has("coordinates"))
            return {priced(
                is_definite_ ? "cg(pc=hiptmair-xu)" : "gmres(pc=hiptmair-xu, restart=100)", 20)};
        if (inputs_.has("fields") && A_.is_like_saddle_point()) return {split()};
        return {};
    }

    /// Those that have a fair chance to be the fastest.
    std::vector<Priced> likely() const {
        std::vector<Priced> list;
        const double products = A_.is_hermitian ? 1 : 2;
        const std::string method = is_definite_ ? "cg" : A_.is_hermitian ? "minres" : "bicgstab";
        if (suits_multigrid())
            list.push_back(priced(Config(method).with_child("pc", multigrid()), 25 / products));
        if (A_.is_like_saddle_point() && !A_.is_dense && !A_.has_hubs()) list.push_back(split());
        const bool scales = A_.is_hermitian ? A_.has_one_sign() : A_.has_full_diagonal();
        list.push_back(priced(Config(method).with_child("pc", scales ? "jacobi" : "none"),
                              products_with_jacobi() / products));
        // Hubs make a graph small across, and Jacobi quick, unless they are only added to a mesh.
        if (suits_multigrid() && A_.has_hubs())
            list.front().cost = std::max(list.front().cost, 2 * list.back().cost);
        return list;
    }

    /// Those that are worth a try when the others have failed.
    std::vector<Priced> unlikely() const {
        const char* scaling = A_.has_full_diagonal() ? "jacobi" : "none";
        std::vector<Priced> list;
        const auto add = [&](const char* method, const char* pc) {
            list.push_back(priced(Config(method).with_child("pc", pc), 0));
        };
        if (is_definite_) add("minres", "jacobi");
        if (A_.is_hermitian) add("bicgstab", scaling);
        add("gmres", scaling);
        if (A_.has_full_diagonal()) add("gmres", "ilu0");
        if (A_.has_entries) add("idr", "none");
        return list;
    }

    /// The factorizations, the likeliest first. `rival` is the cost of the surest other way.
    std::vector<Priced> direct(double rival, const FillEstimator& estimate_fill) const {
        if (!A_.has_entries || (A_.is_distributed && A_.entries > most_gathered_entries)) return {};
        Sizes sizes = sizes_;
        const auto with = [&](const char* pc) -> Priced {
            const Config config = Config("fgmres(restart=10)").with_child("pc", pc);
            return {
                config,
                price_of(config, sizes, device_).set_up + (A_.has_one_sign() ? negligible_time : 0),
                0};
        };
        std::vector<Priced> list;
        const bool has_sparse = (sizes.factors_on_gpu || built_with_mumps || built_with_eigen) &&
                                Neighbours::can_hold(A_.rows, A_.entries);
        if (A_.is_dense || (!has_sparse && A_.rows <= 20'000)) {
            if (is_definite_ && A_.statistics.negative == 0) list.push_back(with("cholesky"));
            list.push_back(with("lu"));
        }
        if (!has_sparse || (A_.is_dense && A_.rows > 5000)) return list;

        // This is the fill of a 2-D mesh, which few matrices beat. A dominant diagonal needs no
        // factors.
        sizes.fill = {2 * sizes.entries, 10 * sizes.rows * std::sqrt(sizes.rows)};
        // Beside a GPU, an estimate of the fill pays only if the best case could win.
        if (!A_.is_dense && A_.statistics.radius > 0.9 &&
            (!device_.is_cuda() || with("direct").cost < favour_for_factors * rival)) {
            sizes.fill = estimate_fill(false);
            const double guess = with("direct").cost,
                         ordering = seconds_on_host({.lookups = lookups_to_order * sizes.entries});
            // A guess may be too high, but hardly too low. A GPU's dissection needs no count.
            if (!sizes.factors_on_gpu && guess > rival && ordering <= analysis_share * rival)
                sizes.fill = estimate_fill(true);
        }
        list.push_back(with(A_.is_dense ? "sparse-lu(allow_singular=true)" : "direct"));
        return list;
    }

private:
    bool has_modes() const {
        return inputs_.has("near_null_space") ||
               (inputs_.has("coordinates") && A_.unknowns_per_node > 1);
    }
    bool suits_multigrid() const {
        return A_.has_one_sign() && !A_.is_dense && (A_.is_distributed || A_.rows < INT32_MAX) &&
               (A_.is_like_diffusion() || has_modes());
    }
    Config multigrid() const {
        return A_.unknowns_per_node == 1
                   ? Config("amg")
                   : Config("amg").with_value("unknowns_per_node", A_.unknowns_per_node);
    }
    Priced priced(const Config& config, double iterations) const {
        const Price price = price_of(config, sizes_, device_);
        return {config, price.set_up + iterations * price.iteration, price.iteration};
    }
    Priced split() const { return priced("gmres(pc=split, restart=150)", 80); }

    /// A dominant diagonal bounds the condition number. Otherwise the count grows with the width of
    /// the mesh, which lies between the square and the cube root of its rows.
    double products_with_jacobi() const {
        const auto rows = static_cast<double>(A_.rows);
        if (!A_.has_one_sign()) return 30 * std::sqrt(rows);
        const double usual =
            A_.has_hubs() ? 300
                          : (A_.is_like_diffusion() || has_modes() ? 3 : 1) * std::pow(rows, 0.45);
        const double radius = A_.statistics.radius;
        return radius < 1 ? std::min(usual, 9 * std::sqrt((1 + radius) / (1 - radius))) : usual;
    }

    const Traits& A_;
    const Inputs& inputs_;
    const Device& device_;
    Sizes sizes_;
    bool is_definite_;
};

/// Without a `fair` number of iterations, LSMR alone is wanted.
std::vector<Candidate> for_least_squares(const Traits& A, const Sizes& sizes, const Device& device,
                                         Index fair) {
    std::vector<Candidate> list{{A.has_uneven_columns ? "lsmr(pc=column-scaling)" : "lsmr"}};
    if (fair == 0 || !A.has_entries || !built_with_mumps ||
        (A.is_distributed && 4 * A.entries > most_gathered_entries))
        return list;
    const double factors = price_of("augmented-lu", sizes, device).set_up;
    list[0].budget =
        std::max(fair, static_cast<Index>(factors / price_of("lsmr", sizes, device).iteration));
    list.push_back({"augmented-lu"});
    // Heavy rows square into LSMR's condition number, and small factors cost next to nothing.
    // Factors of a scattered pattern fill in, and are small only if the matrix is.
    const bool is_single = sizes.scalar_bytes == (sizes.is_complex ? 8 : 4);
    const bool is_small = std::min(A.rows, A.cols) <= 300;
    if (A.statistics.log2_spread() > (is_single && is_small ? 8 : 20) && A.entries <= 100'000)
        std::swap(list[0], list[1]);
    return list;
}

}  // namespace

std::vector<Candidate> rank_solvers(const Traits& A, const Inputs& inputs, const Device& device,
                                    std::size_t scalar_bytes, bool is_complex,
                                    const FillEstimator& estimate_fill) {
    const Sizes sizes{
        .rows = static_cast<double>(A.rows),
        .entries = static_cast<double>(A.entries),
        .scalar_bytes = static_cast<double>(scalar_bytes),
        .is_complex = is_complex,
        .is_hermitian = A.is_hermitian,
        .has_full_diagonal = A.has_full_diagonal(),
        .factors_on_gpu = estimate_fill && A.is_square && A.has_entries && factors_on_gpu(device)};
    const auto fair = static_cast<Index>(1000 + 30 * std::sqrt(static_cast<double>(A.rows)));
    if (!A.is_square) return for_least_squares(A, sizes, device, estimate_fill ? fair : 0);
    const Ranking ranking(A, inputs, device, sizes);
    std::vector<Priced> list = ranking.likely();
    std::ranges::stable_sort(list, {}, &Priced::cost);
    const std::vector<Priced> direct =
        estimate_fill
            ? ranking.direct(
                  list.back().config.child("pc").kind() == "amg" ? list.back().cost : list[0].cost,
                  estimate_fill)
            : std::vector<Priced>();
    if (!direct.empty()) {
        const auto dearer = std::ranges::find_if(list, [&](const Priced& other) {
            return favour_for_factors * other.cost > direct[0].cost;
        });
        list.insert(dearer, direct.begin(), direct.end());
    }
    const std::vector<Priced> asked = ranking.from_inputs(), unlikely = ranking.unlikely();
    list.insert(list.begin(), asked.begin(), asked.end());
    const std::size_t priced = list.size();
    list.insert(list.end(), unlikely.begin(), unlikely.end());

    // An attempt may take as long as the next way is expected to. After the factorization, which is
    // then known to have failed, each gets a fair number of iterations before the next has its
    // turn.
    std::vector<Candidate> candidates;
    for (std::size_t k = 0; k < list.size(); ++k) {
        const Priced& own = list[k];
        if (std::ranges::count(candidates, own.config, &Candidate::config) > 0) continue;
        Index budget =
            k + 1 < priced
                ? static_cast<Index>(std::min(1e9, list[k + 1].cost / std::max(own.step, 1e-12)))
                : fair;
        if (k < asked.size()) {
            budget = std::max(budget_with_inputs,
                              direct.empty()
                                  ? fair
                                  : static_cast<Index>(std::min(1e9, direct[0].cost / own.step)));
        }
        // Where multigrid is slow, Jacobi is slower.
        if (own.config.child("pc").kind() == "amg" && own.config.kind() == "cg") {
            const double until_factors = direct.empty() ? 1e9 : direct[0].cost / own.step;
            budget = std::max(
                budget, static_cast<Index>(std::min<double>(until_factors, budget_of_multigrid)));
        }
        // CG gathers speed as it goes, and its residual may rise at first.
        if (own.config.kind() == "cg") budget *= 2;
        // Nothing that follows would beat CG where it applies, and it soon shows where it does not.
        const bool is_best_left = k + 1 >= priced && own.config.kind() == "cg";
        const bool is_watched = estimate_fill && A.has_entries && own.step > 0 && !is_best_left;
        candidates.push_back({own.config, is_watched ? std::max(budget, least_budget) : 0});
    }
    if (A.can_be_assembled && estimate_fill &&
        (built_with_mumps || built_with_eigen || factors_on_gpu(device))) {
        // BiCGSTAB has no budget, since nothing says how dear the factors would be.
        candidates.back().budget = fair;
        candidates.push_back({"fgmres(pc=assembled(direct), restart=10)"});
    }
    return candidates;
}

}  // namespace krylith::detail
