#pragma once

#include <krylith/solver.hpp>

// The Krylov methods. A preconditioner is an operator that approximates the inverse of A.
namespace krylith {

/// Conjugate gradients, for A and a preconditioner that are Hermitian and positive definite.
template <Scalar T>
class Cg : public Solver<T> {
public:
    explicit Cg(const Operator<T>& A, const SolveOptions& options = {})
        : Solver<T>(make, A, std::nullopt, options) {}
    Cg(const Operator<T>& A, const Operator<T>& preconditioner, const SolveOptions& options = {})
        : Solver<T>(make, A, preconditioner, options) {}

private:
    static std::unique_ptr<detail::Method<T>> make(const detail::System<T>& system);
};

/// BiCGSTAB, for any square A: two products an iteration, and little memory.
template <Scalar T>
class Bicgstab : public Solver<T> {
public:
    explicit Bicgstab(const Operator<T>& A, const SolveOptions& options = {})
        : Solver<T>(make, A, std::nullopt, options) {}
    Bicgstab(const Operator<T>& A, const Operator<T>& preconditioner,
             const SolveOptions& options = {})
        : Solver<T>(make, A, preconditioner, options) {}

private:
    static std::unique_ptr<detail::Method<T>> make(const detail::System<T>& system);
};

/// Restarted GMRES, for any square A: the residual never grows, at `restart` vectors of memory.
template <Scalar T>
class Gmres : public Solver<T> {
public:
    explicit Gmres(const Operator<T>& A, const SolveOptions& options = {})
        : Solver<T>(make, A, std::nullopt, options) {}
    Gmres(const Operator<T>& A, const Operator<T>& preconditioner, const SolveOptions& options = {})
        : Solver<T>(make, A, preconditioner, options) {}

private:
    static std::unique_ptr<detail::Method<T>> make(const detail::System<T>& system);
};

}  // namespace krylith
