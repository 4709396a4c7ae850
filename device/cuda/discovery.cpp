// Which GPUs this process can use, and why not the others.

#include "device/cuda/discovery.hpp"

#include <krylith/cuda_libraries.hpp>

#include "device/backend.hpp"

namespace krylith::detail {
namespace {

/// Empty if the card can run Krylith's kernels.
std::string age_of(int ordinal) {
    int major = 0, minor = 0;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, ordinal);
    cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, ordinal);
    if (10 * major + minor >= 75) return "";
    return text("its compute capability is ", major, ".", minor, "; expected 7.5 or later");
}

CudaDevices ask_driver() {
    int count = 0, driver = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess) cudaGetLastError();
    if (status == cudaSuccess || status == cudaErrorNoDevice) return {count, true, ""};
    cudaDriverGetVersion(&driver);
    if (driver == 0 || status == cudaErrorStubLibrary)
        return {0, false, "there is no NVIDIA driver; install one, or pass it to the container"};
    if (status != cudaErrorInsufficientDriver) return {0, true, cudaGetErrorString(status)};
    return {0, true,
            text("the NVIDIA driver is of CUDA ", driver / 1000, ".", driver % 1000 / 10,
                 "; update it to CUDA ", CUDART_VERSION / 1000,
                 ", or build Krylith from source with the driver's toolkit")};
}

}  // namespace

CudaDevices find_cuda_devices() {
    CudaDevices found = ask_driver();
    for (int ordinal = 0; ordinal < found.count; ++ordinal) {
        found.obstacle = age_of(ordinal);
        if (found.obstacle.empty()) return {found.count, true, vendor_obstacle()};
    }
    return found;
}

void require_gpu(int ordinal) {
    if (ordinal < 0) refuse("the GPU's number is ", ordinal, "; expected 0 or more");
    const CudaDevices found = ask_driver();
    std::string cause = found.obstacle;
    if (cause.empty() && ordinal >= found.count)
        cause = text("this machine has ", found.count, " GPU(s)");
    if (cause.empty()) cause = age_of(ordinal);
    if (cause.empty()) cause = vendor_obstacle();
    if (!cause.empty())
        throw Error(Error::Kind::device, text("cannot use cuda:", ordinal, ": ", cause));
}

}  // namespace krylith::detail
