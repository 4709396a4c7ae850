#pragma once

#include <krylith/kernels.hpp>
#include <krylith/solver.hpp>

#include "solvers/krylov/column.hpp"

namespace krylith::detail {

/// A diagonal preconditioner inside a pass, or the identity.
template <Scalar T>
struct Diagonal {
    kernels::Elements<const T> entries{};

    KRYLITH_FUNCTION kernels::Number<T> operator()(Index i, kernels::Number<T> value) const {
        return entries.data != nullptr ? entries(i) * value : value;
    }
};

struct Signals;

/// What a method works on: the same from one solve to the next, while the column count is.
template <Scalar T>
struct System {
    Operator<T> A;
    /// A preconditioner that needs a product of its own. Any other is in `diagonal`.
    std::optional<Operator<T>> preconditioner;
    Diagonal<T> diagonal;
    SolveOptions options;
    Space space;
    Index count;
    /// In device memory, `count` of them.
    Column* columns;
    /// b - Ax when a cycle starts; after that, the method's to use.
    View<T> r;
    Signals* signals;
    /// How many iterations share one pass of a recorded loop.
    int unroll;

    bool is_preconditioned() const { return preconditioner || diagonal.entries.data != nullptr; }
    MultiVector<T> make_vectors() const { return zeros_like(r); }
    /// The same where `needed`, and otherwise nothing.
    MultiVector<T> make_vectors(bool needed) const {
        return {space.device(), space.rows(), needed ? count : 0};
    }
    /// A row of device scalars, for `apply_and_dot`.
    MultiVector<T> make_scalars() const { return {space.device(), 1, count}; }

    /// Repeats `iteration` while any column iterates. It may run a few more times than that, so its
    /// passes must leave the other columns alone. A cycle of fixed `length` has no such repeats.
    void iterate(const std::function<void()>& iteration, int length = 0) const;
};

/// A Krylov method, with its work vectors.
template <Scalar T>
class Method {
public:
    virtual ~Method() = default;
    /// Queues one cycle, which adds to x a solution of A d = r. It allocates nothing.
    virtual void cycle(const System<T>& system, const View<T>& x) = 0;
};

/// `value * factor`, rounded to the scalar type once.
template <class N, class Factor>
KRYLITH_FUNCTION N times(N value, Factor factor) {
    return N(kernels::widen(value) * factor);
}

}  // namespace krylith::detail
