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
    /// It gets so many iterations even if the next way is cheap, unless that is a factorization.
    double patience = 0;
    bool awaits_indefinite = false;
};

/// A factorization seldom fails and leaves a more accurate x, which is worth this factor in time.
constexpr double favour_for_factors = 1.5;
constexpr Index least_budget = 20;
/// Seconds. A gain below this is not worth the memory of factors, where an iteration is likely to
/// work.
constexpr double negligible_time = 2e-3;
/// An ordering that only serves the choice may take this share of the cheapest candidate's time.
constexpr double analysis_share = 0.1;
/// Where multigrid or a split has been slow, a plain iteration gets this share of the factors'
/// time.
constexpr double second_chance = 0.1;
/// CG gathers speed as it goes, and its residual may rise at first.
constexpr double lenience_for_cg = 2.5;

class Ranking {
public:
    Ranking(const Traits& A, const Inputs& inputs, const Device& device, const Sizes& sizes)
        : A_(A),
          inputs_(inputs),
          device_(device),
          sizes_(sizes),
          is_definite_(A.is_hermitian && A.has_one_sign()) {
        const int size = sizes_.node_size = A.nodes.size;
        sizes_.near_null_vectors = A.has_modes ? size * (size + 1) / 2 : size;
    }

    /// What the user's inputs ask for, which comes first whatever it costs.
    std::optional<Priced> from_inputs() const {
        if (!A_.has_entries || !inputs_.has("gradient") || !inputs_.has("coordinates")) return {};
        return priced(is_definite_ ? "cg" : "gmres(restart=100)", "hiptmair-xu", 20, HUGE_VAL);
    }

    /// Those that have a fair chance to be the fastest, the cheapest first.
    std::vector<Priced> likely() const {
        const double products = A_.is_hermitian ? 1 : 2;
        const char* method = is_definite_ ? "cg" : A_.is_hermitian ? "minres" : "bicgstab";
        const bool scales = A_.is_hermitian ? A_.has_one_sign() : A_.has_full_diagonal();
        const Priced plain =
            priced(method, scales ? "jacobi" : "none", products_with_jacobi() / products);
        std::vector<Priced> list;
        // Each of these is a second choice to the one before it.
        const auto add = [&](Priced next) {
            if (!list.empty()) next.cost = std::max(next.cost, list.back().cost);
            list.push_back(std::move(next));
        };
        const auto add_splits = [&] {
            add(priced("gmres(restart=100)", "split", 100, 500));
            add(without_restarts(list.back()));
        };
        const bool splits = A_.is_like_saddle_point() && !A_.is_dense;
        // Of fields that diffuse and oppose each other, each side does best with its own multigrid.
        // Only a split can use the modes of one side, too.
        if (splits && A_.has_coupled_nodes() && A_.nodes.elliptic != 0 && !A_.nodes.have_drift &&
            (A_.has_turned_signs || (A_.has_modes && A_.has_full_diagonal())))
            add_splits();
        if (A_.has_coupled_nodes() &&
            !(A_.has_modes && suits_multigrid() && A_.modes_suit_all_fields())) {
            for (const Priced& own : for_coupled_nodes()) add(own);
        } else if (suits_multigrid()) {
            for (const Priced& own : with_multigrid()) add(own);
            // Hubs make a graph small across, and Jacobi quick, unless they are only added to a
            // mesh.
            for (Priced& own : list)
                own.cost = std::max(own.cost, A_.has_hubs() ? 2 * plain.cost : 0);
        }
        if (splits) add_splits();
        A_.has_coupled_nodes() ? add(plain) : list.push_back(plain);
        std::ranges::stable_sort(list, {}, &Priced::cost);
        return list;
    }

    /// Its iterations grow with the number of waves across a body, which is too high on a flat
    /// mesh. So it must be asked after `direct`, which finds that out.
    std::optional<Priced> for_waves() const {
        if (A_.phase_per_step == 0 || A_.has_small_separators || A_.has_coupled_nodes()) return {};
        const double across = std::cbrt(A_.rows / A_.nodes.size),
                     expected = 20 + 2.5 * A_.phase_per_step * across;
        const Config inner = on_nodes(A_, Config("damped").child("inner"));
        return priced("bicgstab", Config("damped").with_child("inner", inner), expected,
                      6 * expected);
    }

