#include <krylith/device.hpp>

#include <atomic>
#include <iostream>
#include <map>
#include <mutex>

#include <krylith/installation.hpp>

#include "device/backend.hpp"

namespace krylith {

using detail::Backend;

#if !KRYLITH_WITH_CUDA
detail::CudaDevices detail::find_cuda_devices() {
    return {0, false,
            "this build of Krylith has no CUDA support; install a wheel of Krylith, or build it "
            "again with the CUDA Toolkit"};
}

std::shared_ptr<Backend> detail::make_cuda_backend(
    int ordinal, const CudaStream* /*stream*/,
    std::shared_ptr<Allocator> /*allocator*/) {  // NOLINT(*-value-param)
    throw Error(Error::Kind::device,
                text("cannot use cuda:", ordinal, ": ", find_cuda_devices().obstacle));
}
#endif

Device Device::host(std::shared_ptr<Allocator> allocator) {
    return {detail::make_host_backend(std::move(allocator)), -1};
}

Device Device::cuda(int ordinal) {
    return {detail::make_cuda_backend(ordinal, nullptr, nullptr), ordinal};
}

Device Device::cuda(int ordinal, CudaStream stream, std::shared_ptr<Allocator> allocator) {
    return {detail::make_cuda_backend(ordinal, &stream, std::move(allocator)), ordinal};
}

Device detail::Devices::of_stream(int ordinal, CudaStream stream,
                                  std::shared_ptr<const void> owner) {
    static std::mutex mutex;
    static std::map<std::pair<int, CudaStream>, std::weak_ptr<Backend>> known;
    const std::lock_guard lock(mutex);
    std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<Backend> backend = known[{ordinal, stream}].lock();
    if (!backend) {
        known[{ordinal, stream}] = backend = make_cuda_backend(ordinal, &stream, nullptr);
        backend->stream_owner = std::move(owner);
        backend->record_own_stream(true);
    }
    return {backend, ordinal};
}

Device Device::best() { return cuda_count() > 0 ? cuda() : host(); }

int Device::cuda_count() {
    const detail::GpuCount gpus = detail::count_gpus();
    // A count has no report to carry the warning.
    static std::atomic_flag has_warned;
    if (!gpus.warning.empty() && !has_warned.test_and_set())
        std::cerr << "krylith: " << gpus.warning << '\n';
    return gpus.usable;
}

std::string Device::name() const { return backend_->name(); }

void Device::synchronize() const {
    backend_->forbid_in_graph("wait for the device");
    backend_->synchronize();
}

MemoryUse Device::memory_use() const { return backend_->memory; }

void Device::trim() const {
    synchronize();
    backend_->trim();
}

void Device::allow_tf32(bool allowed) const { backend_->allows_tf32 = allowed; }

void detail::require_device(const char* call, const char* argument, const Device& actual,
                            const Device& expected) {
    if (actual == expected) return;
    if (actual.ordinal() == expected.ordinal()) {
        refuse(call, ": ", argument, " is on another Device for ", actual.name(),
               ", with its own stream; expected one Device, or copies of it, for all operands");
    }
    refuse(call, ": ", argument, " is on the device ", actual.name(), "; expected ",
           expected.name());
}

detail::ReductionScratch detail::reduction_scratch(const Device& device) {
    return Backend::of(device).reduction_scratch();
}

}  // namespace krylith
