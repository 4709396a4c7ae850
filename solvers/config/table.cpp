// Every kind of the library, declared once. The parser, the help, the manual's tables, every front
// end and the tests' loops read this. A new option is a member of its struct, and a line here.

#include <krylith/direct.hpp>
#include <krylith/krylov.hpp>

#include "formats/sparse/assembled.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/config/building.hpp"
#include "solvers/direct/least_squares.hpp"
#include "solvers/fields/builders.hpp"
#include "solvers/fields/waves.hpp"
#include "solvers/multigrid/dense_inverse.hpp"
#include "solvers/precond/builders.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/transform/on_blocks.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith::detail {
namespace {

constexpr Needs hermitian{.hermitian = true}, definite{.hermitian = true, .definite = true},
    entries{.entries = true}, entries_of_all_ranks{.entries = true, .diagonal = true},
    definite_entries{.entries = true, .hermitian = true, .definite = true};

struct BlockJacobiOptions {
    int block_size = 0;
};

template <template <Scalar> class Method, Scalar T>
Kind<T> method(const char* name, const char* help, bool is_flexible = false) {
    const auto make = [](const Operator<T>& A, const std::optional<Operator<T>>& M,
                         const SolveOptions& options) -> Solver<T> {
        return M ? Method<T>(A, *M, options) : Method<T>(A, options);
    };
    return Kind<T>::method(name, help, make, is_flexible);
}

/// A method with so many products an iteration, and so many kernels that move so many vectors.
template <int products, int launches, int vectors>
Effort iteration(const Sizes& A, const Config& /*config*/) {
    return {.step = A.passes(launches, vectors), .products = products};
}

/// A refresh that reads little more than the diagonal, or that cannot be put off.
Effort always_worth_a_refresh(const Sizes& A, const Config& /*config*/) {
    return {.refresh = A.passes(1, 2)};
}

template <Scalar T>
Kind<T> restarted(Kind<T> kind) {
    const auto effort = [](const Sizes& A, const Config& config) {
        // Each iteration reads its basis twice or more, which is half full in the mean.
        const auto restart =
            std::get<Index>(config.value("restart").value_or(Index{SolveOptions().restart}));
        return Effort{.step = A.passes(6, 15 + 1.2 * static_cast<double>(restart)), .products = 1};
    };
    return kind.effort(effort).key("restart", &SolveOptions::restart, "iterations between restarts",
                                   {1});
}

template <Scalar T>
Kind<T> incomplete(Kind<T> kind) {
    return kind
        .key("sweeps", &FactorOptions::sweeps,
             "Jacobi sweeps in place of each triangular solve; 0 solves exactly",
             {.most = 1000, .by_default = "2 on a GPU, 0 on the host"})
        .key("shift", &FactorOptions::shift,
             "the diagonal is multiplied by 1 + shift before the factorization");
}

template <Scalar T, bool only_pivots>
Kind<T> incomplete_by_blocks(const char* help) {
    Kind<T> kind(BlockIluOptions{.only_pivots = only_pivots}.name(), help,
                 [](const BuildContext<T>& at) {
                     auto options = at.template options<BlockIluOptions>();
                     options.only_pivots = only_pivots;
                     return make_block_ilu(rows_of(at), options);
                 });
    return kind.needs(entries_of_all_ranks)
        .effort(effort_of_block_ilu)
        .key("block_size", &BlockIluOptions::block_size,
             "consecutive rows that form a node; 0 finds them from the matrix", {0, 8})
        .key("colours", &BlockIluOptions::colours,
             "eliminate in the order of a colouring on the host too, as a GPU always does");
}

template <Scalar T>
Kind<T> factorization(Kind<T> kind) {
    using Options = SparseDirectOptions;
    return kind.exact().key("max_bytes", &Options::max_bytes, "refuse factors that would take more",
                            {.by_default = "the GPU's free memory, or 80% of the host's"});
}

template <template <Scalar> class Factors, Scalar T>
Kind<T> sparse_direct(const char* name, const char* help, EffortFunction effort,
                      const Needs& needs) {
    using Options = SparseDirectOptions;
    Kind<T> kind(name, help, [](const BuildContext<T>& at) -> Operator<T> {
        return Factors<T>(at.matrix(), at.template options<Options>());
    });
    return factorization(
               kind.key("allow_singular", &Options::allow_singular,
                        "take a singular matrix too, and leave it to the solver above to confirm x")
                   .key("on_host", &Options::on_host,
                        "factor on the host, even where cuDSS could on the GPU"))
        .key("triangle", &Options::triangle, {"both", "lower", "upper"},
             "the part of a Hermitian matrix that is stored")
        .effort(effort)
        .needs(needs);
}

/// The inputs are not passed on: they have the rows of the finest level.
template <Scalar T>
typename AmgOptions<T>::OperatorFunction on_each_level(const Config& part) {
    if (part.kind() == "auto") return {};
    return [part](const Matrix<T>& A) { return build_operator<T>(A, part, Inputs()); };
}

template <Scalar T>
Operator<T> build_amg(const BuildContext<T>& at) {
    auto options = at.template options<AmgOptions<T>>();
    options.smoother = on_each_level<T>(at.config().child("smoother"));
    options.coarse = on_each_level<T>(at.config().child("coarse"));
    if (!options.coarse && options.coarsest_rows > most_dense_rows)
        options.coarse = on_each_level<T>("sparse-lu(allow_singular=true)");
    if (options.single_precision && (options.smoother || options.coarse))
        return build_operator(
            at.op(),
            Config("single").with_child("inner", at.config().with_value("single_precision", false)),
            at.inputs());
    if (options.coarsening == AmgCoarsening::fields) return make_amg(rows_of(at), options);
    std::optional<MultiVector<T>> vectors =
        directions_input<T>(at.inputs(), "near_null_space", at.op().range());
    if (const auto points =
            vectors ? std::nullopt : coordinates_input(at.inputs(), at.op().range())) {
        const bool is_by_node =
            points->space().global_rows() * points->cols() == at.op().range().global_rows();
        if (is_by_node && !at.config().value("unknowns_per_node"))
            options.unknowns_per_node = static_cast<int>(points->cols());
        // With a dominant diagonal, the fields are no displacements that a rotation would mix.
        if (points->cols() > 1 && options.unknowns_per_node == points->cols() &&
            rows_of(at).properties().rows.radius > 1.1)
            vectors = Geometry<T>::rigid_body_modes(*points, at.op().range());
    }
    if (vectors) options.near_null_space = vectors->view();
    return make_amg(rows_of(at), options);
}

template <Scalar T>
Operator<T> build_single(const BuildContext<T>& at) {
    if constexpr (std::same_as<T, Double<T>>) {
        return transformed<T, Single<T>>(
            rows_of(at), at.inputs(), {},
            [&](const SystemMatrix<Single<T>>& narrow, const Inputs& inputs) {
                return build_operator<Single<T>>(narrow, at.config().child("inner"), inputs);
            });
    } else {
        return at.child("inner");
    }
}

template <Scalar T>
Operator<T> build_assembled(const BuildContext<T>& at) {
    const Operator<T> matrix = assembled(at.op());
    Operator<T> inner = at.child("inner", matrix);
    note_coverage(inner, at.op(), coverage_of(inner, matrix));
    return inner;
}

template <Scalar T>
Operator<T> build_given(const BuildContext<T>& at) {
    const std::string name = at.template options<GivenOptions>().input;
    const std::optional<Operator<T>> op = at.input_operator(name);
    if (!op) refuse("given: there is no input named ", name);
    return *op;
}

}  // namespace

