#pragma once

#include <map>

#include <krylith/buffer.hpp>

namespace krylith::test {

/// Takes its memory from another device, and fails when its count reaches zero.
class FailingAllocator final : public Allocator {
public:
    explicit FailingAllocator(Device source) : source_(std::move(source)) {}

    void* allocate(std::size_t bytes, CudaStream /*stream*/) override {
        refused_bytes = bytes;
        if (calls_left-- == 0) return nullptr;
        detail::Buffer buffer(source_, static_cast<Index>(bytes), 1);
        void* memory = buffer.data();
        held.emplace(memory, std::move(buffer));
        return memory;
    }
    void deallocate(void* memory, std::size_t /*bytes*/, CudaStream /*stream*/) noexcept override {
        held.erase(memory);
    }

    Index calls_left = -1;
    std::size_t refused_bytes = 0;
    std::map<void*, detail::Buffer> held;

private:
    Device source_;
};

}  // namespace krylith::test