    /// Those that are worth a try when the others have failed.
    std::vector<Priced> unlikely() const {
        const char* scaling = A_.has_full_diagonal() ? "jacobi" : "none";
        std::vector<Priced> list;
        const auto add = [&](const char* method, const char* pc) {
            list.push_back(priced(method, pc, 0));
        };
        if (is_definite_) add("minres", "jacobi");
        if (A_.is_hermitian) add("bicgstab", scaling);
        add("gmres", scaling);
        if (A_.has_entries && A_.has_full_diagonal())
            add("gmres", A_.is_dense ? "ilu0" : "block-ilu");
        if (A_.has_entries) add("idr", "none");
        return list;
    }

    /// The factorizations, the likeliest first. `surest` is the best of the other ways.
    std::vector<Priced> direct(const Priced& surest, const FillEstimator& estimate_fill) const {
        const double rival = surest.cost;
        if (!A_.has_entries || (A_.is_distributed && A_.entries > most_gathered_entries)) return {};
        Sizes sizes = sizes_;
        const auto with = [&](const char* pc) -> Priced {
            const Config config = Config("fgmres(restart=10)").with_child("pc", pc);
            // The set-up's price has room for one column's solves: its own, and the error
            // estimate's.
            const Price price = price_of(config, sizes, device_);
            return {config,
                    price.set_up + 2 * price.iteration * (1 - 1 / sizes.columns) +
                        (A_.has_one_sign() ? negligible_time : 0),
                    0};
        };
        std::vector<Priced> list;
        const bool has_sparse = Neighbours::can_hold(A_.rows, A_.entries);
        if (A_.is_dense) {
            if (is_definite_ && A_.statistics.negative == 0) list.push_back(with("cholesky"));
            list.push_back(with("lu"));
        }
        if (!has_sparse || (A_.is_dense && A_.rows > 5000)) return list;

        sizes.fill = {sizes.entries / 2,
                      sizes.entries * sizes.entries / std::max(4 * sizes.rows, 1.0)};
        const double without_fill = with("direct").cost;
        // This is the fill of a 2-D mesh, which few matrices beat. A dominant diagonal needs no
        // factors for one column.
        sizes.fill = {2 * sizes.entries, 10 * sizes.rows * std::sqrt(sizes.rows)};
        const double of_flat_mesh = with("direct").cost;
        // Their true cost matters only if they may win, or may cut the other way short.
        const double wanted =
            surest.patience * surest.step / (surest.config.kind() == "cg" ? lenience_for_cg : 1);
        const bool matters = surest.patience == 0 || without_fill < 2 * std::max(rival, wanted);
        if (!A_.is_dense && (A_.statistics.radius > 0.9 || sizes.columns > 1) && matters) {
            const auto may_win = [&](double margin) {
                return with("direct").cost < margin * favour_for_factors * rival;
            };
            // A glance may be a few times off, and a guess far too high, but hardly too low.
            const std::optional<Fill> glanced = estimate_fill(FillDepth::glance);
            sizes.fill = glanced.value_or(sizes.fill);
            const double ordering =
                sizes.factors_on_gpu
                    ? of_flat_mesh
                    : seconds_on_host({.lookups = lookups_to_order * sizes.entries});
            // The host orders on one thread, while a large iteration has all of them.
            const bool is_serial = !device_.is_cuda() && glanced && A_.entries > 1 << 23;
            const bool affords_ordering = !is_serial && ordering <= analysis_share * rival;
            // A GPU's guess is a dissection, which costs half as much as small factors.
            if (affords_ordering || may_win(device_.is_cuda() ? 1 : 3)) {
                sizes.fill = estimate_fill(FillDepth::guess).value();
                if (!sizes.factors_on_gpu && with("direct").cost > rival && affords_ordering)
                    sizes.fill = std::min(sizes.fill, estimate_fill(FillDepth::count).value(),
                                          [](Fill a, Fill b) { return a.flops < b.flops; });
            }
        }
        list.push_back(with(A_.is_dense ? "sparse-lu(allow_singular=true)" : "direct"));
        return list;
    }

private:
    bool suits_multigrid() const {
        return A_.has_entries && A_.has_one_sign() && !A_.has_turned_signs && !A_.is_dense &&
               (A_.is_distributed || A_.rows < INT32_MAX) &&
               (A_.is_like_diffusion() || A_.has_modes ||
                A_.nodes.elliptic_count() == A_.nodes.size);
    }
    Priced priced(const Config& method, const Config& pc, double iterations,
                  double patience = 0) const {
        const Config config = method.with_child("pc", pc);
        const Price price = price_of(config, sizes_, device_);
        return {config, price.set_up + iterations * price.iteration, price.iteration, patience};
    }

