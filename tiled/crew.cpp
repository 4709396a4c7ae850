#include "tiled/crew.hpp"

#include <algorithm>

#include "device/backend.hpp"

namespace krylith {
namespace detail {
namespace {

constexpr Index host_cap_bytes = Index{1} << 30;

Index default_cap(const Device& device, const std::vector<tiled::Worker>& workers) {
    const Index sharers = std::count_if(workers.begin(), workers.end(), [&](const auto& other) {
        return other.device.ordinal() == device.ordinal();
    });
    const auto free = Backend::of(device).free_bytes();
    return (free ? *free / 5 * 4 : host_cap_bytes) / sharers;
}

}  // namespace

Crew::Crew(const tiled::Config& config) : tile(config.tile), timeline(config.timeline) {
    if (tile < 0) refuse("tiled: the tile size is ", tile, "; expected 1 or more, or 0 to choose");
    std::vector<tiled::Worker> workers = config.devices;
    if (workers.empty()) workers.push_back({Device::best()});
    for (const auto& [device, cap] : workers) {
        Backend& backend = Backend::of(device);
        const auto twin = std::find_if(lanes.begin(), lanes.end(), [&](const Lane& lane) {
            return &Backend::of(lane.device) == &backend;
        });
        lanes.push_back({device,
                         cap > 0 ? static_cast<Index>(std::min<std::size_t>(cap, INT64_MAX))
                                 : default_cap(device, workers),
                         backend.open_link(), backend.open_link(),
                         twin != lanes.end() ? twin->turn : std::make_shared<std::mutex>()});
    }
}

}  // namespace detail

tiled::Context::Context(const Config& config) : crew_(std::make_shared<detail::Crew>(config)) {}

tiled::Usage tiled::Context::usage() const { return crew_->usage; }

}  // namespace krylith
