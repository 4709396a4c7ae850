#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace krylith::detail {

/// Null if the driver lacks it. Looked up at run time, since a program must start without a driver.
template <class Function>
Function* driver_function(const char* name) {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    const cudaError_t status =
        cudaGetDriverEntryPointByVersion(name, &function, 12040, cudaEnableDefault, nullptr);
#else
    const cudaError_t status = cudaGetDriverEntryPoint(name, &function, cudaEnableDefault, nullptr);
#endif
    if (status != cudaSuccess) cudaGetLastError();
    return reinterpret_cast<Function*>(function);
}

}  // namespace krylith::detail

#define KRYLITH_DRIVER_FUNCTION(name) ::krylith::detail::driver_function<decltype(name)>(#name)
