#include "tiled/engines.hpp"

#include <algorithm>

#include "device/backend.hpp"

namespace krylith::detail {
namespace {

/// How many steps planning may run ahead of the work.
constexpr Index most_backlog = 4096;

}  // namespace

Engines::Engines(const std::vector<Lane>& lanes, Timeline& timeline)
    : timeline_(timeline), engines_(lanes.size() * activities) {
    try {
        for (std::size_t k = 0; k < engines_.size(); ++k)
            engines_[k].thread = std::jthread(&Engines::run, this, std::ref(engines_[k]),
                                              lanes[k / activities].device);
    } catch (...) {
        stop();
        throw;
    }
}

Ticket Engines::queue(const Label& label, std::vector<Ticket> after, std::function<void()> work) {
    std::unique_lock lock(mutex_);
    await_backlog(lock, most_backlog);
    const std::size_t k = label.lane * activities + static_cast<std::size_t>(label.activity);
    engines_[k].steps.push_back({label, std::move(after), std::move(work)});
    ++backlog_;
    changed_.notify_all();
    return {k, engines_[k].done + std::ssize(engines_[k].steps)};
}

void Engines::finish() {
    std::unique_lock lock(mutex_);
    await_backlog(lock, 0);
}

void Engines::await_backlog(std::unique_lock<std::mutex>& lock, Index most) {
    changed_.wait(lock, [&] { return failure_ || backlog_ <= most; });
    if (failure_) std::rethrow_exception(failure_);
}

void Engines::run(Engine& engine, const Device& device) {
    Backend::of(device).adopt_thread();
    const auto is_done = [&](const Ticket& ticket) {
        return engines_[ticket.engine].done >= ticket.number;
    };
    std::unique_lock lock(mutex_);
    while (true) {
        changed_.wait(lock, [&] {
            return stopped_ || (!engine.steps.empty() &&
                                std::all_of(engine.steps.front().after.begin(),
                                            engine.steps.front().after.end(), is_done));
        });
        if (stopped_) return;
        const Step& step = engine.steps.front();
        lock.unlock();
        try {
            const auto start = Timeline::Clock::now();
            step.work();
            lock.lock();
            timeline_.add(step.label, start);
        } catch (...) {
            if (!lock) lock.lock();
            if (!failure_) failure_ = std::current_exception();
            stopped_ = true;
        }
        engine.steps.pop_front();
        ++engine.done;
        --backlog_;
        changed_.notify_all();
    }
}

void Engines::stop() {
    {
        const std::scoped_lock lock(mutex_);
        stopped_ = true;
    }
    changed_.notify_all();
    for (Engine& engine : engines_) engine.thread = {};
}

}  // namespace krylith::detail
