#include <krylith/kernels/loop.hpp>

#include "device/backend.hpp"

namespace krylith::kernels {

using detail::Backend;
using detail::Recording;

Graph::Graph(Device device, std::function<void()> work)
    : device_(std::move(device)),
      work_(std::move(work)),
      recording_(std::make_shared<Recording>()) {
    Backend::of(device_).forbid_in_graph("record another graph");
    record();
}

void Graph::record() const {
    Backend& backend = Backend::of(device_);
    // Apart, so that a failure leaves the old notes, which say that it is out of date.
    Recording fresh;
    {
        const Recording::Scope scope(&fresh, &backend);
        fresh.executable = backend.record(work_);
    }
    *recording_ = std::move(fresh);
}

void Graph::launch() const {
    Backend& backend = Backend::of(device_);
    // A graph with loops cannot be a child graph, so inside another its work is recorded again.
    if (backend.in_graph()) return work_();
    if (!recording_->is_current()) {
        recording_->prepare_operators();
        record();
    }
    if (recording_->executable) return backend.replay(recording_->executable.get());
    const Recording::Scope scope(recording_.get(), &backend);
    work_();
    recording_->require_same_work();
}

}  // namespace krylith::kernels
