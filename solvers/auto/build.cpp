// The public ways from a config to a solver or a preconditioner.

#include "formats/offered.hpp"
#include "solvers/auto/plan.hpp"
#include "solvers/config/building.hpp"
#include "solvers/direct/sparse_inverse.hpp"
#include "solvers/sequence/sequence.hpp"

namespace krylith {
namespace detail {
namespace {

/// Where the factors are told that A is one triangle, the system to solve is the Hermitian one.
template <Scalar T>
std::optional<Matrix<T>> whole_if_triangle(const Operator<T>& A, const Config& config) {
    for (const auto& [word, triangle] :
         {std::pair("lower", Triangle::lower), std::pair("upper", Triangle::upper)}) {
        const Config::Value said = std::string(word);
        if (!any_node(config, [&](const Config& node) { return node.value("triangle") == said; }))
            continue;
        const auto matrix = SystemMatrix<T>::of(A);
        if (!matrix || A.range().distribution())
            refuse("the key triangle needs the entries of a matrix, in one process");
        return whole_of("the key triangle", matrix->block(), triangle);
    }
    return std::nullopt;
}

/// What a few iterations leave of the residual for a random x; 0 if that is as little as was asked.
template <Scalar T>
double residual_in_trial(const Operator<T>& A, const Operator<T>& M) {
    MultiVector<T> x(A.domain(), 2), b(A.range(), 2);
    Algebra<T>::fill_randomly(x);
    A.apply(x, b);
    fill(x, 0);
    const Report report =
        build_method<T>(A, M, "gmres(rtol=1e-4, etol=0, restart=25, max_iterations=25)", {}, true)
            .solve(b, x);
    return report.converged() ? 0 : std::fmin(report.residual, HUGE_VAL);
}

/// Nothing makes up for a preconditioner that was handed over, so where `first` is no sure thing,
/// it is tried, and so are the other likely ones until one does well.
template <Scalar T>
Operator<T> first_that_works(const Operator<T>& A, const Config& first, const Inputs& inputs) {
    const Traits traits = traits_of(A, inputs);
    std::vector<Config> list{first};
    if (traits.has_entries && traits.is_square && !traits.is_dense && !traits.is_hermitian) {
        for (const Candidate& own :
             rank_solvers(traits, inputs, A.device(), sizeof(T), is_complex<T>, {})) {
            const Config pc = own.config.child("pc");
            if (pc.kind() != "none" && std::ranges::count(list, pc) == 0) list.push_back(pc);
        }
    }
    std::optional<Operator<T>> best;
    std::exception_ptr refusal;
    double least = HUGE_VAL;
    for (std::size_t k = 0; k < list.size() && least > 0; ++k) {
        try {
            const Operator<T> M = build_operator(A, list[k], inputs);
            const double residual = list.size() > 1 ? residual_in_trial(A, M) : 0;
            // An earlier one is expected to be cheaper, or to do better on smooth errors.
            if (best && !(residual < least / 10)) continue;
            least = residual;
            best = M;
        } catch (const Error& error) {
            if (error.kind() != Error::Kind::bad_input || inputs.has(error.input())) throw;
            if (!refusal) refusal = std::current_exception();
        }
    }
    if (!best) std::rethrow_exception(refusal);
    return *best;
}

template <Scalar T>
Config preconditioner_of(const Operator<T>& A, const Config& config, const Inputs& inputs) {
    return choose(A, Config("fgmres").with_child("pc", config), inputs).configs[0].child("pc");
}

}  // namespace

template <class T>
Operator<T> build_with_spare_inputs(const Operator<T>& A, const Config& config,
                                    const Inputs& inputs, bool may_replace) {
    const Config pc = preconditioner_of(A, config, inputs);
    return may_replace ? first_that_works(A, pc, inputs) : build_operator(A, pc, inputs);
}

}  // namespace detail

template <class T>
Solver<T> build(const Operator<T>& given, const Config& config, const Inputs& given_inputs) {
    const detail::ProductScope scope;
    const Operator<T> A = detail::Offered<T>::around(given);
    const Inputs inputs = given_inputs.on(A.device());
    const Config root = detail::as_solver(config);
    if (const auto whole = detail::whole_if_triangle(A, root))
        return detail::make_sequence<T>(*whole, root, inputs, true);
    if (detail::asks_to_repartition(A, root))
        return detail::build_repartitioned(A, root, inputs, true);
    return detail::make_sequence(A, root, inputs, false);
}

template <class T>
Operator<T> build_preconditioner(const Operator<T>& given, const Config& config,
                                 const Inputs& given_inputs) {
    const Operator<T> A = detail::Offered<T>::around(given);
    const Inputs inputs = given_inputs.on(A.device());
    const Config pc = detail::preconditioner_of(A, config, inputs);
    const detail::Traits traits = config == Config() && !inputs.all().empty()
                                      ? detail::traits_of(A, inputs)
                                      : detail::Traits{};
    detail::together(A.range(), [&] {
        for (const auto& input : detail::unused_inputs(pc, inputs)) {
            if (config != Config() ||
                !detail::fits_the_system(inputs, input.first, A.range(), traits.constraints()))
                detail::refuse_input(input.first, input.second);
        }
    });
    return config == Config() && !inputs.has("null_space") ? detail::first_that_works(A, pc, inputs)
                                                           : detail::build_operator(A, pc, inputs);
}

#define KRYLITH_INSTANTIATE(T)                                                                   \
    template Solver<T> build(const Operator<T>&, const Config&, const Inputs&);                  \
    template Operator<T> build_preconditioner(const Operator<T>&, const Config&, const Inputs&); \
    template Operator<T> detail::build_with_spare_inputs(const Operator<T>&, const Config&,      \
                                                         const Inputs&, bool);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
