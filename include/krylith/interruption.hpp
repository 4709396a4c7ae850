#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

namespace krylith::detail {

/// While one lives, solvers on this thread call `check` a few times a second, at any depth of
/// nesting. If it throws, they are abandoned and the exception goes to the caller. For languages
/// whose signal handlers run only when they are asked to.
class Interruption {
public:
    static constexpr int abandon = 2;

    explicit Interruption(std::function<void()> check);
    Interruption(const Interruption&) = delete;
    Interruption& operator=(const Interruption&) = delete;
    ~Interruption();

    /// The calling thread's innermost, or null.
    static Interruption* active();

    /// Calls `check` if that is due.
    void poll();
    /// The same for the active one, if there is any.
    static void poll_active() {
        if (Interruption* own = active()) own->poll();
    }
    /// A solver on a GPU ends early while this flag, in mapped memory, holds `abandon`.
    void watch(std::shared_ptr<int> flag);
    /// Polls until `done`, if any solver is watched. `wait` waits for the work after an exception.
    void poll_until(const std::function<bool()>& done, const std::function<void()>& wait);

private:
    std::function<void()> check_;
    Interruption* outer_;
    std::chrono::steady_clock::time_point due_;
    std::vector<std::shared_ptr<int>> flags_;
};

}  // namespace krylith::detail
