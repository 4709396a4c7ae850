#pragma once

#include <nanobind/stl/shared_ptr.h>

#include <mutex>

#include "bindings/python/core/module.hpp"

namespace krylith::python {

struct SharedDevice {
    /// Whatever owns an adopted stream, which must outlive the device.
    nb::object stream_owner;
    Device device;
    /// For views of arrays in host memory.
    Device host = device.is_cuda() ? Device::host() : device;
    /// Recursive, since a callback may use the device too.
    std::recursive_mutex turn{};
};
using DevicePointer = std::shared_ptr<SharedDevice>;

/// Lets other Python threads run, and keeps them off the device, while it lives.
class Turn {
public:
    explicit Turn(SharedDevice& device) : lock_(device.turn) {}

private:
    nb::gil_scoped_release release_;
    std::lock_guard<std::recursive_mutex> lock_;
};

}  // namespace krylith::python
