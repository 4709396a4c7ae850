#pragma once

#include <vector>

#include "device/cuda/handle.hpp"
#include "device/link.hpp"

namespace krylith::detail {

void queue_copy(const Transfer& transfer, cudaMemcpyKind kind, cudaStream_t stream);

/// Copies pageable memory through pinned buffers that several threads fill or empty. The driver's
/// own staging uses one thread, and reaches a fraction of the link's speed. On return the host's
/// memory is free to change, or has its values.
class Staging {
public:
    /// Smaller copies are left to the driver.
    Staging(int ordinal, std::size_t least_bytes) : ordinal_(ordinal), least_bytes_(least_bytes) {}

    void copy(Direction direction, const Transfer& transfer, cudaStream_t stream);
    void copy(const DeviceLines& lines, Direction direction, const LineCopier& copier,
              cudaStream_t stream);

private:
    int ordinal_;
    std::size_t least_bytes_;
    PinnedMemory buffers_;
    /// One for each buffer: the GPU is done with it.
    std::vector<OwnedEvent> released_;
};

std::unique_ptr<Link> open_cuda_link(int ordinal);

}  // namespace krylith::detail
