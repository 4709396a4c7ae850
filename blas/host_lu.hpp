#pragma once

#include <krylith/kernels/number.hpp>

namespace krylith::detail {

/// LU with row pivoting of a square column-major matrix without gaps, in place. Unlike LAPACK's, it
/// may run in many tasks at once, and its bits do not depend on the number of threads.
template <Scalar T>
class HostLu {
public:
    HostLu(int order, T* A, int* pivots)
        : order_(order), A_(reinterpret_cast<N*>(A)), pivots_(pivots) {}

    /// A singular matrix gives an Inf or a NaN in `solve`.
    void factor() const { factor(0, order_); }
    void solve(T* b) const;

private:
    using N = kernels::Number<T>;

    N* at(int row, int column) const { return A_ + row + Index{column} * order_; }
    void factor(int first, int end) const;
    void factor_few(int first, int end) const;
    void swap_rows(int first, int end, N* columns, int count) const;
    void divide_by_lower(int first, int end, N* columns, int count) const;
    void subtract(int first, int end, int row, int end_row, N* columns, int count) const;

    int order_;
    N* A_;
    int* pivots_;
};

}  // namespace krylith::detail