template <Scalar T>
void declare_method_keys(Kind<T>& kind) {
    kind.child("pc", "none", "the preconditioner")
        .key("rtol", &SolveOptions::rtol,
             "stop when the residual is at most rtol times the norm of b",
             {.by_default = "1e-8, or 1e-5 in single precision"})
        .key("atol", &SolveOptions::atol, "stop when the residual is at most atol")
        .key("etol", &SolveOptions::etol,
             "also go on until the estimate of the relative error in x is at most etol; 0 leaves "
             "the residual alone to decide",
             {.by_default = "100 times the relative tolerance"})
        .key("max_iterations", &SolveOptions::max_iterations,
             "the limit for each column, over all restarts",
             {.by_default = "10 times the order, at most 100000"})
        .key("history", &SolveOptions::history,
             "keep the residual of every iteration in the report")
        .key("scaled", &SolveOptions::scaled,
             "also go on until the residual is small with each row scaled to its own size",
             {.by_default = "true, unless etol is 0"})
        .key("refresh", &SequenceOptions::refresh, {"auto", "never", "always", "rebuild"},
             "what a solve does to the preconditioner after A got new values; `auto` keeps, "
             "refreshes or rebuilds it, whichever is cheapest")
        .key("guess_from", &SequenceOptions::guess_from,
             "start from the best combination of the given x and so many earlier solutions",
             {0, SequenceOptions::most_guesses})
        .key("assume_linear", &NestingOptions::assume_linear,
             "your word that this inner solve is accurate enough for a method that is not flexible")
        .key("repartition", &NestingOptions::repartition,
             "on several ranks, solve with a copy of A whose rows are dealt out by its graph");
}

