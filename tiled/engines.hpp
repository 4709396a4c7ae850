#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "tiled/timeline.hpp"

namespace krylith::detail {

/// A step that was queued. The default stands for none, and is always done.
struct Ticket {
    std::size_t engine = 0;
    Index number = 0;
};

/// A thread for each lane and `Activity`, which takes its steps in order.
class Engines {
public:
    Engines(const std::vector<Lane>& lanes, Timeline& timeline);
    Engines(const Engines&) = delete;
    Engines& operator=(const Engines&) = delete;
    /// Drops the steps that have not begun.
    ~Engines() { stop(); }

    /// `work` runs once the steps `after` are done, and returns when it is done itself. This and
    /// `finish` throw what a step has thrown.
    Ticket queue(const Label& label, std::vector<Ticket> after, std::function<void()> work);
    void finish();

private:
    struct Step {
        Label label;
        std::vector<Ticket> after;
        std::function<void()> work;
    };
    struct Engine {
        std::deque<Step> steps;
        Index done = 0;
        std::jthread thread;
    };

    void run(Engine& engine, const Device& device);
    void await_backlog(std::unique_lock<std::mutex>& lock, Index most);
    void stop();

    Timeline& timeline_;
    std::mutex mutex_;
    std::condition_variable changed_;
    Index backlog_ = 0;
    bool stopped_ = false;
    std::exception_ptr failure_;
    std::vector<Engine> engines_;
};

}  // namespace krylith::detail
