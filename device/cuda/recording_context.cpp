#include "device/cuda/recording_context.hpp"

#include <map>
#include <mutex>

#include <krylith/cuda.hpp>

#include "device/cuda/driver_api.hpp"

namespace krylith::detail {

std::shared_ptr<RecordingContext> RecordingContext::of(int ordinal) {
    static std::mutex mutex;
    static std::map<int, std::weak_ptr<RecordingContext>> contexts;
    const std::lock_guard lock(mutex);
    auto context = contexts[ordinal].lock();
    if (!context) contexts[ordinal] = context = std::make_shared<RecordingContext>(ordinal);
    return context;
}

RecordingContext::RecordingContext(int ordinal) : ordinal_(ordinal) {
    const auto succeeds = [](auto* function, auto... arguments) {
        return function != nullptr && function(arguments...) == CUDA_SUCCESS;
    };
    CUdevResource all{};
    CUdevResourceDesc description = nullptr;
    if (succeeds(KRYLITH_DRIVER_FUNCTION(cuDeviceGetDevResource), ordinal, &all,
                 CU_DEV_RESOURCE_TYPE_SM) &&
        succeeds(KRYLITH_DRIVER_FUNCTION(cuDevResourceGenerateDesc), &description, &all, 1U) &&
        succeeds(KRYLITH_DRIVER_FUNCTION(cuGreenCtxCreate), &green_, description, ordinal,
                 CU_GREEN_CTX_DEFAULT_STREAM))
        succeeds(KRYLITH_DRIVER_FUNCTION(cuCtxFromGreenCtx), &context_, green_);
}

RecordingContext::~RecordingContext() {
    if (green_ == nullptr) return;
    const CurrentGpu current(ordinal_);
    // At exit the runtime may be gone, and the context with it.
    if (const auto destroy = KRYLITH_DRIVER_FUNCTION(cuGreenCtxDestroy)) destroy(green_);
}

void RecordingContext::run(const std::function<void()>& work) const {
    if (context_ == nullptr) return work();
    static const auto push = KRYLITH_DRIVER_FUNCTION(cuCtxPushCurrent);
    static const auto pop = KRYLITH_DRIVER_FUNCTION(cuCtxPopCurrent);
    const std::lock_guard lock(in_use_);
    if (const CUresult status = push(context_); status != CUDA_SUCCESS)
        throw Error(Error::Kind::device,
                    text("cuCtxPushCurrent failed with status ", static_cast<int>(status)));
    const std::unique_ptr<CUctx_st, void (*)(CUcontext)> leave(context_,
                                                               [](CUcontext own) { pop(&own); });
    work();
}

}  // namespace krylith::detail
