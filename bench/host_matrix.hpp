#pragma once

#include <Eigen/SparseCore>

#include <krylith/arrays.hpp>

namespace krylith::bench {

/// Generators and benchmarks keep a matrix on the host in this form, so below 2^31 entries.
template <Scalar T>
using HostMatrix = Eigen::SparseMatrix<T, Eigen::RowMajor, int>;

template <Scalar T>
using HostBlock = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

}  // namespace krylith::bench
