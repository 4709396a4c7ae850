#pragma once

#include <krylith/batch.hpp>
#include <krylith/kernels/array.hpp>

#include "device/warp.hpp"

namespace krylith::detail {

/// Where the entries of every system lie, in a kernel. On a GPU, entry k of 32 neighbouring rows
/// lies side by side, so that their threads read it together; on the host, a row's entries do.
struct BatchView {
    int rows, entries;
    /// The length of a system's values in this order, with the gaps that short rows leave.
    int slot_count;
    /// Of each row: its first slot, and its count of entries.
    const int *starts, *lengths;
    /// Of each slot.
    const int* columns;
    /// Of each of the caller's values.
    const int* slots;
    /// Of each slot: the caller's value that it holds.
    const int* sources;

    /// Calls `visit(slot)` along a row.
    template <class Visit>
    KRYLITH_FUNCTION void visit_row(int row, Visit visit) const {
#ifdef __CUDA_ARCH__
        constexpr int stride = warp_lanes;
#else
        constexpr int stride = 1;
#endif
        const int first = starts[row], length = lengths[row];
#ifdef __CUDA_ARCH__
#pragma unroll 3
#endif
        for (int k = 0; k < length; ++k) visit(first + k * stride);
    }
};

/// The caller's pattern on the host, as the row and the column of each value.
struct BatchEntries {
    int rows;
    std::vector<int> row_of, column_of;

    /// Checks it.
    static BatchEntries of(const Device& device, const batch::Pattern& pattern);
    BatchEntries transposed() const { return {rows, column_of, row_of}; }
};

class BatchLayout {
public:
    BatchLayout(const Device& device, const BatchEntries& entries);
    BatchView view() const { return view_; }

private:
    std::vector<kernels::Array<int>> arrays_;
    BatchView view_{};
};

}  // namespace krylith::detail
