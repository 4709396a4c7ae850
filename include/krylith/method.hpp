#pragma once

#include <krylith/kernels.hpp>
#include <krylith/method/column.hpp>
#include <krylith/solver.hpp>

// What a Krylov method is written against. The library's own use nothing else.
namespace krylith::kernels {

/// A diagonal preconditioner inside a pass, or the identity.
template <Scalar T>
struct Diagonal {
    Elements<const T> entries{};

    KRYLITH_FUNCTION bool is_identity() const { return entries.data == nullptr; }
    KRYLITH_FUNCTION Number<T> operator()(Index i, Number<T> value) const {
        return is_identity() ? value : entries(i) * value;
    }
};

/// What a method works on: the same from one solve to the next, while the column count is.
template <Scalar T>
class System {
public:
    Operator<T> A;
    /// A preconditioner that needs a product of its own. Any other is in `diagonal`.
    std::optional<Operator<T>> preconditioner;
    Diagonal<T> diagonal;
    SolveOptions options;
    /// The rows that b and r have.
    Space space;
    /// The number of right-hand sides.
    Index count;
    /// The stop rule's state for each right-hand side, in device memory.
    Column* columns;
    /// b - Ax when a cycle starts; after that, the method's to use.
    View<T> r;
    /// Internal: the loop that `iterate` runs.
    std::function<void(const std::function<void()>&, int)> loop;
    /// Internal: notes that the host has asked whether a column iterates.
    std::function<void(Index)> note_question;

    /// `repeat_while` any column iterates, with progress, the monitor and requests to stop. The
    /// iteration may run a few more times than that, so its passes must leave the other columns
    /// alone. A restarted method gives the `length` of its cycle, and is spared such repeats.
    void iterate(const std::function<void()>& iteration, int length = 0) const {
        loop(iteration, length);
    }

    /// For a first draft, whose scalars are on the host. These stand for the members of `Column`,
    /// but `norm` is that of the residual itself, without any scale.
    bool is_iterating(Index j) const;
    void count_iteration(Index j, double norm) const;
    void end_cycle(Index j, Status cause) const;
    /// z = M r for all columns, whether M is an operator, a diagonal or absent.
    void precondition(const View<const T>& given, const View<T>& z) const;

    const Device& device() const { return space.device(); }
    bool is_preconditioned() const { return preconditioner || !diagonal.is_identity(); }
    /// `each` work vectors for every right-hand side, filled with zeros.
    MultiVector<T> make_vectors(Index each = 1) const {
        return MultiVector<T>(space, each * count);
    }
    /// A row of device scalars, for `apply_and_dot`.
    MultiVector<T> make_scalars() const { return {device(), 1, count}; }
};

/// A Krylov method. Its constructor takes the `System`, and makes the work vectors.
template <Scalar T>
class Method {
public:
    virtual ~Method() = default;
    /// Queues one cycle, which adds to x a solution of A d = r. If it allocates or waits,
    /// the solver runs it outside a graph.
    virtual void cycle(const System<T>& system, const View<T>& x) = 0;
};

/// `value * factor`, rounded to the scalar type once.
template <class N, class Factor>
KRYLITH_FUNCTION N times(N value, Factor factor) {
    return N(widen(value) * factor);
}

/// A solver that runs your `Method` on a square operator.
template <class Yours, Scalar T>
Solver<T> make_solver(const Operator<T>& A,
                      const std::optional<std::type_identity_t<Operator<T>>>& preconditioner = {},
                      const SolveOptions& options = {}) {
    const auto make = [](const System<T>& system) -> std::unique_ptr<Method<T>> {
        return std::make_unique<Yours>(system);
    };
    return {{make, false}, A, preconditioner, options};
}

}  // namespace krylith::kernels
