// Puts the ranking's solvers into the places where a config says `auto`.

#include <algorithm>

#include <krylith/findings.hpp>

#include "formats/matrix_impl.hpp"
#include "formats/offered.hpp"
#include "solvers/auto/blocks.hpp"
#include "solvers/auto/plan.hpp"
#include "solvers/config/building.hpp"
#include "solvers/direct/factorizer.hpp"
#include "solvers/krylov/solver_impl.hpp"
#include "vectors/terms.hpp"

namespace krylith {
namespace detail {
namespace {

bool is_unsymmetric(const Config& pc) {
    return any_node(pc, [](const Config& node) {
        return node.kind() == "block-ilu" || node.kind() == "damped";
    });
}

/// For a method that the user named: the first of the ranking's that it can work with.
Config preconditioner_for(const std::string& method, const Traits& A,
                          const std::vector<Candidate>& ranked) {
    if (kind_named(method).is_exact) return "none";
    if (method == "lsmr") return A.has_uneven_columns ? "column-scaling" : "none";
    const bool needs_definite = kind_named(method).needs.hermitian;
    const bool splits = std::ranges::any_of(
        ranked, [](const Candidate& own) { return own.config.child("pc").kind() == "split"; });
    for (const Candidate& candidate : ranked) {
        Config pc = candidate.config.child("pc");
        if (pc.kind() == "split" && needs_definite) {
            if (method == "minres" && &candidate == ranked.data())
                return pc.with_value("form", "diagonal");
        } else if (pc.kind() == "none" && !needs_definite) {
            // It was ranked for MINRES, and a restarted method would stall without a
            // preconditioner.
            return splits ? "split" : A.has_full_diagonal() ? "jacobi" : "none";
        } else if (pc.kind() == "jacobi" && !needs_definite && A.nodes.are_like_a_solid()) {
            return multigrid_for(A);
        } else if (!needs_definite || !is_unsymmetric(pc)) {
            return pc;
        }
    }
    return "none";
}

/// Without `explains_order`, it says only what the matrix is like.
std::string reason_for(const Traits& A, bool complex, const Config& first, bool explains_order) {
    if (first.kind() == "augmented-lu")
        return "the matrix is not square, and its rows differ much in size";
    if (!A.is_square)
        return A.has_uneven_columns
                   ? "the matrix is not square, and its columns differ much in size"
                   : "the matrix is not square";
    if (A.has_only_diagonal) return describe(A, complex) + "; only its diagonal is known";
    if (!A.has_entries) return "the operator has no entries to look at";
    std::string words = describe(A, complex);
    if (!explains_order) return words;
    const auto has = [&](const char* kind) {
        return any_node(first, [&](const Config& node) { return node.kind() == kind; });
    };
    if (has("split"))
        return words + "; it has the blocks of a saddle point, so a field split comes first";
    if (has("hiptmair-xu"))
        return words + "; a discrete gradient was given, so Hiptmair-Xu comes first";
    return text(words, "; ",
                has_factors(first) ? "a factorization"
                : has("damped")    ? "multigrid on damped waves"
                : has("cpr")       ? "CPR"
                : has("block-ilu") ? "an incomplete factorization by blocks"
                : has("amg")       ? "multigrid"
                                   : "a plain iteration",
                " is expected to be fastest");
}

/// Puts a preconditioner in the place of each `auto`, given the nearest method above it. It gets
/// the values of that `auto`, and else those of `root`.
Config filled(const Config& config, const std::string& method, const Config& root,
              const std::function<Config(const std::string&)>& preconditioner) {
    if (config.kind() == "auto")
        return with_values_of(with_values_of(preconditioner(method), root), config);
    // The children of these work on other matrices than the one that was looked at.
    const bool has_own_matrices = config.kind() == "split" || config.kind() == "hiptmair-xu" ||
                                  config.kind() == "cpr" || config.kind() == "damped" ||
                                  config.kind() == "amg";
    Config whole = config;
    for (const auto& [key, child] : children_of(config)) {
        Config usual = config.kind() == "amg" ? "jacobi" : Config(config.kind()).child(key);
        Config chosen =
            filled(child, is_solver(config) ? config.kind() : method, root,
                   has_own_matrices ? [&](const std::string& /*method*/) { return usual; }
                                    : preconditioner);
        if ((config.kind() == "interleave" || config.kind() == "pad") && child.kind() == "auto" &&
            chosen.kind() == config.kind())
            chosen = chosen.child("inner");
        if (config.kind() == "single" && chosen.kind() == "none") return chosen;
        whole = whole.with_child(key, chosen);
    }
    return whole;
}

bool is_exact(const Config& pc) {
    return pc.kind() == "single" ? is_exact(pc.child("inner")) : kind_named(pc.kind()).is_exact;
}

template <Scalar T>
bool has_given_solver(const Config& pc, const Inputs& inputs) {
    return any_node(pc, [&](const Config& node) {
        if (node.kind() != "given") return false;
        const auto* any = std::get_if<AnyOperator>(&inputs.all().at(input_of_given(node)));
        const auto* op = any != nullptr ? std::get_if<Operator<T>>(any) : nullptr;
        return op != nullptr && dynamic_cast<const SolverImpl<T>*>(&op->impl()) != nullptr;
    });
}

template <Scalar T>
std::optional<Fill> estimate_fill(const SystemMatrix<T>& A, FillDepth depth) {
    Structure& known = A.structure();
    const auto pattern = [&] { return storage_of(A.block()).pattern(); };
    if (depth == FillDepth::glance) {
        if (!known.glanced_fill) known.glanced_fill = glance_at_fill(*pattern());
        return *known.glanced_fill;
    }
    const bool counts = depth == FillDepth::count;
    // The factorization then finds its order ready.
    if (factors_on_gpu(A.device()) && A.rows() >= least_rows_to_dissect) {
        if (!known.guessed_fill)
            known.guessed_fill =
                dissect_once(known.dissection, *pattern(), kernels::Array<int>(A.device())).fill;
        return *known.guessed_fill;
    }
    if (!known.guessed_fill) known.guessed_fill = guess_fill(Neighbours(*pattern()));
    if constexpr (built_with_eigen) {
        if (counts && !known.counted_fill) {
            const Neighbours own(*pattern());
            known.counted_fill =
                count_fill(own, minimum_degree_order(own), 30 * known.guessed_fill->entries);
        }
    }
    return counts && known.counted_fill ? *known.counted_fill : *known.guessed_fill;
}

template <Scalar T>
std::optional<Fill> fill_unless_memory_runs_out(const SystemMatrix<T>& A, FillDepth depth) {
    try {
        return estimate_fill(A, depth);
    } catch (const std::bad_alloc&) {
    } catch (const Error& error) {
        if (error.kind() != Error::Kind::out_of_memory) throw;
    }
    // Where the graph does not fit, the factors cannot: they go to the end of the list.
    const auto rows = static_cast<double>(A.rows());
    return Fill{rows * rows, rows * rows * rows};
}

/// No rank has the graph to estimate from, so a distributed matrix is taken for a 3-D mesh.
Fill fill_of_a_solid(double rows, double entries) {
    return {entries * std::cbrt(rows), 2 * entries * rows};
}

Config with_projection(const Config& solver, const Traits& A, const Inputs& inputs) {
    if (!inputs.has("null_space") || !A.is_square || takes_input(solver, "null_space"))
        return solver;
    return solver.with_child("pc", Config("project").with_child("inner", solver.child("pc")));
}

/// The candidate, around what the user's `root` fixes.
Config completed(const Config& root, const Config& candidate, bool needs_flexible, const Traits& A,
                 const Inputs& inputs) {
    Config method = candidate;
    if (needs_flexible && !kind_named(candidate.kind()).is_flexible)
        method = with_values_of(candidate.kind() == "cg" ? "fcg" : "fgmres", candidate);
    const Config pc = filled(root.child("pc"), method.kind(), root,
                             [&](const std::string& /*method*/) { return candidate.child("pc"); });
    return with_projection(with_values_of(method, root).with_child("pc", pc), A, inputs);
}

Choice choice_of(const SolverPlan& plan) {
    Choice choice{{}, plan.reason};
    for (const Candidate& candidate : plan.candidates) choice.configs.push_back(candidate.config);
    return choice;
}

}  // namespace

bool leaves_a_choice(const Config& config) {
    return any_node(config, [](const Config& node) { return node.kind() == "auto"; });
}

bool has_factors(const Config& config) {
    return any_node(config, [](const Config& node) { return kind_named(node.kind()).is_exact; });
}

template <Scalar T>
Sizes sizes_for(const Operator<T>& A, const Config& solver, const Inputs& inputs) {
    Sizes sizes{static_cast<double>(A.range().global_rows()), 0, sizeof(T), is_complex<T>};
    std::vector<Term<T>> terms;
    list_terms<T>({A}, terms);
    for (const Term<T>& term : terms) {
        const auto matrix = SystemMatrix<T>::of(term.op);
        sizes.entries += matrix ? static_cast<double>(matrix->entries()) : sizes.rows;
    }
    const auto matrix = SystemMatrix<T>::of(A);
    const auto given = find_key_throughout(solver, "unknowns_per_node").value_or(Index{0});
    const int size = sizes.node_size = std::max(static_cast<int>(std::get<Index>(given)), 1);
    const bool has_modes = inputs.has("near_null_space") || inputs.has("coordinates");
    sizes.near_null_vectors = has_modes ? size * (size + 1) / 2 : size;
    if (!has_factors(solver)) return sizes;
    sizes.factors_on_gpu = factors_on_gpu(A.device());
    sizes.fill = fill_of_a_solid(sizes.rows, sizes.entries);
    if (!matrix || A.range().global_rows() != A.domain().global_rows()) return sizes;
    const Properties properties = matrix->properties();
    sizes.is_hermitian = properties.is_hermitian;
    sizes.has_full_diagonal = properties.rows.zero == 0;
    if (matrix->is_dense()) {
        sizes.fill = {sizes.entries / 2, sizes.entries * sizes.rows / 3};
    } else if (!matrix->is_distributed() && Neighbours::can_hold(A.rows(), matrix->entries())) {
        // A glance costs little beside the factors, and gives the same whatever was asked before.
        sizes.fill = fill_unless_memory_runs_out(*matrix, FillDepth::glance).value_or(sizes.fill);
    }
    return sizes;
}

template <Scalar T>
SolverPlan make_plan(const Operator<T>& A, const Config& config, const Inputs& inputs,
                     Index columns) {
    const Config root = as_solver(config), pc = root.child("pc");
    require_buildable(A, root, inputs);
    if (!leaves_a_choice(root)) return {{{root}}, "as asked"};
    // Around a factorization, GMRES confirms the residual, and refines x where that is needed.
    if (root.kind() == "auto" && is_exact(pc))
        return {{{with_values_of("fgmres", root).with_child("pc", pc)}}, "as asked"};

    Traits traits = traits_of(A, inputs);
    const bool is_free = root.kind() == "auto" && pc.kind() == "auto";
    FillEstimator fill_of_A;
    if (is_free) {
        fill_of_A = [&](FillDepth depth) -> std::optional<Fill> {
            if (traits.is_distributed)
                return fill_of_a_solid(static_cast<double>(traits.rows),
                                       static_cast<double>(traits.entries));
            const auto fill = fill_unless_memory_runs_out(SystemMatrix<T>::of(A).value(), depth);
            traits.has_small_separators =
                fill && traits.rows > 1000 && fill->flops < 5 * std::pow(traits.entries, 1.5);
            return fill;
        };
    }
    std::vector<Candidate> ranked =
        rank_solvers(traits, inputs, A.device(), sizeof(T), is_complex<T>, fill_of_A, columns);
    SolverPlan plan{{}, "", traits};
    if (root.kind() != "auto") {
        const Config whole = filled(root, root.kind(), Config(), [&](const std::string& method) {
            return preconditioner_for(method, traits, ranked);
        });
        plan.candidates.push_back({with_projection(whole, traits, inputs)});
    } else {
        // Around the user's preconditioner, a method that was ranked for a split's sake has no
        // place.
        if (!leaves_a_choice(pc))
            std::erase_if(ranked, [](const Candidate& own) {
                return own.config.child("pc").kind() == "split";
            });
        const bool needs_flexible = varies(pc) || has_given_solver<T>(pc, inputs);
        for (Candidate& candidate : ranked) {
            candidate.config = completed(root, candidate.config, needs_flexible, traits, inputs);
            candidate.awaits_indefinite = candidate.awaits_indefinite && leaves_a_choice(pc);
            if (std::ranges::count(plan.candidates, candidate.config, &Candidate::config) == 0)
                plan.candidates.push_back(candidate);
        }
    }
    plan.reason = reason_for(traits, is_complex<T>, plan.candidates[0].config, leaves_a_choice(pc));
    if (columns > 1) plan.reason += text(" for ", columns, " columns");
    // Ranks whose devices or libraries differ might still have ranked otherwise.
    std::string listed;
    for (const Candidate& own : plan.candidates)
        listed += A.range().distribution() ? text(to_string(own.config), own.budget) : "";
    const Collective checked(A.range(), "choose", {checksum("a checksum of the choice", listed)},
                             [] {});
    return plan;
}

template <class T>
Findings findings_of(const Matrix<T>& A) {
    SolverPlan plan = make_plan<T>(A, {}, {});
    const Traits traits = plan.traits.value_or(Traits{});
    plan.reason += describe_blocks(A, traits);
    const RowStatistics& statistics = traits.statistics;
    return {traits.is_hermitian,
            statistics.positive,
            statistics.negative,
            statistics.zero,
            statistics.empty,
            statistics.non_finite,
            std::ldexp(1.0, statistics.log2_spread()),
            traits.nodes.size,
            choice_of(plan)};
}

}  // namespace detail

template <class T>
Choice choose(const Operator<T>& A, const Config& config, const Inputs& inputs) {
    return detail::choice_of(detail::make_plan(detail::Offered<T>::around(A), config, inputs));
}

#define KRYLITH_INSTANTIATE(T)                                                                  \
    template detail::Findings detail::findings_of(const Matrix<T>&);                            \
    template Choice choose(const Operator<T>&, const Config&, const Inputs&);                   \
    template detail::Sizes detail::sizes_for(const Operator<T>&, const Config&, const Inputs&); \
    template detail::SolverPlan detail::make_plan(const Operator<T>&, const Config&,            \
                                                  const Inputs&, Index);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
