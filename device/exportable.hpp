#pragma once

#include <krylith/buffer.hpp>

namespace krylith::detail {

/// A GPU's memory from `cudaMalloc` itself. CUDA-aware MPI shares buffers between processes through
/// handles that memory from a pool cannot have.
Buffer allocate_exportable(const Device& device, std::size_t bytes);

}  // namespace krylith::detail
