#pragma once

#include <functional>

#include "bench/vendor.hpp"
#include "cli/bench/dense_data.hpp"
#include "cli/bench_names.hpp"

// The baselines of `bench dense` and `bench batch`. Defined only in a build with CUDA.
namespace krylith::cli {

std::shared_ptr<void> allocate_pinned(std::size_t bytes);
double free_bytes_of(const Device& device);
/// A call that factors each column of `matrices`, and solves for that column of b in place.
std::function<void()> cublas_batched_lu(const View<double>& matrices, const View<double>& b);

/// Each returns a call that has its handle and its workspace.
template <Scalar T>
class DenseVendor {
public:
    /// C = A B by cublasXt, with the tile size and the pinning mode that the call is given. A
    /// symmetric A is lower.
    static std::function<void(Index tile, bool pins)> cublas_xt(const Device& device,
                                                                bool symmetric,
                                                                const HostDense<T>& A,
                                                                const HostDense<T>& B,
                                                                const HostDense<T>& C);
    /// LU into `pivots`, or without them Cholesky of the lower triangle. With `host`, the call
    /// uploads A from there and brings it back.
    static std::function<void()> cusolver(const View<T>& A, Pivots* pivots,
                                          const HostDense<T>* host);
};

}  // namespace krylith::cli
