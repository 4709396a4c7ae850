#include <krylith/snapshot.hpp>

#include "bindings/python/core/arrays.hpp"

namespace krylith::python {
namespace {

struct ArraySnapshot {
    DevicePointer device;
    bool on_gpu;
    nb::dlpack::dtype dtype;
    detail::Snapshot bytes;
};

/// The array has no gaps, and items of 4 bytes or more.
ArraySnapshot take_snapshot(const DevicePointer& device, const Input& array) {
    const bool on_gpu = Layout(*device, array).on_gpu;
    const Turn turn(device->lock);
    return {device,
            on_gpu,
            array.dtype(),
            {on_gpu ? device->device : device->host, array.data(), array.nbytes()}};
}

bool equals(const ArraySnapshot& self, const Input& array) {
    if (Layout(*self.device, array).on_gpu != self.on_gpu || array.dtype() != self.dtype)
        return false;
    const Turn turn(self.device->lock);
    return self.bytes.equals(array.data(), array.nbytes());
}

}  // namespace

void define_snapshots(nb::module_& module) {
    module.def("snapshot", take_snapshot);
    nb::class_<ArraySnapshot>(module, "Snapshot").def("equals", equals);
}

}  // namespace krylith::python
