#pragma once

#include <vector>

#include <krylith/buffer.hpp>

#include "device/cuda/handle.hpp"

namespace krylith::detail {

void queue_copy(const Transfer& transfer, cudaMemcpyKind kind, cudaStream_t stream);

/// Copies from pageable memory through pinned buffers that several threads fill. The driver's own
/// staging uses one thread, and reaches a fraction of the link's speed.
class Uploader {
public:
    /// The source is free to change on return.
    void upload(const Transfer& transfer, int ordinal, cudaStream_t stream);

private:
    void upload_staged(const Transfer& transfer, int ordinal, cudaStream_t stream);

    PinnedMemory staging_;
    /// One for each buffer: the GPU has read it.
    std::vector<OwnedEvent> drained_;
};

}  // namespace krylith::detail
