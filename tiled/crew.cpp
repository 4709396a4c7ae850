#include "tiled/crew.hpp"

#include <algorithm>

#include "device/backend.hpp"

namespace krylith {
namespace detail {
namespace {

constexpr Index host_cap_bytes = Index{1} << 30;

Index cap_of(const tiled::Worker& worker, const std::vector<tiled::Worker>& all) {
    const Index sharers = std::count_if(all.begin(), all.end(), [&](const auto& other) {
        return other.device.ordinal() == worker.device.ordinal();
    });
    const auto asked = static_cast<Index>(std::min<std::size_t>(worker.cap_bytes, INT64_MAX));
    const auto free = Backend::of(worker.device).free_bytes();
    if (asked == 0) return (free ? *free / 10 * 8 : host_cap_bytes) / sharers;
    return free ? std::min(asked, *free / 20 * 19 / sharers) : asked;
}

}  // namespace

Crew::Crew(const tiled::Config& config) : tile(config.tile), timeline(config.timeline) {
    if (tile < 0) refuse("tiled: the tile size is ", tile, "; expected 1 or more, or 0 to choose");
    std::vector<tiled::Worker> workers = config.devices;
    if (workers.empty()) workers.emplace_back(Device::best());
    for (const tiled::Worker& worker : workers) {
        Backend& backend = Backend::of(worker.device);
        const auto twin = std::find_if(lanes.begin(), lanes.end(), [&](const Lane& lane) {
            return &Backend::of(lane.device) == &backend;
        });
        lanes.push_back({worker.device, cap_of(worker, workers), backend.open_link(),
                         backend.open_link(),
                         twin != lanes.end() ? twin->turn : std::make_shared<std::mutex>()});
    }
}

}  // namespace detail

tiled::Context::Context(const Config& config) : crew_(std::make_shared<detail::Crew>(config)) {}

tiled::Usage tiled::Context::usage() const { return crew_->usage; }

}  // namespace krylith