template <Scalar T>
std::vector<Kind<T>> own_kinds() {
    using At = const BuildContext<T>&;
    using Amg = AmgOptions<T>;
    return {
        Kind<T>("auto", "chosen from the matrix; it passes any kind's keys on to what it chooses",
                {})
            .child("pc", "auto", "the preconditioner, whichever method is chosen"),
        method<Cg, T>("cg", "conjugate gradients").needs(definite).effort(iteration<1, 2, 9>),
        method<SingleReductionCg, T>("sr-cg", "CG with one global sum an iteration, for many ranks")
            .needs(definite),
        method<FlexibleCg, T>("fcg", "CG for a preconditioner that varies", true).needs(definite),
        method<BlockCg, T>("block-cg",
                           "CG in which up to 8 right-hand sides share their directions")
            .needs(definite),
        method<Minres, T>("minres", "MINRES; its preconditioner is positive definite")
            .needs(hermitian)
            .effort(iteration<1, 3, 14>),
        method<Bicgstab, T>("bicgstab", "BiCGSTAB: two products an iteration, and little memory")
            .effort(iteration<2, 4, 18>),
        method<Idr, T>("idr", "IDR(s): one product an iteration")
            .effort(iteration<1, 6, 35>)
            .key("shadow_vectors", &SolveOptions::shadow_vectors, "the s of IDR(s)", {1, 8}),
        restarted(method<Gmres, T>("gmres", "restarted GMRES")),
        restarted(
            method<FlexibleGmres, T>("fgmres", "GMRES for a preconditioner that varies", true)),
        method<Lsmr, T>("lsmr", "least squares, for any shape")
            .effort(iteration<2, 4, 14>)
            .key("condition_limit", &SolveOptions::condition_limit,
                 "stop when the estimate of the condition number reaches this; 0 never does"),
        factorization(Kind<T>::method(
                          "augmented-lu",
                          "least squares by the host's LU of the augmented system; the shortest x",
                          [](const Operator<T>& A, const std::optional<Operator<T>>& M,
                             const SolveOptions& options) {
                              return make_augmented_lu(A, M, options,
                                                       options.own<SparseDirectOptions>());
                          }))
            .needs(entries)
            .effort(effort_of_augmented_lu),

        Kind<T>("none", "no preconditioner", [](At at) { return identity<T>(at.op().domain()); }),
        Kind<T>("jacobi", "the inverse of the diagonal",
                [](At at) { return make_jacobi<T>(at.op()); })
            .effort(always_worth_a_refresh)
            .needs({.diagonal = true}),
        Kind<T>("block-jacobi", "the inverses of diagonal blocks",
                [](At at) {
                    return block_jacobi(at.matrix(),
                                        at.template options<BlockJacobiOptions>().block_size);
                })
            .effort(always_worth_a_refresh)
            .needs(entries)
            .key("block_size", &BlockJacobiOptions::block_size,
                 "rows in a block; 0 takes the matrix's block size, or 4 where that is 1", {0, 32}),
        Kind<T>("chebyshev", "a polynomial in the Jacobi-scaled matrix",
                [](At at) {
                    return make_chebyshev<T>(at.op(), at.template options<ChebyshevOptions>());
                })
            .effort(always_worth_a_refresh)
            .needs({.diagonal = true, .hermitian = true, .definite = true})
            .key("degree", &ChebyshevOptions::degree, "products with A in each application",
                 {0, 1000})
            .key("ratio", &ChebyshevOptions::ratio,
                 "the largest eigenvalue over the least that the polynomial is fitted to",
                 {.least = 1, .excludes_least = true}),
        incomplete(Kind<T>("ilu0", "incomplete LU without fill",
                           [](At at) -> Operator<T> {
                               return ilu0(at.matrix(), at.template options<FactorOptions>());
                           }))
            .effort([](const Sizes& A, const Config& /*config*/) {
                return Effort{.step = A.product() * 3};
            })
            .needs(entries),
        incomplete(Kind<T>("ic0", "incomplete Cholesky without fill",
                           [](At at) -> Operator<T> {
                               return ic0(at.matrix(), at.template options<FactorOptions>());
                           }))
            .needs(definite_entries),
        incomplete_by_blocks<T, false>("incomplete LU without fill by blocks, with exact solves"),
        incomplete_by_blocks<T, true>(
            "the same with only the pivots changed, which is sooner set up"),
        Kind<T>("fsai", "a factorized sparse approximate inverse",
                [](At at) { return fsai(at.matrix(), at.template options<FsaiOptions>()); })
            .needs(definite_entries)
            .key("max_row_entries", &FsaiOptions::max_row_entries,
                 "the most entries in a row of its factor", {1, 64}),
        Kind<T>("amg", "one cycle of algebraic multigrid", build_amg<T>)
            .effort(effort_of_amg)
            .needs(entries_of_all_ranks)
            .child("smoother", "auto",
                   "an approximate inverse on each level; `auto` is a diagonal one, or `block-ilu` "
                   "with `fields`")
            .child("coarse", "auto",
                   "the solver of the last level; `auto` is dense up to 2048 `coarsest_rows`, and "
                   "else `sparse-lu`")
            .key("coarsening", &Amg::coarsening, {"auto", "aggregation", "classical", "fields"},
                 "`auto` is `classical` where convection leads, and `fields` or `cpr` for "
                 "unsymmetric nodes")
            .key("cycle", &Amg::cycle, {"auto", "v", "w"},
                 "`w` visits each coarse level twice, and `auto` the top ones on a large grid with "
                 "jumps or anisotropy")
            .key("unknowns_per_node", &Amg::unknowns_per_node,
                 "consecutive rows that form a node, and stay together; 0 takes the matrix's block "
                 "size",
                 {0, 16})
            .key("strength", &Amg::strength,
                 "a connection is weak below this share of the strongest of both its nodes", {0, 1})
            .key("smoothing_steps", &Amg::smoothing_steps,
                 "steps before and after each coarse correction",
                 {.least = 1,
                  .most = 100,
                  .by_default = "2 or 3 where A is Hermitian; else 4, or 1 to 3 with `classical`"})
            .key("coarsest_rows", &Amg::coarsest_rows, "coarsening ends at this many rows", {1})
            .key(
                "found_vectors", &Amg::found_vectors,
                "near-null vectors to find from the matrix, beside the given ones or the constants",
                {0, 15})
            .key("single_precision", &Amg::single_precision, "the same as `single(amg)`")
            .key("round_levels", &Amg::round_levels,
                 "rounds the finished levels to single precision, unless that would do harm",
                 {.by_default = "true under `cg`, `fcg` and `fgmres`"})
            .input("near_null_space",
                   "1 to 16 vectors that A nearly annihilates; by default a constant for each "
                   "unknown of a node",
                   InputRole::unknowns)
            .input("coordinates",
                   "a row for each node or each unknown; they give the rigid-body modes where a "
                   "node has an unknown for each dimension"),
        Kind<T>("split", "a block preconditioner for a system with several fields", build_split<T>)
            .effort(effort_of_split)
            .needs(entries_of_all_ranks)
            .transform({})
            .child("primal", "auto",
                   "for the block of all fields but the one that is split off; `auto` is `amg`, "
                   "another `split`, or for a diagonal `jacobi`")
            .child("dual", "auto",
                   "for the matrix that stands in for the Schur complement; `auto` is `amg`, or "
                   "for a diagonal `jacobi`")
            .key("form", &SplitOptions::form, {"triangular", "diagonal"},
                 "the blocks that it keeps; MINRES needs `diagonal`")
            .key("schur", &SplitOptions::schur,
                 {"auto", "mass", "diagonal", "commutator", "block", "lumped", "augmented"},
                 "what stands in for the Schur complement")
            .key("field", &SplitOptions::field, "the label of the field that is split off",
                 {.by_default = "that of the constraints, or else the highest"})
            .input("fields",
                   "a label for each row; by default the rows with a zero diagonal, or with the "
                   "rarer sign, are split off")
            .input("pressure_mass",
                   "the mass matrix of the field that is split off, divided by the viscosity",
                   InputRole::like_matrix),
        Kind<T>("cpr",
                "multigrid for the one elliptic field of each node, and then a smoother for all",
                build_cpr<T>)
            .effort(effort_of_cpr)
            .needs(entries_of_all_ranks)
            .transform({})
            .child("pressure", "amg",
                   "for the elliptic field, once the others are decoupled from it")
            .child("smoother", "block-ilu", "for the whole system")
            .key("unknowns_per_node", &CprOptions::unknowns_per_node,
                 "consecutive rows that form a node; 0 finds them from the matrix", {0, 8})
            .key("field", &CprOptions::field, "the pressure's place in a node, from 0",
                 {.by_default = "the first field that is elliptic"}),
        Kind<T>("interleave",
                "its child, on a copy of A in which fields that follow each other are interleaved",
                build_interleaved<T>)
            .needs(entries)
            .child("inner", "auto", "a preconditioner or a solver")
            .key("unknowns_per_node", &InterleaveOptions::unknowns_per_node,
                 "how many the fields are; 0 finds them from the matrix", {0, 16}),
        Kind<T>("pad",
                "its child, on a copy of A to which rows are added until all nodes are whole",
                build_padded<T>)
            .needs(entries)
            .child("inner", "auto", "a preconditioner or a solver")
            .key("unknowns_per_node", &PadOptions::unknowns_per_node,
                 "consecutive rows that form a node; 0 finds them from the matrix", {0, 16})
            .key("first_row", &PadOptions::first_row, "a row at which a node begins, from 0",
                 {.least = 0, .by_default = "0, or that of the nodes that were found"}),
        Kind<T>("damped", "its child, on a copy of a complex wave equation in which waves die out",
                build_damped<T>)
            .needs(entries_of_all_ranks)
            .child("inner", "amg(coarsening=aggregation, smoothing_steps=2)",
                   "a preconditioner or a solver")
            .key("shift", &DampedOptions::shift,
                 "the imaginary mass that is added, over the real one", {0}),
        Kind<T>("hiptmair-xu",
                "auxiliary spaces for curl-curl problems on lowest-order edge elements",
                build_hiptmair_xu<T>)
            .effort(effort_of_hiptmair_xu)
            .needs({.entries = true, .diagonal = true, .hermitian = true, .definite = true})
            .child("nodal", "amg", "for each of the problems on the vertices")
            .child("smoother", "chebyshev(degree=1, ratio=10)", "on the edges")
            .input("gradient", "a row for each edge, with 1 and -1 at its two vertices")
            .input("coordinates", "a row for each column of the gradient"),
        Kind<T>("column-scaling", "one over the norm of each column, for least squares",
                [](At at) { return ColumnScaling<T>::make(at.matrix()); })
            .effort(always_worth_a_refresh),
        sparse_direct<Direct, T>("direct",
                                 "the inverse, by the cheapest factorization that suits A",
                                 effort_of_direct, entries),
        sparse_direct<SparseLu, T>("sparse-lu", "the inverse, by sparse LU", effort_of_sparse_lu,
                                   entries),
        sparse_direct<SparseCholesky, T>("sparse-cholesky", "the inverse, by sparse Cholesky",
                                         effort_of_sparse_cholesky, definite_entries),
        sparse_direct<SparseLdl, T>("sparse-ldl", "the inverse, by sparse L D L^H",
                                    effort_of_sparse_cholesky,
                                    {.entries = true, .hermitian = true}),
        Kind<T>("lu", "the inverse, by LU of a dense copy",
                [](At at) -> Operator<T> { return Lu(at.matrix()); })
            .effort(effort_of_lu)
            .needs(entries)
            .exact(),
        Kind<T>("cholesky", "the inverse, by Cholesky of a dense copy",
                [](At at) -> Operator<T> { return Cholesky(at.matrix()); })
            .effort(effort_of_cholesky)
            .needs(definite_entries)
            .exact(),
        Kind<T>("single", "its child, in single precision on a copy of A", build_single<T>)
            .needs(entries_of_all_ranks)
            .child("inner", "auto", "a preconditioner or a solver"),
        Kind<T>("assembled",
                "its child, on one matrix that holds a sum, multiple or transpose of matrices",
                build_assembled<T>)
            .child("inner", "sparse-lu", "a preconditioner or a solver"),
        Kind<T>("project", "its child, with the null space removed from the result",
                build_projection<T>)
            .child("inner", "auto", "a preconditioner or a solver")
            .input("null_space", "vectors that A maps to zero; by default the constant",
                   InputRole::unknowns),
        Kind<T>("on-blocks", "its child, on each rank's block alone",
                [](At at) {
                    return on_each_block<T>(
                        at.op(), [&](const Matrix<T>& block) { return at.child("inner", block); });
                })
            .needs(entries_of_all_ranks)
            .child("inner", "auto", "a preconditioner or a solver"),
        Kind<T>("repartition",
                "its child, on a copy of A whose rows are dealt out to the ranks by its graph",
                build_on_new_partition<T>)
            .needs(entries_of_all_ranks)
            .child("inner", "auto", "a preconditioner or a solver"),
        Kind<T>("given", "an operator of yours, from the inputs", build_given<T>)
            .key("input", &GivenOptions::input, "the name of that input"),
    };
}

#define KRYLITH_INSTANTIATE(T)                   \
    template void declare_method_keys(Kind<T>&); \
    template std::vector<Kind<T>> own_kinds();
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
