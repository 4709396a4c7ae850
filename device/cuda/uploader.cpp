#include "device/cuda/uploader.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>
#include <thread>

namespace krylith::detail {

using cuda::check;

namespace {

constexpr std::size_t buffer_bytes = std::size_t{1} << 20;
constexpr std::size_t buffers_per_thread = 2;
constexpr unsigned max_threads = 8;
/// Below this, starting threads and pinning memory cost more than they win.
constexpr std::size_t min_staged_bytes = std::size_t{16} << 20;
/// cudaMemcpy2D refuses a larger pitch.
constexpr std::size_t max_pitch = (std::size_t{1} << 31) - 1;

Transfer line_of(const Transfer& transfer, std::size_t line) {
    return {static_cast<char*>(transfer.to) + line * transfer.to_pitch,
            static_cast<const char*>(transfer.from) + line * transfer.from_pitch, transfer.bytes};
}

/// Cuts a transfer into parts that fit a buffer: groups of short lines, or pieces of long ones.
struct Parts {
    Transfer whole;
    std::size_t lines_per_part = std::max<std::size_t>(1, buffer_bytes / whole.bytes);
    std::size_t parts_per_line = (whole.bytes + buffer_bytes - 1) / buffer_bytes;
    std::size_t count = (whole.lines + lines_per_part - 1) / lines_per_part * parts_per_line;

    Transfer operator[](std::size_t part) const {
        const std::size_t line = part / parts_per_line * lines_per_part;
        const std::size_t skip = part % parts_per_line * buffer_bytes;
        const Transfer start = line_of(whole, line);
        return {static_cast<char*>(start.to) + skip,
                static_cast<const char*>(start.from) + skip,
                std::min(buffer_bytes, whole.bytes - skip),
                std::min(lines_per_part, whole.lines - line),
                whole.to_pitch,
                whole.from_pitch};
    }
};

bool is_pageable(const void* pointer) {
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, pointer), "cudaPointerGetAttributes");
    return attributes.type == cudaMemoryTypeUnregistered;
}

}  // namespace

void queue_copy(const Transfer& transfer, cudaMemcpyKind kind, cudaStream_t stream) {
    if (transfer.lines > 1 && std::max(transfer.to_pitch, transfer.from_pitch) <= max_pitch) {
        return check(
            cudaMemcpy2DAsync(transfer.to, transfer.to_pitch, transfer.from, transfer.from_pitch,
                              transfer.bytes, transfer.lines, kind, stream),
            "cudaMemcpy2DAsync");
    }
    for (std::size_t line = 0; line < transfer.lines; ++line) {
        const Transfer run = line_of(transfer, line);
        check(cudaMemcpyAsync(run.to, run.from, run.bytes, kind, stream), "cudaMemcpyAsync");
    }
}

void Uploader::upload(const Transfer& transfer, int ordinal, cudaStream_t stream) {
    const bool pageable = is_pageable(transfer.from);
    if (pageable && transfer.bytes * transfer.lines >= min_staged_bytes) {
        return upload_staged(transfer, ordinal, stream);
    }
    queue_copy(transfer, cudaMemcpyDefault, stream);
    // The driver has taken pageable memory by now, but reads pinned memory later.
    if (!pageable) check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
}

void Uploader::upload_staged(const Transfer& transfer, int ordinal, cudaStream_t stream) {
    const std::size_t threads = std::clamp(std::thread::hardware_concurrency(), 1U, max_threads);
    if (!staging_) staging_ = allocate_pinned(max_threads * buffers_per_thread * buffer_bytes);
    while (drained_.size() < threads * buffers_per_thread) {
        drained_.push_back(create<OwnedEvent>("cudaEventCreate", cudaEventCreateWithFlags,
                                              cudaEventDisableTiming));
    }

    const Parts parts{transfer};
    std::atomic<std::size_t> next_part = 0;
    const auto feed = [&](std::size_t thread) {
        check(cudaSetDevice(ordinal), "cudaSetDevice");
        for (std::size_t turn = 0, k = next_part++; k < parts.count; ++turn, k = next_part++) {
            const std::size_t buffer = thread * buffers_per_thread + turn % buffers_per_thread;
            char* staged = static_cast<char*>(staging_.get()) + buffer * buffer_bytes;
            check(cudaEventSynchronize(drained_[buffer].get()), "cudaEventSynchronize");
            const Transfer part = parts[k];
            for (std::size_t line = 0; line < part.lines; ++line) {
                std::memcpy(staged + line * part.bytes, line_of(part, line).from, part.bytes);
            }
            queue_copy({part.to, staged, part.bytes, part.lines, part.to_pitch},
                       cudaMemcpyHostToDevice, stream);
            check(cudaEventRecord(drained_[buffer].get(), stream), "cudaEventRecord");
        }
    };
    // The per-thread default stream means another stream in every other thread.
    if (stream == cudaStreamPerThread) return feed(0);
    std::vector<std::future<void>> feeders;
    for (std::size_t thread = 0; thread < threads; ++thread) {
        feeders.push_back(std::async(std::launch::async, feed, thread));
    }
    for (auto& feeder : feeders) feeder.get();
}

}  // namespace krylith::detail
