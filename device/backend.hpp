#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <krylith/buffer.hpp>
#include <krylith/kernels/runtime.hpp>

#include "device/link.hpp"
#include "device/recording.hpp"

namespace krylith::detail {

/// For `if constexpr` around calls into the CUDA-only sources.
inline constexpr bool built_with_cuda = KRYLITH_WITH_CUDA;

/// A point in a device's queue of work. The host, which queues nothing, is always past it.
class Marker {
public:
    virtual ~Marker() = default;
    /// Moves it to the end of the queue.
    virtual void place() {}
    /// True also after a fault of the device, which `wait` then throws.
    virtual bool is_reached() const { return true; }
    virtual void wait() const {}
};

/// What a `Device` handle shares: the host's or one GPU's side of each device operation.
class Backend {
public:
    static Backend& of(const Device& device) { return *device.backend_; }

    Backend() = default;
    Backend(const Backend&) = delete;
    Backend& operator=(const Backend&) = delete;
    virtual ~Backend() = default;

    virtual std::string name() const = 0;
    /// Null where there is no memory left.
    virtual void* allocate(std::size_t bytes) = 0;
    virtual void deallocate(void* memory, std::size_t bytes) noexcept = 0;
    virtual std::shared_ptr<void> allocate_mapped(std::size_t bytes) = 0;
    virtual bool can_reach(const void* pointer) const = 0;
    virtual bool is_gpu_memory(const void* /*pointer*/) const { return false; }
    virtual void upload(const Transfer& transfer) = 0;
    virtual void download(const Transfer& transfer) = 0;
    virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
    virtual void clear(void* memory, std::size_t bytes) = 0;
    virtual std::unique_ptr<Link> open_link() = 0;
    /// Makes the calling thread, which is one of our own, work with this device from now on.
    virtual void adopt_thread() const noexcept {}
    /// What the device and its BLAS hold besides the objects on it.
    virtual Index workspace_bytes() const { return 0; }
    /// With what the pool keeps unused. Unknown on the host.
    virtual std::optional<Index> free_bytes() const { return std::nullopt; }
    virtual bool has_fast_doubles() const { return true; }
    virtual void synchronize() {}
    virtual std::unique_ptr<Marker> make_marker() { return std::make_unique<Marker>(); }
    virtual void trim() {}
    virtual ReductionScratch reduction_scratch() const = 0;
    /// Null on a device that keeps no recordings, and runs the work anew at each launch.
    virtual std::shared_ptr<void> record(const std::function<void()>& /*work*/) { return nullptr; }
    virtual void replay(void* /*recording*/) {}
    /// Whether graphs are recorded on the device's own stream, which also takes in the kernels of
    /// code that has kept that stream. Returns whether they now are.
    virtual bool record_own_stream(bool /*wanted*/) { return false; }
    virtual bool records_own_stream() const { return false; }
    /// Whether the last graph that was really recorded has no work in it.
    virtual bool has_recorded_nothing() const { return false; }
    /// Whether the work of the last recording did what the driver forbids there.
    virtual bool has_spoilt_recording() const { return false; }
    /// For work that has gone astray, and may still use our memory.
    virtual void await_all_streams() noexcept {}
    /// True while work is only written down, to run later.
    virtual bool is_capturing() const { return false; }
    /// True while the caller records the device's stream into a graph of their own.
    virtual bool is_captured_by_caller() const { return false; }

    /// Whether the calling thread is inside the work of one of this device's graphs.
    bool in_graph() const {
        return Recording::active() != nullptr && Recording::active()->is_on(this);
    }
    /// Refuses `action` inside a graph's work.
    void forbid_in_graph(const char* action) const {
        if (in_graph()) {
            refuse_for(Error::Cause::in_graph, "cannot ", action,
                       " inside a graph: do it in prepare(), or let the operator ",
                       "say that it is not replayable");
        }
    }

    MemoryUse memory;
    bool allows_tf32 = false;
    /// What keeps the caller's stream alive.
    std::shared_ptr<const void> stream_owner;
    /// Kept between the uses of a `Mailbox`.
    std::shared_ptr<void> mailbox;
};

std::shared_ptr<Backend> make_host_backend(std::shared_ptr<Allocator> allocator);
/// Without `stream`, makes its own.
std::shared_ptr<Backend> make_cuda_backend(int ordinal, const CudaStream* stream,
                                           std::shared_ptr<Allocator> allocator);

struct CudaDevices {
    int count = 0;
    bool has_driver = false;
    /// Why none of them can be used, and what to do.
    std::string obstacle;
};
CudaDevices find_cuda_devices();

}  // namespace krylith::detail
