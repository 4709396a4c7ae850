#pragma once

#include "solvers/precond/smoother.hpp"

namespace krylith::detail {

/// A level's x. A relaxation cannot work in place, so it writes `spare`, and then the two swap.
template <Scalar T>
struct Iterate {
    View<T> current, spare;
    /// Then `current` has not been written.
    bool is_zero = true;

    void swap() {
        std::swap(current, spare);
        is_zero = false;
    }
};

/// Of the coarse correction.
enum class Stage { before, after };

/// Damps the errors that the next level cannot hold. With `Op::adjoint` each stage is the adjoint
/// of the other one's steps, so that the whole cycle is the adjoint.
template <Scalar T>
class Smoother {
public:
    virtual ~Smoother() = default;

    /// Both stages together swap x an even number of times, so it ends where it began.
    virtual void smooth(Stage stage, Op op, const View<const T>& b, Iterate<T>& x) = 0;
    /// For the residual of that op.
    virtual Relaxer<T>& relaxer(Op op) = 0;
    virtual void prepare(Op op, Index columns) { relaxer(op).prepare(columns); }
    /// Follows new values of the matrix that it was made for, which come with new scalings.
    virtual void refresh(const View<const T>& scalings, bool hermitian) = 0;
    virtual bool replayable() const { return true; }
    virtual std::string describe() const = 0;
    virtual std::size_t bytes() const = 0;
};

template <Scalar T>
class Smoothers {
public:
    using Pointer = std::unique_ptr<Smoother<T>>;

    /// Without `steps`, each has its own default. If A `has_outliers`, a few eigenvalues lie far
    /// above the others, and the steps must reach further down from there.
    static Pointer chebyshev(const Operator<T>& A, MultiVector<T> scaling, bool hermitian,
                             bool has_outliers, std::optional<int> steps);
    /// Jacobi sweeps on the fine points and on the coarse points in turn, with a column of
    /// `scalings` for each.
    static Pointer by_points(const Operator<T>& A, MultiVector<T> scalings, int steps);
    /// x += S (b - A x), damped where that would grow.
    static Pointer given(const Operator<T>& A, const Operator<T>& S, std::optional<int> steps);
};

}  // namespace krylith::detail
