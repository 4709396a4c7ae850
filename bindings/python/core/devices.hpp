#pragma once

#include <nanobind/stl/shared_ptr.h>

#include "bindings/python/core/turn.hpp"

namespace krylith::python {

struct SharedDevice {
    /// Whatever owns an adopted stream, which must outlive the device.
    nb::object stream_owner;
    Device device;
    /// For views of arrays in host memory.
    Device host = device.is_cuda() ? Device::host() : device;
    Lock lock{};
};
using DevicePointer = std::shared_ptr<SharedDevice>;

}  // namespace krylith::python
