#pragma once

#include <functional>

#include <krylith/buffer.hpp>

namespace krylith::detail {

enum class Direction { to_device, to_host };

/// The device's side of a copy: `lines` runs of `bytes`, `pitch` bytes apart.
struct DeviceLines {
    char* data;
    std::size_t bytes, lines, pitch;

    char* line(std::size_t k) const { return data + k * pitch; }
};

/// The host's side: moves `bytes` of a line, from byte `skip` on, to or from `staged`. Several
/// threads may call it at once.
using LineCopier =
    std::function<void(std::size_t line, std::size_t skip, std::size_t bytes, char* staged)>;

/// Copies between the host and a device beside the device's own work, and waits for each. One
/// thread at a time may use it.
class Link {
public:
    virtual ~Link() = default;
    virtual void copy(Direction direction, const Transfer& transfer) = 0;
    virtual void copy(const DeviceLines& lines, Direction direction, const LineCopier& copier) = 0;
};

}  // namespace krylith::detail
