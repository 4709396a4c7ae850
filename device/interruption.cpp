#include <krylith/interruption.hpp>

#include <algorithm>
#include <utility>

#include "device/atomic.hpp"
#include "device/recording.hpp"

namespace krylith::detail {
namespace {

constexpr std::chrono::milliseconds polling_period{100};
thread_local Interruption* innermost_interruption = nullptr;

}  // namespace

Interruption::Interruption(std::function<void()> check)
    : check_(std::move(check)),
      outer_(std::exchange(innermost_interruption, this)),
      due_(std::chrono::steady_clock::now() + polling_period) {}

Interruption::~Interruption() { innermost_interruption = outer_; }

Interruption* Interruption::active() { return innermost_interruption; }

void Interruption::poll() {
    if (std::chrono::steady_clock::now() < due_) return;
    // A handler may use the library too, and what it does is no part of a graph.
    const Recording::Scope outside(nullptr, nullptr);
    due_ = std::chrono::steady_clock::time_point::max();
    check_();
    due_ = std::chrono::steady_clock::now() + polling_period;
}

void Interruption::watch(std::shared_ptr<int> flag) {
    if (std::find(flags_.begin(), flags_.end(), flag) == flags_.end())
        flags_.push_back(std::move(flag));
}

void Interruption::poll_until(const std::function<bool()>& done,
                              const std::function<void()>& wait) {
    try {
        while (!flags_.empty() && !done()) poll();
    } catch (...) {
        for (const auto& flag : flags_) post(*flag, abandon);
        wait();
        for (const auto& flag : flags_) post(*flag, 0);
        throw;
    }
}

}  // namespace krylith::detail
