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
            {"bicgstab", make_method<Bicgstab, T>, false, false},
            {"gmres", make_method<Gmres, T>, false, false}};
}

}  // namespace krylith::test
