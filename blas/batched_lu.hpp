#pragma once

#include <krylith/device.hpp>
#include <krylith/kernels/runtime.hpp>

namespace krylith::detail {

/// Of a task on the host for each matrix. Where there are few large ones, the first must not run
/// alone.
inline TaskLength length_of_dense_task(int order) {
    return order > 64 ? TaskLength::long_ones : TaskLength::unknown;
}

/// LU with pivoting of many column-major matrices without gaps, in place. A singular one gives an
/// Inf or a NaN in `solve`. All arrays lie on the device.
template <Scalar T>
class BatchedLu {
public:
    /// `pivots` has room for `order + 1` numbers for each.
    BatchedLu(Device device, int order, int count, T* const* matrices, int* pivots);
    /// One vector for each.
    void solve(T* const* vectors) const;

private:
    Device device_;
    int order_, count_;
    T* const* matrices_;
    int* pivots_;
};

}  // namespace krylith::detail
