#pragma once

#include "formats/sparse/assemble.hpp"
#include "solvers/multigrid/galerkin.hpp"
#include "solvers/multigrid/smoothers.hpp"

namespace krylith::detail {

template <Scalar T>
struct Level {
    Level(const SystemMatrix<T>& A, bool is_finest) : A(A), vectors(A.range(), is_finest ? 1 : 3) {}

    SystemMatrix<T> A;
    /// The last level has a solver, unless coarsening stalled. All others have a smoother.
    std::optional<Operator<T>> solver;
    std::unique_ptr<Smoother<T>> smoother;
    /// From and to the next level.
    std::optional<SystemMatrix<T>> P, R;
    /// R is not the adjoint of P.
    bool is_oblique = false;
    /// How often the level above comes here in each of its own visits.
    int visits = 1;
    /// One to smooth with; below the first level also b and x.
    Scratch<T> vectors;

    /// What a refresh needs.
    std::optional<SystemMatrix<T>> inverse;
    std::optional<Assembly> transposition;
    Galerkin<T> galerkin;
};

}  // namespace krylith::detail
