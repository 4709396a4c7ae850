#pragma once

#include <krylith/formats.hpp>

#include "bench/contender.hpp"

// Baselines that call CUDA and its libraries directly. Defined only in a build with CUDA.
namespace krylith::bench {

inline constexpr bool with_cuda = KRYLITH_WITH_CUDA;

double microseconds_by_events(const Device& device, const std::function<void()>& work);
double gpu_cache_bytes(const Device& device);
/// Of two columns, without a wait.
void cublas_dot(const View<const double>& columns, const View<double>& result);
/// One plain cudaMemcpy of each array, into memory that is already allocated.
double plain_upload_seconds(const Device& device,
                            const std::vector<std::span<const std::byte>>& arrays);

/// Every cuSPARSE algorithm for this many columns. `host` and `A` hold the same matrix.
template <Scalar T>
std::vector<Contender<T>> cusparse_contenders(const CsrArrays<T>& host, const CsrMatrix<T>& A,
                                              Op op, Index columns);

template <Scalar T>
Contender<T> cublas_contender(const DenseMatrix<T>& A, Op op, Index columns);

}  // namespace krylith::bench
