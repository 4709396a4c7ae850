#pragma once

#include <mutex>

#include <krylith/tiled/context.hpp>

#include "device/link.hpp"

namespace krylith::detail {

/// One entry of a configuration's list of devices.
struct Lane {
    Device device;
    Index cap_bytes;
    std::unique_ptr<Link> uploads, downloads;
    /// Held while computing, and shared by the lanes of one `Device`.
    std::shared_ptr<std::mutex> turn;
};

/// What a `tiled::Context` shares.
class Crew {
public:
    explicit Crew(const tiled::Config& config);

    std::vector<Lane> lanes;
    Index tile;
    std::filesystem::path timeline;
    tiled::Usage usage;
};

}  // namespace krylith::detail
