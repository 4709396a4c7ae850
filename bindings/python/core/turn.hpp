#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "bindings/python/core/module.hpp"

// How Python's threads share the library, whose devices take one thread at a time.
namespace krylith::python {

/// A mutex that is free again in the child of a fork, where the thread that held it is gone.
class Lock {
public:
    /// Call it with the GIL.
    std::recursive_mutex& mutex();

private:
    std::unique_ptr<std::recursive_mutex> mutex_;
    unsigned forks_ = 0;
};

/// Of the solvers and callables that an operator consists of. Their work is interrupted by calls to
/// Python, and no other thread may enter them meanwhile.
using Gates = std::set<std::shared_ptr<Lock>>;

/// Lets other Python threads run, and keeps them off a device and out of the gates, while it lives.
class Turn {
public:
    explicit Turn(Lock& device, const Gates& gates = {});
    /// On several devices. It cannot go `in_python`.
    explicit Turn(const std::vector<Lock*>& devices);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    /// Runs `work` with the GIL, in the middle of the calling thread's turn. The device is free
    /// meanwhile, since the work may wait for other threads that need it.
    static void in_python(const std::function<void()>& work);
    /// From `in_python`: keeps what needs the GIL to be freed, until the next such call.
    static void keep(std::shared_ptr<void> object);

private:
    void start();

    std::vector<std::recursive_mutex*> mutexes_;
    std::shared_ptr<void> kept_;
    Turn* outer_ = nullptr;
    PyThreadState* thread_ = nullptr;
};

/// `function(*arguments)`, safely also in a daemon thread when the interpreter exits.
nb::object call(nb::handle function, const nb::tuple& arguments);

}  // namespace krylith::python
