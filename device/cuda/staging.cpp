#include "device/cuda/staging.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>
#include <optional>
#include <thread>

namespace krylith::detail {

using cuda::check;

namespace {

constexpr std::size_t buffer_bytes = std::size_t{1} << 20;
constexpr std::size_t buffers_per_thread = 2;
constexpr unsigned max_threads = 8;
/// cudaMemcpy2D refuses a larger pitch.
constexpr std::size_t max_pitch = (std::size_t{1} << 31) - 1;

/// What one buffer carries.
struct Part {
    std::size_t first_line, lines, skip, bytes;
    char* staged;

    void copy_on_host(const LineCopier& copier) const {
        for (std::size_t k = 0; k < lines; ++k)
            copier(first_line + k, skip, bytes, staged + k * bytes);
    }
    void queue(const DeviceLines& whole, Direction direction, cudaStream_t stream) const {
        char* on_device = whole.line(first_line) + skip;
        if (direction == Direction::to_device) {
            queue_copy({on_device, staged, bytes, lines, whole.pitch}, cudaMemcpyHostToDevice,
                       stream);
        } else {
            queue_copy({staged, on_device, bytes, lines, bytes, whole.pitch},
                       cudaMemcpyDeviceToHost, stream);
        }
    }
};

/// Cuts a copy into groups of short lines, or pieces of long ones.
struct Parts {
    DeviceLines whole;
    std::size_t lines_per_part = std::max<std::size_t>(1, buffer_bytes / whole.bytes);
    std::size_t parts_per_line = (whole.bytes + buffer_bytes - 1) / buffer_bytes;
    std::size_t count = (whole.lines + lines_per_part - 1) / lines_per_part * parts_per_line;

    Part at(std::size_t k, char* staged) const {
        const std::size_t line = k / parts_per_line * lines_per_part,
                          skip = k % parts_per_line * buffer_bytes;
        return {line, std::min(lines_per_part, whole.lines - line), skip,
                std::min(buffer_bytes, whole.bytes - skip), staged};
    }
};

class CudaLink final : public Link {
public:
    explicit CudaLink(int ordinal) : ordinal_(ordinal), staging_(ordinal, buffer_bytes) {}

    void copy(Direction direction, const Transfer& transfer) override {
        const CurrentGpu current(ordinal_);
        staging_.copy(direction, transfer, stream_.get());
        wait();
    }
    void copy(const DeviceLines& lines, Direction direction, const LineCopier& copier) override {
        const CurrentGpu current(ordinal_);
        staging_.copy(lines, direction, copier, stream_.get());
        wait();
    }

private:
    void wait() const { check(cudaStreamSynchronize(stream_.get()), "a copy"); }

    int ordinal_;
    OwnedStream stream_ = create_stream();
    Staging staging_;
};

}  // namespace

std::unique_ptr<Link> open_cuda_link(int ordinal) {
    const CurrentGpu current(ordinal);
    return std::make_unique<CudaLink>(ordinal);
}

void queue_copy(const Transfer& transfer, cudaMemcpyKind kind, cudaStream_t stream) {
    if (transfer.lines > 1 && std::max(transfer.to_pitch, transfer.from_pitch) <= max_pitch) {
        return check(
            cudaMemcpy2DAsync(transfer.to, transfer.to_pitch, transfer.from, transfer.from_pitch,
                              transfer.bytes, transfer.lines, kind, stream),
            "cudaMemcpy2DAsync");
    }
    for (std::size_t line = 0; line < transfer.lines; ++line) {
        check(cudaMemcpyAsync(static_cast<char*>(transfer.to) + line * transfer.to_pitch,
                              static_cast<const char*>(transfer.from) + line * transfer.from_pitch,
                              transfer.bytes, kind, stream),
              "cudaMemcpyAsync");
    }
}

void Staging::copy(Direction direction, const Transfer& transfer, cudaStream_t stream) {
    const bool uploads = direction == Direction::to_device;
    char *to = static_cast<char*>(transfer.to),
         *from = static_cast<char*>(const_cast<void*>(transfer.from));
    const bool pageable =
        attributes_of(uploads ? from : to, ordinal_).type == cudaMemoryTypeUnregistered;
    if (!pageable || transfer.bytes * transfer.lines < least_bytes_) {
        queue_copy(transfer, cudaMemcpyDefault, stream);
        // The driver has taken pageable memory by now, but reads pinned memory later.
        if (!pageable || !uploads) check(cudaStreamSynchronize(stream), "work on the GPU");
        return;
    }
    const DeviceLines target{to, transfer.bytes, transfer.lines, transfer.to_pitch},
        source{from, transfer.bytes, transfer.lines, transfer.from_pitch};
    copy(
        uploads ? target : source, direction,
        [&](std::size_t line, std::size_t skip, std::size_t bytes, char* staged) {
            std::memcpy(uploads ? staged : target.line(line) + skip,
                        uploads ? source.line(line) + skip : staged, bytes);
        },
        stream);
}

void Staging::copy(const DeviceLines& lines, Direction direction, const LineCopier& copier,
                   cudaStream_t stream) {
    if (!buffers_) buffers_ = allocate_pinned(max_threads * buffers_per_thread * buffer_bytes);
    while (released_.size() < max_threads * buffers_per_thread) released_.push_back(create_event());

    const Parts parts{lines};
    std::atomic<std::size_t> next_part = 0;
    const auto work = [&](std::size_t thread) {
        check(cudaSetDevice(ordinal_), "cudaSetDevice");
        // On the way to the host: the part that each buffer is getting.
        std::optional<Part> arriving[buffers_per_thread];
        for (std::size_t turn = 0, idle_turns = 0; idle_turns < buffers_per_thread; ++turn) {
            const std::size_t own = turn % buffers_per_thread,
                              buffer = thread * buffers_per_thread + own, k = next_part++;
            if (k < parts.count || arriving[own])
                check(cudaEventSynchronize(released_[buffer].get()), "work on the GPU");
            if (const auto arrived = std::exchange(arriving[own], std::nullopt))
                arrived->copy_on_host(copier);
            if (k >= parts.count) {
                ++idle_turns;
                continue;
            }
            const Part part =
                parts.at(k, static_cast<char*>(buffers_.get()) + buffer * buffer_bytes);
            if (direction == Direction::to_device) {
                part.copy_on_host(copier);
            } else {
                arriving[own] = part;
            }
            part.queue(lines, direction, stream);
            check(cudaEventRecord(released_[buffer].get(), stream), "cudaEventRecord");
        }
    };
    // The per-thread default stream means another stream in every other thread.
    const std::size_t threads = stream == cudaStreamPerThread
                                    ? 1
                                    : std::min<std::size_t>({std::thread::hardware_concurrency(),
                                                             max_threads, parts.count});
    std::vector<std::future<void>> helpers;
    for (std::size_t thread = 1; thread < threads; ++thread)
        helpers.push_back(std::async(std::launch::async, work, thread));
    work(0);
    for (auto& helper : helpers) helper.get();
}

}  // namespace krylith::detail
