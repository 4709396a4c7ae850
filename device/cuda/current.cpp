#include <krylith/cuda.hpp>

#include "device/cuda/driver_api.hpp"

namespace krylith::detail {
namespace {

/// Whether this process already uses that GPU. Only the driver can tell without starting to.
bool has_context(int ordinal) {
    static const auto get_state = KRYLITH_DRIVER_FUNCTION(cuDevicePrimaryCtxGetState);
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
