#include "recipes/names.hpp"

#include <charconv>
#include <iomanip>

namespace krylith::recipes {
namespace {

template <template <Scalar> class Method, Scalar T>
Solver<T> make(const Operator<T>& A, const std::optional<Operator<T>>& M,
               const SolveOptions& options) {
    return M ? Method<T>(A, *M, options) : Method<T>(A, options);
}

}  // namespace

std::vector<std::string> method_names() {
    return {"cg",       "sr-cg", "fcg",   "block-cg", "minres",
            "bicgstab", "idr",   "gmres", "fgmres",   "lsmr"};
}

std::vector<std::string> preconditioner_names() {
    return {"jacobi", "block-jacobi", "chebyshev", "ilu0", "ic0", "fsai", "amg"};
}

int ordinal_named(const std::string& name) {
    if (name == "auto") return Device::cuda_count() > 0 ? 0 : -1;
    if (name == "host") return -1;
    if (name == "cuda") return 0;
    if (name.starts_with("cuda:")) {
        int ordinal = -1;
        const char* end = name.data() + name.size();
        if (std::from_chars(name.data() + 5, end, ordinal).ptr == end && ordinal >= 0)
            return ordinal;
    }
    refuse_name("the device", name, {"auto", "host", "cuda", "cuda:N"});
}

Device device_named(const std::string& name, int turn) {
    const int ordinal = ordinal_named(name);
    if (ordinal < 0) return Device::host();
    return Device::cuda(name.starts_with("cuda:") ? ordinal
                                                  : turn % std::max(1, Device::cuda_count()));
}

std::string describe_outcome(const Report& report) {
    std::string words =
        detail::text(to_string(report.status), " after ", report.iterations,
                     " iterations, at a residual of ", std::setprecision(3), report.residual);
    if (report.residual_floor == 0) return words;
    return detail::text(
        words, "; the tolerance lies below what rounding allows in this precision, which is about ",
        std::setprecision(2), report.residual_floor);
}

void refuse_name(const char* what, const std::string& name, const std::vector<std::string>& known) {
    std::string list;
    for (const std::string& other : known) list += (list.empty() ? "" : ", ") + other;
    detail::refuse(what, " is '", name, "'; expected one of ", list);
}

template <Scalar T>
Solver<T> solver_named(const std::string& name, const Operator<T>& A,
                       const std::optional<Operator<T>>& preconditioner,
                       const SolveOptions& options) {
    if (name == "cg") return make<Cg>(A, preconditioner, options);
    if (name == "sr-cg") return make<SingleReductionCg>(A, preconditioner, options);
    if (name == "fcg") return make<FlexibleCg>(A, preconditioner, options);
    if (name == "block-cg") return make<BlockCg>(A, preconditioner, options);
    if (name == "minres") return make<Minres>(A, preconditioner, options);
    if (name == "bicgstab") return make<Bicgstab>(A, preconditioner, options);
    if (name == "idr") return make<Idr>(A, preconditioner, options);
    if (name == "gmres") return make<Gmres>(A, preconditioner, options);
    if (name == "fgmres") return make<FlexibleGmres>(A, preconditioner, options);
    if (name == "lsmr") return make<Lsmr>(A, preconditioner, options);
    refuse_name("the method", name, method_names());
}

template <Scalar T>
Described<T> preconditioner_named(const std::string& name, const Matrix<T>& A,
                                  const PreconditionerOptions& options,
                                  const std::optional<View<const T>>& near_null) {
    if (name == "jacobi") return {jacobi(A)};
    if (name == "block-jacobi") return {block_jacobi(A, options.block_size)};
    if (name == "chebyshev") return {chebyshev(A, options.chebyshev)};
    if (name == "ilu0") return {ilu0(A, options.factors)};
    if (name == "ic0") return {ic0(A, options.factors)};
    if (name == "fsai") return {fsai(A, options.fsai)};
    if (name == "lu") return {Lu(A)};
    if (name == "cholesky") return {Cholesky(A)};
    if (name == "amg") {
        const AmgOptions<double>& given = options.amg;
        const Multigrid<T> cycle =
            amg(A, {given.unknowns_per_node, near_null, given.strength, given.smoothing_steps,
                    given.coarsest_rows, given.single_precision});
        return {cycle, [cycle] { return cycle.describe(); }};
    }
    std::vector<std::string> known = preconditioner_names();
    known.insert(known.end(), {"lu", "cholesky"});
    refuse_name("the preconditioner", name, known);
}

#define KRYLITH_INSTANTIATE(T)                                                               \
    template Solver<T> solver_named(const std::string&, const Operator<T>&,                  \
                                    const std::optional<Operator<T>>&, const SolveOptions&); \
    template Described<T> preconditioner_named(const std::string&, const Matrix<T>&,         \
                                               const PreconditionerOptions&,                 \
                                               const std::optional<View<const T>>&);
KRYLITH_RECIPES_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::recipes
