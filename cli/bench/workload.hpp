#pragma once

#include "cli/host_matrix.hpp"
#include "cli/input.hpp"

// A benchmark's matrix on the host, and the answers that its results are checked against.
namespace krylith::cli {

template <Scalar T>
HostMatrix<T> load_sparse(Input& input);

template <Scalar T>
HostBlock<T> load_dense(Input& input);

/// op(A) x by plain loops in double precision, and one over what rounding may add to each element.
template <Scalar T>
struct Reference {
    HostBlock<T> y, weights;
};

template <Scalar T>
Reference<T> reference_product(const HostMatrix<T>& A, Op op, const HostBlock<T>& x);

template <Scalar T>
Reference<T> reference_product(const HostBlock<T>& A, Op op, const HostBlock<T>& x);

}  // namespace krylith::cli
