#include "bindings/python/core/devices.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <krylith/installation.hpp>
#if KRYLITH_WITH_CUDA
#include <krylith/cuda.hpp>
#endif

namespace krylith::python {
namespace {

CudaStream stream_at(std::uintptr_t address) {
    return reinterpret_cast<CudaStream>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// The work that a device has queued so far. The host has none.
class Event {
public:
#if KRYLITH_WITH_CUDA
    explicit Event(const Device& device) : ordinal_(device.ordinal()) {
        if (!device.is_cuda()) return;
        const detail::CurrentGpu current(ordinal_);
        cudaEvent_t event = nullptr;
        cuda::check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate");
        event_ = {event, [ordinal = ordinal_](cudaEvent_t own) {
                      const detail::CurrentGpu owner(ordinal);
                      cudaEventDestroy(own);
                  }};
        cuda::check(cudaEventRecord(event, stream_of(device)), "cudaEventRecord");
    }
    bool ready() const {
        if (!event_) return true;
        const detail::CurrentGpu current(ordinal_);
        const cudaError_t status = cudaEventQuery(event_.get());
        if (status != cudaErrorNotReady) cuda::check(status, "work on the GPU");
        return status == cudaSuccess;
    }
    void wait() const {
        if (!event_) return;
        const detail::CurrentGpu current(ordinal_);
        cuda::check(cudaEventSynchronize(event_.get()), "work on the GPU");
    }
    void hold_back(std::uintptr_t stream) const {
        if (!event_) return;
        const detail::CurrentGpu current(ordinal_);
        cuda::check(cudaStreamWaitEvent(stream_at(stream), event_.get()), "cudaStreamWaitEvent");
    }

private:
    int ordinal_;
    std::shared_ptr<CUevent_st> event_;
#else
    explicit Event(const Device& /*device*/) {}
    bool ready() const { return true; }
    void wait() const {}
    void hold_back(std::uintptr_t /*stream*/) const {}
#endif
};

}  // namespace

void define_devices(nb::module_& module) {
    module.def("ordinal_named", detail::ordinal_named);
    module.def("count_gpus", [] {
        const detail::GpuCount gpus = detail::count_gpus();
        return std::pair(gpus.usable, gpus.warning);
    });
#if KRYLITH_WITH_CUDA
    module.attr("cuda_major") = CUDART_VERSION / 1000;
#else
    module.attr("cuda_major") = 0;
#endif
    module.def("set_installation",
               [](const std::vector<std::pair<std::string, std::string>>& libraries,
                  const std::string& gpu_remedy) {
                   detail::Installation& own = detail::Installation::own();
                   for (const auto& [name, path] : libraries) own.libraries.push_back({name, path});
                   own.gpu_remedy = gpu_remedy;
               });
    nb::class_<Event>(module, "Event")
        .def("ready", &Event::ready)
        .def("wait",
             [](const Event& self) {
                 const Turn on_no_device(std::vector<Lock*>{});
                 self.wait();
             })
        .def("hold_back", &Event::hold_back);
    nb::class_<SharedDevice>(module, "Device")
        .def(
            "__init__",
            [](SharedDevice* self, int ordinal, std::uintptr_t stream, nb::object owner) {
                new (self) SharedDevice{
                    std::move(owner),
                    ordinal < 0 ? Device::host() : Device::cuda(ordinal, stream_at(stream))};
            },
            nb::arg(), nb::arg(), nb::arg().none())
        .def("name", [](const SharedDevice& self) { return self.device.name(); })
        .def("synchronize",
             [](SharedDevice& self) {
                 const Turn turn(self.lock);
                 self.device.synchronize();
             })
        .def("trim",
             [](SharedDevice& self) {
                 const Turn turn(self.lock);
                 self.device.trim();
             })
        .def("peak_bytes",
             [](SharedDevice& self) {
                 const Turn turn(self.lock);
                 return self.device.memory_use().peak_bytes;
             })
        .def("record", [](SharedDevice& self) {
            const Turn turn(self.lock);
            return Event(self.device);
        });
}

}  // namespace krylith::python
