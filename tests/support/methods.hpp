#pragma once

#include <krylith/krylith.hpp>

namespace krylith::test {

template <Scalar T>
struct NamedMethod {
    const char* name;
    Solver<T> (*make)(const Operator<T>& A, const std::optional<Operator<T>>& preconditioner,
                      const SolveOptions& options);
    bool needs_hermitian, needs_definite;
};

template <template <Scalar> class Method, Scalar T>
Solver<T> make_method(const Operator<T>& A, const std::optional<Operator<T>>& preconditioner,
                      const SolveOptions& options) {
    return preconditioner ? Method<T>(A, *preconditioner, options) : Method<T>(A, options);
}

/// A new method joins this list, and the tests take it up.
template <Scalar T>
std::vector<NamedMethod<T>> methods() {
    return {{"cg", make_method<Cg, T>, true, true},
            {"sr-cg", make_method<SingleReductionCg, T>, true, true},
            {"fcg", make_method<FlexibleCg, T>, true, true},
            {"block-cg", make_method<BlockCg, T>, true, true},
            {"minres", make_method<Minres, T>, true, false},
            {"bicgstab", make_method<Bicgstab, T>, false, false},
            {"idr", make_method<Idr, T>, false, false},
            {"gmres", make_method<Gmres, T>, false, false},
            {"fgmres", make_method<FlexibleGmres, T>, false, false},
            {"lsmr", make_method<Lsmr, T>, false, false}};
}

template <Scalar T>
struct NamedPreconditioner {
    const char* name;
    Operator<T> (*make)(const Matrix<T>& A);
    bool hermitian;
};

/// So does a new preconditioner.
template <Scalar T>
std::vector<NamedPreconditioner<T>> preconditioners() {
    using A = const Matrix<T>&;
    using M = Operator<T>;
    return {{"jacobi", [](A a) { return jacobi(a); }, false},
            {"block_jacobi", [](A a) { return block_jacobi(a, 3); }, false},
            {"chebyshev", [](A a) { return chebyshev(a); }, true},
            {"ilu0", [](A a) { return M(ilu0(a, {.sweeps = 0})); }, false},
            {"ilu0 sweeps", [](A a) { return M(ilu0(a, {.sweeps = 3})); }, false},
            {"ic0", [](A a) { return M(ic0(a, {.sweeps = 0})); }, true},
            {"ic0 sweeps", [](A a) { return M(ic0(a, {.sweeps = 2})); }, true},
            {"fsai", [](A a) { return fsai(a); }, true},
            {"amg", [](A a) { return M(amg(a, {.coarsest_rows = 6})); }, true}};
}

/// LSMR needs an adjoint product, which ILU(0) lacks, and multigrid unless A is Hermitian.
template <Scalar T>
bool pairs(const NamedMethod<T>& method, const NamedPreconditioner<T>& preconditioner) {
    const std::string name = preconditioner.name;
    return std::string(method.name) != "lsmr" || !(name.starts_with("ilu0") || name == "amg");
}

}  // namespace krylith::test
