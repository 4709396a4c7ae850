// The rules of the automatic choice. Each rests on a property of the matrix; docs/choosing.md
// explains them.

#include <algorithm>
#include <cmath>

#include "solvers/direct/factorizer.hpp"
#include "solvers/tree/building.hpp"
#include "solvers/tree/costs.hpp"
#include "solvers/tree/plan.hpp"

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

class Ranking {
public:
    Ranking(const Traits& A, const Inputs& inputs, const Device& device, const Costs& costs)
        : A_(A),
          inputs_(inputs),
          device_(device),
          costs_(costs),
          is_definite_(A.is_hermitian && A.has_one_sign()) {}

    /// Those that the user's inputs ask for, which come first whatever they cost.
    std::vector<Priced> from_inputs() const {
        if (!A_.has_entries) return {};
        if (inputs_.has("gradient") && inputs_.has("coordinates"))
            return {with_multigrid(
                is_definite_ ? "cg(pc=hiptmair-xu)" : "gmres(pc=hiptmair-xu, restart=100)", 2, 2,
                20)};
        if (inputs_.has("fields") && A_.is_like_saddle_point()) return {split()};
        return {};
    }

    /// Those that have a fair chance to be the fastest.
    std::vector<Priced> likely() const {
        std::vector<Priced> list;
        const double products = is_definite_ || (A_.is_hermitian && !A_.has_one_sign()) ? 1 : 2;
        const std::string method = is_definite_ ? "cg" : A_.is_hermitian ? "minres" : "bicgstab";
        if (suits_multigrid())
            list.push_back(with_multigrid(Config(method).with_child("pc", multigrid()), 1, products,
                                          25 / products));
        if (A_.is_like_saddle_point() && !A_.is_dense && !A_.has_hubs()) list.push_back(split());
        const bool scales = A_.is_hermitian ? A_.has_one_sign() : A_.has_full_diagonal();
        list.push_back({Config(method).with_child("pc", scales ? "jacobi" : "none"),
                        costs_.step() * products_with_jacobi(), products * costs_.step()});
        // Hubs make a graph small across, and Jacobi quick, unless they are only added to a mesh.
        if (suits_multigrid() && A_.has_hubs())
            list.front().cost = std::max(list.front().cost, 2 * list.back().cost);
        return list;
    }

    /// Those that are worth a try when the others have failed.
    std::vector<Priced> unlikely() const {
        const char* scaling = A_.has_full_diagonal() ? "jacobi" : "none";
        std::vector<Priced> list;
        const auto add = [&](const char* method, const char* pc, double steps) {
            list.push_back({Config(method).with_child("pc", pc), 0, steps * costs_.step()});
        };
        if (is_definite_) add("minres", "jacobi", 1.5);
        if (A_.is_hermitian) add("bicgstab", scaling, 2);
        add("gmres", scaling, 3);
        if (A_.has_full_diagonal()) add("gmres", "ilu0", 6);
        if (A_.has_entries) add("idr", "none", 3);
        return list;
    }

