#pragma once

#include "bench/contender.hpp"
#include "bench/host_matrix.hpp"

namespace krylith::bench {

/// Eigen's own product on the host. `A` must outlive it.
template <Scalar T>
Contender<T> eigen_contender(const HostMatrix<T>& A, Op op);

template <Scalar T>
Contender<T> eigen_contender(const HostBlock<T>& A, Op op);

}  // namespace krylith::bench
