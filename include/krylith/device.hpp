#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include <krylith/error.hpp>
#include <krylith/types.hpp>

struct CUstream_st;

namespace krylith {

/// The same type as `cudaStream_t`.
using CudaStream = CUstream_st*;

/// The caller's own source of memory for a `Device`. On the host, `stream` is null.
class Allocator {
public:
    virtual ~Allocator() = default;
    /// Memory aligned to 256 bytes and usable in the order of `stream`; null if there is none.
    virtual void* allocate(std::size_t bytes, CudaStream stream) = 0;
    /// Work already queued on `stream` may still use the memory.
    virtual void deallocate(void* memory, std::size_t bytes, CudaStream stream) noexcept = 0;
};

/// What the objects on one `Device` have asked for, without the vendor libraries' own memory.
struct MemoryUse {
    std::size_t bytes = 0;
    std::size_t peak_bytes = 0;
    Index allocations = 0;
};

namespace detail {
class Backend;
struct Devices;
}  // namespace detail

/// Where work runs: a shared handle to one stream, one memory pool and the vendor handles.
/// Calls queue work and return; only those that hand a value to the host wait.
/// One thread at a time may use a `Device` and the objects on it.
class Device {
public:
    /// The CPU: Kokkos' host space if the application has started Kokkos, else all cores.
    static Device host(std::shared_ptr<Allocator> allocator = nullptr);
    /// A GPU, with a new non-blocking stream. Throws, with the cause, where it cannot be used.
    static Device cuda(int ordinal = 0);
    /// A GPU, on the caller's stream, which must outlive the device and its objects.
    static Device cuda(int ordinal, CudaStream stream,
                       std::shared_ptr<Allocator> allocator = nullptr);
    /// The first GPU, or the host where there is none.
    static Device best();
    /// 0 where no GPU can be used. If the machine has one, it says why on standard error, once.
    static int cuda_count();

    bool is_cuda() const { return ordinal_ >= 0; }
    /// The GPU's number; -1 for the host.
    int ordinal() const { return ordinal_; }
    std::string name() const;
    void synchronize() const;
    MemoryUse memory_use() const;
    /// Hands the pool's unused memory back to the driver.
    void trim() const;
    /// Lets cuBLAS round the factors of single-precision products to TF32's 11 bits, which is
    /// several times faster. Off at first; a graph keeps the setting that it was recorded with.
    void allow_tf32(bool allowed) const;

    /// Objects on equal devices can be combined. All host devices are equal; two CUDA devices are
    /// equal if one is a copy of the other.
    friend bool operator==(const Device& a, const Device& b) {
        return a.backend_ == b.backend_ || (!a.is_cuda() && !b.is_cuda());
    }

private:
    friend class detail::Backend;
    friend struct detail::Devices;
    Device(std::shared_ptr<detail::Backend> backend, int ordinal)
        : backend_(std::move(backend)), ordinal_(ordinal) {}

    std::shared_ptr<detail::Backend> backend_;
    int ordinal_;
};

namespace detail {
/// Refuses `argument` of `call` unless it lies on `expected`.
void require_device(const char* call, const char* argument, const Device& actual,
                    const Device& expected);
/// -1 for "host", N for "cuda:N", and for "auto" the first GPU if there is one.
int ordinal_named(const std::string& name);
/// With "auto" and "cuda", a node's ranks take its GPUs by their `turn`.
Device device_named(const std::string& name, int turn);

struct Devices {
    /// The one device of a framework's stream. It records its graphs there, and holds `owner`.
    static Device of_stream(int ordinal, CudaStream stream, std::shared_ptr<const void> owner);
};
}  // namespace detail

}  // namespace krylith
