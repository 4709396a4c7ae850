#pragma once

#include <unordered_map>

#include "device/cuda/handle.hpp"

namespace krylith::detail {

/// Small blocks of a pool that were freed on one stream, and may serve it again. A set-up makes
/// hundreds of small arrays, and each call to the pool takes as long as a small kernel.
class SpareBlocks {
public:
    SpareBlocks(int ordinal, cudaStream_t stream) : ordinal_(ordinal), stream_(stream) {}
    SpareBlocks(const SpareBlocks&) = delete;
    SpareBlocks& operator=(const SpareBlocks&) = delete;
    ~SpareBlocks() { release(); }

    /// Null if there is none of just that size.
    void* take(std::size_t bytes) {
        const auto found = blocks_.find(bytes);
        if (found == blocks_.end() || is_captured()) return nullptr;
        bytes_ -= bytes;
        return blocks_.extract(found).mapped();
    }
    /// False if the block is still the caller's to free.
    bool keep(void* memory, std::size_t bytes) noexcept {
        if (bytes > largest_block || is_captured()) return false;
        if (bytes_ + bytes > most_bytes) release();
        try {
            blocks_.emplace(bytes, memory);
        } catch (const std::bad_alloc&) {
            return false;
        }
        bytes_ += bytes;
        return true;
    }
    /// False if there were none.
    bool release() {
        const CurrentGpu current(ordinal_);
        for (const auto& [bytes, memory] : blocks_) cudaFreeAsync(memory, stream_);
        blocks_.clear();
        return std::exchange(bytes_, 0) > 0;
    }

private:
    static constexpr std::size_t largest_block = std::size_t{1} << 20,
                                 most_bytes = std::size_t{64} << 20;

    /// A caller's graph owns the memory that is allocated while it is recorded.
    bool is_captured() const {
        cudaStreamCaptureStatus status{};
        return cudaStreamIsCapturing(stream_, &status) != cudaSuccess ||
               status != cudaStreamCaptureStatusNone;
    }

    int ordinal_;
    cudaStream_t stream_;
    std::unordered_multimap<std::size_t, void*> blocks_;
    std::size_t bytes_ = 0;
};

}  // namespace krylith::detail