    /// The factorizations, the likeliest first. `rival` is the cost of the surest other way.
    std::vector<Priced> direct(double rival,
                               const std::function<Fill(double)>& estimate_fill) const {
        std::vector<Priced> list;
        const auto add = [&](const std::string& pc, double cost) {
            list.push_back({Config("fgmres(restart=10)").with_child("pc", pc),
                            cost + (A_.has_one_sign() ? negligible_time : 0), 0});
        };
        if (!A_.has_entries || (A_.is_spread && A_.entries > most_gathered_entries)) return list;
        const bool on_gpu = factors_on_gpu(device_);
        const bool has_sparse =
            (on_gpu || built_with_eigen) && Neighbours::can_hold(A_.rows, A_.entries);
        if (A_.is_dense || (!has_sparse && A_.rows <= 20'000)) {
            if (is_definite_ && A_.census.negative == 0)
                add("cholesky", costs_.dense_factors() / 2);
            add("lu", costs_.dense_factors());
        }
        if (!has_sparse || (A_.is_dense && A_.rows > 5000)) return list;

        const auto cost_of = [&](const Fill& fill, double growth) {
            return on_gpu ? costs_.factors_on_gpu(fill, growth)
                          : costs_.factors_on_host(fill, growth);
        };
        const double lu_growth = A_.has_full_diagonal() ? 2 : 8,
                     growth = is_definite_ ? 1 : lu_growth;
        // The fill is estimated on the host, so only where the best case could win.
        const auto entries = static_cast<double>(A_.entries), rows = static_cast<double>(A_.rows);
        Fill fill{2 * entries, 10 * rows * std::sqrt(rows)};
        const double best_case = cost_of(fill, growth),
                     per_flop = cost_of({0, 1e9}, growth) - cost_of({0, 0}, growth);
        if (!A_.is_dense && (!device_.is_cuda() || best_case < favour_for_factors * rival) &&
            A_.census.radius > 0.9)
            fill = estimate_fill(on_gpu ? 0 : 1e9 * favour_for_factors * rival / per_flop);
        if (is_definite_) add("sparse-cholesky(allow_singular=true)", cost_of(fill, 1));
        add("sparse-lu(allow_singular=true)", cost_of(fill, lu_growth));
        // cuDSS pivots only within small blocks, which is not always enough.
        if (on_gpu && built_with_eigen)
            add("sparse-lu(allow_singular=true, on_host=true)",
                costs_.factors_on_host(fill, lu_growth));
        return list;
    }

private:
    bool has_modes() const { return inputs_.has("near_null_space") || has_rigid_body_modes(); }
    bool has_rigid_body_modes() const {
        return inputs_.has("coordinates") && A_.unknowns_per_node > 1;
    }
    bool suits_multigrid() const {
        return A_.has_one_sign() && !A_.is_dense && (A_.is_spread || A_.rows < INT32_MAX) &&
               (A_.is_like_diffusion() || has_modes());
    }
    Config multigrid() const {
        return A_.unknowns_per_node == 1
                   ? Config("amg")
                   : Config("amg").with_value("unknowns_per_node", A_.unknowns_per_node);
    }
    Priced with_multigrid(const Config& config, double set_ups, double cycles,
                          double iterations) const {
        const double step = cycles * costs_.multigrid_step();
        const int size = A_.unknowns_per_node, vectors = has_modes() ? size * (size + 1) / 2 : size;
        return {config, set_ups * costs_.multigrid_set_up(vectors) + iterations * step, step};
    }
    Priced split() const { return with_multigrid("gmres(pc=split, restart=150)", 2, 1.5, 80); }

    /// A dominant diagonal bounds the condition number. Otherwise the count grows with the width of
    /// the mesh, which lies between the square and the cube root of its rows.
    double products_with_jacobi() const {
        const auto rows = static_cast<double>(A_.rows);
        if (!A_.has_one_sign()) return 30 * std::sqrt(rows);
        const double usual =
            A_.has_hubs() ? 300
                          : (A_.is_like_diffusion() || has_modes() ? 3 : 1) * std::pow(rows, 0.45);
        const double radius = A_.census.radius;
        return radius < 1 ? std::min(usual, 9 * std::sqrt((1 + radius) / (1 - radius))) : usual;
    }

    const Traits& A_;
    const Inputs& inputs_;
    const Device& device_;
    const Costs& costs_;
    bool is_definite_;
};

/// Without a `fair` number of iterations, LSMR alone is wanted.
std::vector<Candidate> for_least_squares(const Traits& A, const Costs& costs, Index fair,
                                         bool is_single) {
    std::vector<Candidate> list{{A.has_uneven_columns ? "lsmr(pc=column-scaling)" : "lsmr"}};
    if (fair == 0 || !A.has_entries || !built_with_eigen ||
        (A.is_spread && 4 * A.entries > most_gathered_entries))
        return list;
    // The pivots leave the diagonal, and the graph is taken for that of a 2-D mesh.
    const auto entries = static_cast<double>(A.entries);
    const Fill fill{10 * entries, 10 * entries * std::sqrt(entries)};
    const double factors = costs.factors_on_host(fill, 8);
    list[0].budget = std::max(fair, static_cast<Index>(factors / (2 * costs.step())));
    list.push_back({"augmented-lu"});
    // Heavy rows square into LSMR's condition number, and small factors cost next to nothing.
    // Factors of a scattered pattern fill in, and are small only if the matrix is.
    const bool is_small = std::min(A.rows, A.cols) <= 300;
    if (A.census.log2_spread() > (is_single && is_small ? 8 : 20) && A.entries <= 100'000)
        std::swap(list[0], list[1]);
    return list;
}

}  // namespace

std::vector<Candidate> rank_solvers(const Traits& A, const Inputs& inputs, const Device& device,
                                    std::size_t scalar_bytes, bool is_complex,
                                    const std::function<Fill(double)>& estimate_fill) {
    const Costs costs(A, device, scalar_bytes, is_complex);
    const auto fair = static_cast<Index>(1000 + 30 * std::sqrt(static_cast<double>(A.rows)));
    if (!A.is_square)
        return for_least_squares(A, costs, estimate_fill ? fair : 0,
                                 scalar_bytes == (is_complex ? 8U : 4U));
    const Ranking ranking(A, inputs, device, costs);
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
    if (A.can_be_assembled && estimate_fill && (built_with_eigen || factors_on_gpu(device))) {
        // BiCGSTAB has no budget, since nothing says how dear the factors would be.
        candidates.back().budget = fair;
        candidates.push_back({"fgmres(pc=assembled(sparse-lu(allow_singular=true)), restart=10)"});
    }
    return candidates;
}

}  // namespace krylith::detail
