#pragma once

#include <krylith/kernels/array.hpp>
#include <krylith/kernels/number.hpp>
#include <krylith/operator.hpp>

namespace krylith::detail {

/// First guesses from the last few solutions (Fischer, "Projection techniques for iterative
/// solution of Ax = b with successive right-hand sides", 1998). Each column of b has its own. The
/// projection is made anew with the present A, and nothing waits for the device.
template <Scalar T>
class Guesses {
public:
    /// For systems with op(A), and so many columns.
    Guesses(const Operator<T>& A, Op op, int depth, Index columns);

    Index columns() const { return columns_; }
    std::size_t bytes() const;

    /// Replaces x by the best combination of itself and the solutions: that with the least error in
    /// A's norm if A `is_definite`, and else that with the least residual. An x that meets `rtol`
    /// stays, and so does one for which anything is not finite.
    void improve(const View<const T>& b, const View<T>& x, bool is_definite, double rtol);
    /// Takes those columns of x that the solve has made `usable`.
    void remember(const View<const T>& x, const std::vector<bool>& usable);

private:
    Operator<T> A_;
    Op op_;
    int depth_;
    Index columns_;
    /// Sets of columns: the caller's guess less the last solution, that solution, and its backward
    /// differences. These span what the solutions span, and are far less alike.
    MultiVector<T> basis_, images_;
    kernels::Array<kernels::Wide<T>> sums_, weights_;
    kernels::Array<double> quotients_;
    /// For each column, how many solutions it has.
    std::vector<int> known_;
};

}  // namespace krylith::detail
