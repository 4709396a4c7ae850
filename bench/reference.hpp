#pragma once

#include "bench/host_matrix.hpp"

// The answers that a benchmark's results are checked against.
namespace krylith::bench {

/// op(A) x by plain loops in double precision, and one over what rounding may add to each element.
template <Scalar T>
struct Reference {
    HostBlock<T> y, weights;
};

template <Scalar T>
Reference<T> reference_product(const HostMatrix<T>& A, Op op, const HostBlock<T>& x);

template <Scalar T>
Reference<T> reference_product(const HostBlock<T>& A, Op op, const HostBlock<T>& x);

}  // namespace krylith::bench
