#pragma once

#include <krylith/types.hpp>

namespace krylith::detail {

/// C = op(A) B + beta C, of column-major arrays on the host. It works on the host's threads, not
/// the BLAS's, and its bits do not depend on their number.
template <Scalar T>
struct HostGemm {
    Op op;
    Index rows, columns, inner;
    const T* A;
    Index a_stride;
    const T* B;
    Index b_stride;
    /// If it is zero, C is not read.
    T beta;
    T* C;
    Index c_stride;

    void run() const;
};

}  // namespace krylith::detail
