#include <cuda.h>

#include <krylith/cuda.hpp>

namespace krylith::detail {
namespace {

/// Whether this process already uses that GPU. Only the driver can tell without starting to.
bool has_context(int ordinal) {
    // Looked up at run time, since a program must start on a machine without a driver.
    static const auto get_state = [] {
        constexpr const char* name = "cuDevicePrimaryCtxGetState";
        void* function = nullptr;
#if CUDART_VERSION >= 12050
        cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr);
#else
        cudaGetDriverEntryPoint(name, &function, cudaEnableDefault, nullptr);
#endif
        return reinterpret_cast<decltype(&cuDevicePrimaryCtxGetState)>(function);
    }();
    unsigned flags = 0;
    int active = 0;
    return get_state == nullptr || get_state(ordinal, &flags, &active) != CUDA_SUCCESS ||
           active != 0;
}

}  // namespace

int CurrentGpu::ordinal() noexcept {
    int ordinal = 0;
    cudaGetDevice(&ordinal);
    return ordinal;
}

CurrentGpu::CurrentGpu(int ordinal) noexcept : own_(ordinal), before_(CurrentGpu::ordinal()) {
    // The call that follows reports any failure.
    if (before_ != own_) cudaSetDevice(own_);
}

CurrentGpu::~CurrentGpu() {
    // A thread that never chose a GPU reports number 0, and going back would take memory there.
    if (before_ != own_ && has_context(before_)) cudaSetDevice(before_);
}

}  // namespace krylith::detail
