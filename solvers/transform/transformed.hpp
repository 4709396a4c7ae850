#pragma once

#include <krylith/inputs.hpp>

#include "formats/distributed/redistribution.hpp"
#include "solvers/transform/rules.hpp"

// Every set-up goes through this wrapper. It transforms the matrix, the vectors and the inputs
// together, and brings new values to what was built. The steps themselves are small rules beside
// it.
namespace krylith::detail {

/// Each step is taken only where the matrix needs it, and in this order.
template <Scalar T>
struct Steps {
    /// This one is always taken, and alone.
    std::optional<Redistribution> redistribution{};
    /// Empty rows get a diagonal entry, and a negative diagonal becomes positive.
    bool regularize = false, positive = false;
    /// Finds the scaling. It may refuse the matrix, and may add ghost rows to the entries. A
    /// refresh asks again unless there was none.
    std::function<Scaling<T>(DistributedCsr<T>& entries, const MultiVector<T>& diagonal)>
        equilibrate{};
    /// It is not even asked while the rows are of like size, which spares reading the entries.
    bool leaves_even_rows = false;
    /// Neighbours are numbered together, in one process.
    bool reorder = false;
    /// In its place: so many fields, which follow each other, are interleaved.
    int fields = 1;
    /// Of the copy.
    Format format = Format::automatic;
};

/// What it returns has planned for the matrix's pattern, and computes its values again on
/// `refresh()`.
template <Scalar T>
using SetUp = std::function<Operator<T>(const SystemMatrix<T>& A, const Inputs& inputs)>;

/// What `set_up` makes of the transformed A, as an operator for A itself. With an S in single
/// precision, the last step rounds to it.
///
/// A refresh transforms the new values and refreshes that operator. If its plan no longer fits, or
/// it refuses, `set_up` is called again, and so must own what it needs. It is not kept for a
/// redistribution or a rounding, which any values fit.
template <Scalar T, Scalar S = T>
Operator<T> transformed(const SystemMatrix<T>& A, const Inputs& inputs, Steps<T> steps,
                        std::type_identity_t<SetUp<S>> set_up);

/// The same for a class whose constructor takes the matrix and these arguments.
template <class Impl, Scalar T, class... Arguments>
Operator<T> set_up(const SystemMatrix<T>& A, Steps<T> steps, Arguments... arguments) {
    return transformed<T>(A, {}, std::move(steps),
                          [=](const SystemMatrix<T>& own, const Inputs& /*inputs*/) {
                              return Operator<T>(std::make_shared<Impl>(own, arguments...));
                          });
}

/// What `set_up` makes of A, or where a node lies on two ranks, of a copy in which none does.
template <Scalar T>
Operator<T> with_whole_nodes(const SystemMatrix<T>& A, int node_size, const Inputs& inputs,
                             std::type_identity_t<SetUp<T>> set_up) {
    const auto redistribution =
        A.is_distributed() ? Redistribution::to_whole_nodes(A.range(), node_size) : std::nullopt;
    if (!redistribution) return set_up(A, inputs);
    return transformed<T>(A, inputs, {.redistribution = redistribution}, std::move(set_up));
}

/// What was set up, if it takes the caller's vectors as they are; otherwise the operator itself.
template <Scalar T>
Operator<T> unwrapped(const Operator<T>& op);

}  // namespace krylith::detail
