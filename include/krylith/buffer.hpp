#pragma once

#include <utility>

#include <krylith/device.hpp>

namespace krylith::detail {

/// Owns uninitialised device memory, and keeps its device alive.
class Buffer {
public:
    Buffer(Device device, Index count, std::size_t element_bytes);
    /// Someone else's memory, which `lender`, not null, keeps alive.
    Buffer(Device device, const void* data, std::size_t bytes, std::shared_ptr<const void> lender);
    Buffer(Buffer&& other) noexcept : device_(other.device_) {  // NOLINT(*-move-constructor-init)
        swap(other);
    }
    Buffer& operator=(Buffer&& other) noexcept {
        Buffer(std::move(other)).swap(*this);
        return *this;
    }
    ~Buffer();

    const Device& device() const { return device_; }
    /// A graph that is being recorded notes that it uses this buffer.
    void* data() const;
    std::size_t bytes() const { return bytes_; }
    bool is_borrowed() const { return lender_ != nullptr; }

private:
    void swap(Buffer& other) noexcept {
        std::swap(device_, other.device_);
        std::swap(data_, other.data_);
        std::swap(bytes_, other.bytes_);
        std::swap(lender_, other.lender_);
        std::swap(number_, other.number_);
        std::swap(life_, other.life_);
    }

    Device device_;
    void* data_ = nullptr;
    std::size_t bytes_ = 0;
    std::shared_ptr<const void> lender_;
    /// For recordings: its place in the order of allocation, and a token that goes with the memory.
    Index number_ = 0;
    mutable std::shared_ptr<const void> life_;
};

/// A copy of `lines` runs of `bytes` each; the pitches, in bytes, lead from one run to the next.
struct Transfer {
    void* to;
    const void* from;
    std::size_t bytes;
    std::size_t lines = 1;
    std::size_t to_pitch = bytes;
    std::size_t from_pitch = bytes;
};

/// Host to device. The host memory is free to change on return.
void upload(const Device& device, const Transfer& transfer);
/// Device to host; waits.
void download(const Device& device, const Transfer& transfer);
void copy_within(const Device& device, void* to, const void* from, std::size_t bytes);
void clear(const Device& device, void* memory, std::size_t bytes);
/// Refuses a pointer that the device's kernels cannot follow.
void require_reachable(const Device& device, const char* argument, const void* pointer);
/// `a * b`, refused where it passes 64 bits.
Index checked_product(Index a, Index b);

}  // namespace krylith::detail
