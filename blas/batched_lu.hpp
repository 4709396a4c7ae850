#pragma once

#include <krylith/device.hpp>

namespace krylith::detail {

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
