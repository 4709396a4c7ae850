#pragma once

#include <krylith/buffer.hpp>

namespace krylith::detail {

/// A copy of some memory on a device, for bindings that must notice when a caller's array changes.
/// The memory is a multiple of 4 bytes long, and so aligned.
class Snapshot {
public:
    Snapshot(const Device& device, const void* memory, std::size_t bytes);
    /// In every bit. Waits.
    bool equals(const void* memory, std::size_t bytes) const;

private:
    Buffer copy_;
};

}  // namespace krylith::detail
