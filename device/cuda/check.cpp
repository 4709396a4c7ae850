#include <krylith/cuda_libraries.hpp>

namespace krylith::cuda {
namespace {

[[noreturn]] void fail(bool out_of_memory, const char* call, const std::string& cause) {
    throw Error(out_of_memory ? Error::Kind::out_of_memory : Error::Kind::device,
                detail::text(call, " failed: ", cause));
}

}  // namespace

void check(cudaError_t status, const char* call) {
    if (status == cudaSuccess) return;
    cudaGetLastError();  // Or the caller's next launch would report it again.
    std::string cause = cudaGetErrorString(status);
    if (status == cudaErrorNoKernelImageForDevice) {
        cause += "; build with CMAKE_CUDA_ARCHITECTURES set for this GPU";
    } else if (status == cudaErrorUnsupportedPtxVersion || status == cudaErrorJitCompilerNotFound) {
        cause +=
            "; update the driver to the toolkit's release, or build with CMAKE_CUDA_ARCHITECTURES "
            "set for this GPU";
    }
    fail(status == cudaErrorMemoryAllocation, call, cause);
}

void check(cublasStatus_t status, const char* call) {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    fail(status == CUBLAS_STATUS_ALLOC_FAILED, call, KRYLITH_VENDOR(cublasGetStatusString)(status));
}

void check(cusolverStatus_t status, const char* call) {
    if (status == CUSOLVER_STATUS_SUCCESS) return;
    fail(status == CUSOLVER_STATUS_ALLOC_FAILED, call,
         detail::text("cuSOLVER's status ", static_cast<int>(status)));
}

void check(cusparseStatus_t status, const char* call) {
    if (status == CUSPARSE_STATUS_SUCCESS) return;
    fail(status == CUSPARSE_STATUS_ALLOC_FAILED, call,
         KRYLITH_VENDOR(cusparseGetErrorString)(status));
}

}  // namespace krylith::cuda
