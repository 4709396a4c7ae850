#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>
#include <cusparse.h>

#include <krylith/device.hpp>

/// A CUDA device's stream and vendor handles, for the caller's own work. Each throws on the host.
/// Ask again at every use: while a graph is recorded they lead to the recording stream.
namespace krylith::cuda {

cudaStream_t stream(const Device& device);
/// Bound to the stream, with a workspace, in host pointer mode.
cublasHandle_t cublas(const Device& device);
/// Bound to the stream, in host pointer mode.
cusparseHandle_t cusparse(const Device& device);
/// Bound to the stream; refused while a graph is recorded.
cusolverDnHandle_t cusolver(const Device& device);

/// Throws `Error`, naming `call`, unless the status is success.
void check(cudaError_t status, const char* call);
void check(cublasStatus_t status, const char* call);
void check(cusparseStatus_t status, const char* call);
void check(cusolverStatus_t status, const char* call);

}  // namespace krylith::cuda

namespace krylith::detail {

/// Makes a GPU current for a scope. It then restores the caller's, if the process uses that one.
class CurrentGpu {
public:
    explicit CurrentGpu(int ordinal) noexcept;
    CurrentGpu(const CurrentGpu&) = delete;
    CurrentGpu& operator=(const CurrentGpu&) = delete;
    ~CurrentGpu();

    /// The calling thread's current GPU.
    static int ordinal() noexcept;

private:
    int own_, before_;
};

}  // namespace krylith::detail
