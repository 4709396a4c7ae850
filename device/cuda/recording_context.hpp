#pragma once

#include <cuda.h>

#include <functional>
#include <memory>
#include <mutex>

namespace krylith::detail {

/// The context whose streams record a GPU's graphs.
///
/// While a stream records, `cudaDeviceSynchronize` from any other thread fails, spoils the
/// recording and can crash the driver, in every capture mode. It does not reach the streams of a
/// green context: a light context that shares the GPU's memory and modules, and here has all its
/// SMs. Where the driver makes none, this stands for the usual context.
class RecordingContext {
public:
    /// The devices on one GPU share it. That GPU must be current.
    static std::shared_ptr<RecordingContext> of(int ordinal);

    explicit RecordingContext(int ordinal);
    RecordingContext(const RecordingContext&) = delete;
    RecordingContext& operator=(const RecordingContext&) = delete;
    ~RecordingContext();

    /// The streams and the graphs' nodes that `work` makes belong to this context.
    void run(const std::function<void()>& work) const;

private:
    int ordinal_;
    /// A green context may be current to only one thread at a time.
    mutable std::mutex in_use_;
    CUgreenCtx green_ = nullptr;
    CUcontext context_ = nullptr;
};

}  // namespace krylith::detail
