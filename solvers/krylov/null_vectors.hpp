#pragma once

#include <krylith/operator.hpp>

#include "solvers/krylov/outcome.hpp"

namespace krylith::detail {

/// Tells null vectors of an operator from others. It keeps its work vectors, and waits.
template <Scalar T>
class NullVectors {
public:
    /// Of op(A).
    explicit NullVectors(const Operator<T>& A, Op op = Op::none);

    /// |op(A) v| over what it would be without cancellation, with each row scaled to its own size:
    /// near epsilon for a null vector.
    double share(const View<const T>& v);
    /// A step of refinement on a singular matrix is mostly a null vector, which is no error. Lowers
    /// the estimate if the rest meets the target. M is the solver's preconditioner.
    void discount(const View<const T>& step, const std::optional<Operator<T>>& M, bool fits,
                  Outcome& outcome);

private:
    Operator<T> A_;
    Op op_;
    /// Like v, and like its image.
    MultiVector<T> sources_, images_, parts_;
};

/// Whether links this many powers of two apart could cause what looks like a null vector.
template <Scalar T>
bool mimics_null_vector(int contrast) {
    return std::ldexp(std::numeric_limits<Real<T>>::epsilon(), contrast) > 1e-4;
}

}  // namespace krylith::detail