    std::vector<Priced> with_multigrid() const {
        const Config cycle = multigrid_for(A_);
        // Constants miss the rotations of a solid.
        const bool misses_modes = A_.nodes.size > 1 && !A_.has_modes;
        const double cycles = misses_modes ? 80 : 25;
        const Priced indefinite = priced("gmres(restart=100)", cycle, cycles, 6 * cycles);
        if (A_.is_complex_symmetric) return {indefinite};
        if (!is_definite_) return {priced("bicgstab", cycle, cycles / 2, 75)};
        // Above its first few modes, a body still suits the hierarchy that CG has left.
        std::vector<Priced> list{priced("cg", cycle, cycles, 6 * cycles), indefinite};
        list[1].cost = list[0].cost;
        list[1].awaits_indefinite = true;
        if (!A_.has_modes && A_.statistics.radius > 1.01 && A_.nodes.size <= 6) {
            list.push_back(
                priced("cg", on_nodes(A_, "amg(found_vectors=3)"), 12 * cycles, HUGE_VAL));
        }
        return list;
    }
    /// The elliptic fields need multigrid, and those that are carried along only a good smoother.
    std::vector<Priced> for_coupled_nodes() const {
        const bool is_local =
            A_.nodes.elliptic == 0 && (A_.nodes.carry_a_field() || !A_.is_like_diffusion());
        const Priced local = priced("bicgstab", on_nodes(A_, "block-ilu", "block_size"),
                                    is_local ? 60 : std::pow(A_.rows, 0.45), 1000),
                     cpr = priced("bicgstab", on_nodes(A_, "cpr"), 40, 300),
                     by_fields = priced("gmres(restart=50)", multigrid_for(A_), 50, 300),
                     second = without_restarts(by_fields);
        if (is_local) return {local, second};
        if (A_.nodes.have_a_pressure()) return {cpr, local};
        // A diagonal entry may only look like a zero beside those of a field in far smaller units.
        if (!A_.has_full_diagonal()) return {second, cpr, local};
        // Only BiCGSTAB is not misled by rows in different units.
        if (A_.statistics.has_uneven_rows()) return {second, by_fields, local};
        return {by_fields, second, local};
    }
    /// GMRES forgets a few slow modes at each restart, and stalls where rows in other units hide
    /// its progress. BiCGSTAB does neither, and finds the preconditioner built.
    Priced without_restarts(const Priced& gmres) const {
        Priced second = priced("bicgstab", gmres.config.child("pc"), 0, gmres.patience);
        second.cost = gmres.cost;
        return second;
    }

    /// A dominant diagonal bounds the condition number. Otherwise the count grows with the width of
    /// the mesh, which lies between the square and the cube root of its rows.
    double products_with_jacobi() const {
        const auto rows = static_cast<double>(A_.rows);
        if (!A_.has_one_sign() || A_.has_turned_signs) return 30 * std::sqrt(rows);
        const bool is_elliptic =
            A_.is_like_diffusion() || A_.has_modes || A_.nodes.elliptic_count() == A_.nodes.size;
        const double usual = A_.has_hubs() ? 300 : (is_elliptic ? 3 : 1) * std::pow(rows, 0.45);
        const double radius = A_.statistics.radius;
        return radius < 1 ? std::min(usual, 9 * std::sqrt((1 + radius) / (1 - radius))) : usual;
    }

    const Traits& A_;
    const Inputs& inputs_;
    const Device& device_;
    Sizes sizes_;
    bool is_definite_;
};

bool has_levels(const Priced& own) {
    return any_node(own.config, [](const Config& node) {
        return node.kind() == "amg" || node.kind() == "split" || node.kind() == "damped";
    });
}

