#pragma once

#include <krylith/kernels/array.hpp>
#include <krylith/operator.hpp>

#include "solvers/krylov/outcome.hpp"
#include "vectors/row_profile.hpp"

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
    /// Many a regular matrix maps some v to no more than rounding, above all in single precision.
    /// This says whether z^H A v vanishes in twice the digits, and no weak link explains that. A is
    /// square, and has entries.
    bool is_singular_along(const View<const T>& z, const View<const T>& v);
    /// A step of refinement on a singular matrix is mostly a null vector, which is no error. Lowers
    /// the estimate if the rest meets the target. M holds factors of A, if there are any.
    void discount(const View<const T>& step, const std::optional<Operator<T>>& M, bool fits,
                  Outcome& outcome);

private:
    Operator<T> A_;
    Op op_;
    /// Like v, and like its image.
    MultiVector<T> sources_, images_, parts_;
    kernels::Array<double> boost_;
    kernels::Array<RowProfile> profiles_;
};

}  // namespace krylith::detail
