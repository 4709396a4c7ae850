#include <utility>

#include <krylith/kernels/loop.hpp>

#include "device/backend.hpp"

namespace krylith::kernels {
namespace {

class GraphRules {
public:
    explicit GraphRules(detail::Backend& backend)
        : in_graph_(backend.in_graph), before_(std::exchange(in_graph_, true)) {}
    ~GraphRules() { in_graph_ = before_; }

private:
    bool& in_graph_;
    bool before_;
};

}  // namespace

Graph::Graph(Device device, std::function<void()> work)
    : device_(std::move(device)), work_(std::move(work)) {
    detail::Backend& backend = detail::Backend::of(device_);
    backend.forbid_in_graph("record another graph");
    const GraphRules rules(backend);
    recording_ = backend.record(work_);
}

void Graph::launch() const {
    detail::Backend& backend = detail::Backend::of(device_);
    if (recording_ && !backend.in_graph) return backend.replay(recording_.get());
    // A graph with loops cannot be a child graph, so inside another its work is recorded again.
    const GraphRules rules(backend);
    work_();
}

}  // namespace krylith::kernels
