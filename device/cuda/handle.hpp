#pragma once

#include <memory>
#include <type_traits>

#include <krylith/cuda_libraries.hpp>

namespace krylith::detail {

template <auto destroy>
struct Destroyer {
    /// Where the handle was made. Another thread, with another current GPU, may destroy it.
    int ordinal = CurrentGpu::ordinal();

    template <class Handle>
    void operator()(Handle handle) const {
        const CurrentGpu current(ordinal);
        destroy(handle);  // A failure here, as at exit, leaves nothing to do.
    }
};

/// Owns a handle of the CUDA runtime or of a vendor library.
template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<destroy>>;

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;
using OwnedEvent = Owned<cudaEvent_t, cudaEventDestroy>;
using PinnedMemory = Owned<void*, cudaFreeHost>;

/// Calls `make(&handle, arguments...)`, checks its status, and owns the result. The GPU that it
/// is for must be current.
template <class Owner, class Make, class... Arguments>
Owner create(const char* call, Make make, Arguments... arguments) {
    typename Owner::pointer handle = nullptr;
    cuda::check(make(&handle, arguments...), call);
    return Owner(handle);
}

inline OwnedStream create_stream() {
    return create<OwnedStream>("cudaStreamCreate", cudaStreamCreateWithFlags,
                               cudaStreamNonBlocking);
}

inline OwnedEvent create_event() {
    return create<OwnedEvent>("cudaEventCreate", cudaEventCreateWithFlags, cudaEventDisableTiming);
}

inline PinnedMemory allocate_pinned(std::size_t bytes) {
    void* memory = nullptr;
    cuda::check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), "cudaHostAlloc");
    return PinnedMemory(memory);
}

inline cudaPointerAttributes attributes_of(const void* pointer, int ordinal) {
    const CurrentGpu current(ordinal);
    cudaPointerAttributes attributes{};
    cuda::check(cudaPointerGetAttributes(&attributes, pointer), "cudaPointerGetAttributes");
    return attributes;
}

}  // namespace krylith::detail
