#pragma once

#include <deque>

#include "solvers/multigrid/smoothers.hpp"

namespace krylith::detail {

template <Scalar T>
class Level {
public:
    /// Without `has_own_ends`, its b and x are the caller's.
    Level(const SystemMatrix<T>& A, bool has_own_ends)
        : A(A), has_free_layout(has_own_ends), vectors(A.range(), has_own_ends ? 3 : 1) {}

    /// One set of the `vectors`, in the layout that A multiplies fastest.
    View<T> work(Index columns, Index set);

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
    /// In a Hermitian cycle, what its whole correction is multiplied by.
    double gain = 1;
    /// False if the caller or a part of the user's sees its vectors.
    bool has_free_layout;
    /// One to smooth with, and then x and b.
    Scratch<T> vectors;
};

/// The walk over the levels. It reads no entry, and needs only their products.
template <Scalar T>
class Walking {
public:
    using Levels = std::deque<Level<T>>;

    /// Doubles the `visits` of the coarse levels: of all, or from the top while that costs little.
    static void visit_twice(Levels& levels, bool at_any_cost);
    /// Stretches the corrections, once the `visits` are set.
    static void stretch_visits(Levels& levels);
    /// `op` is `none` or `adjoint`.
    static void prepare(Levels& levels, Op op, Index columns);
    /// Queues x = M b, or M^H b.
    static void run(Levels& levels, Op op, bool hermitian, const View<const T>& b,
                    const View<T>& x);
};

}  // namespace krylith::detail