/// An attempt may take as long as the next way is expected to, and never longer than the factors.
/// `list` ends with the last candidate that has a price.
double budget_of(std::span<const Priced> list, std::size_t k, double factors, double fair,
                 bool is_flat) {
    if (k + 1 >= list.size()) return fair;
    const Priced& own = list[k];
    double seconds = std::max(list[k + 1].cost, own.patience * own.step);
    const bool is_cg = own.config.kind() == "cg";
    // A solve is cut off at twice its budget. The factors' cost is rough, and never cuts below what
    // a solve with patience is expected to take. Plain CG is slowest to show its speed.
    const double most = own.patience > 0 ? std::max(factors / 2, 2 * own.cost)
                        : std::ranges::any_of(list.first(k), has_levels)
                            ? second_chance * factors / 2
                            : (is_cg ? 0.8 : 0.5) * factors;
    if (own.cost < favour_for_factors * factors || own.patience == HUGE_VAL)
        seconds = std::min(seconds, most);
    // Where the factors stay small, the mesh is too wide for plain CG to gather speed in time.
    if (is_cg && (own.patience > 0 || !is_flat)) seconds *= lenience_for_cg;
    return seconds == HUGE_VAL ? fair : std::min(1e9, seconds / std::max(own.step, 1e-12));
}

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
                                    const FillEstimator& estimate_fill, Index columns) {
    const Sizes sizes{
        .rows = static_cast<double>(A.rows),
        .entries = static_cast<double>(A.entries),
        .scalar_bytes = static_cast<double>(scalar_bytes),
        .is_complex = is_complex,
        .is_hermitian = A.is_hermitian || A.is_complex_symmetric,
        .has_full_diagonal = A.has_full_diagonal(),
        .factors_on_gpu = estimate_fill && A.is_square && A.has_entries && factors_on_gpu(device),
        .columns = static_cast<double>(columns)};
    const auto fair = static_cast<Index>(1000 + 30 * std::sqrt(static_cast<double>(A.rows)));
    if (!A.is_square) return for_least_squares(A, sizes, device, estimate_fill ? fair : 0);
    const Ranking ranking(A, inputs, device, sizes);
    std::vector<Priced> list = ranking.likely();
    const auto surest = std::ranges::find_if(list, has_levels);
    const std::vector<Priced> direct =
        estimate_fill ? ranking.direct(surest != list.end() && A.has_one_sign() ? *surest : list[0],
                                       estimate_fill)
                      : std::vector<Priced>();
    // Small factors are a better second try than the same preconditioner without restarts.
    if (A.has_small_separators)
        std::erase_if(list, [](const Priced& own) {
            return own.config.kind() == "bicgstab" && own.config.child("pc").kind() == "split";
        });
    if (!direct.empty()) {
        const auto dearer = std::ranges::find_if(list, [&](const Priced& other) {
            return favour_for_factors * other.cost > direct[0].cost;
        });
        list.insert(dearer, direct.begin(), direct.end());
    }
    if (const auto waves = ranking.for_waves();
        waves && (direct.empty() || favour_for_factors * waves->cost < direct[0].cost))
        list.insert(std::ranges::find_if_not(list, has_levels), *waves);
    if (const auto asked = ranking.from_inputs()) list.insert(list.begin(), *asked);
    const std::vector<Priced> unlikely = ranking.unlikely();
    const std::size_t priced = list.size();
    list.insert(list.end(), unlikely.begin(), unlikely.end());

    // After the factorization has failed, each gets a fair number of iterations.
    std::vector<Candidate> candidates;
    for (std::size_t k = 0; k < list.size(); ++k) {
        const Priced& own = list[k];
        if (std::ranges::count(candidates, own.config, &Candidate::config) > 0) continue;
        const auto budget = static_cast<Index>(
            budget_of(std::span(list).first(priced), k, direct.empty() ? HUGE_VAL : direct[0].cost,
                      static_cast<double>(fair), A.has_small_separators));
        // Nothing that follows would beat CG where it applies, and it soon shows where it does not.
        const bool is_best_left = k + 1 >= priced && own.config.kind() == "cg";
        const bool is_watched = estimate_fill && A.has_entries && own.step > 0 && !is_best_left;
        candidates.push_back(
            {own.config, is_watched ? std::max(budget, least_budget) : 0, own.awaits_indefinite});
    }
    if (A.can_be_assembled && estimate_fill) {
        // BiCGSTAB has no budget, since nothing says how dear the factors would be.
        candidates.back().budget = fair;
        candidates.push_back({"fgmres(pc=assembled(direct), restart=10)"});
    }
    return candidates;
}

}  // namespace krylith::detail
