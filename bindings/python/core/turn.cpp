#include "bindings/python/core/turn.hpp"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <utility>

namespace krylith::python {
namespace {

thread_local Turn* current_turn = nullptr;

unsigned forks_so_far() {
    static unsigned forks = 0;
    [[maybe_unused]] static const int registered =
        pthread_atfork(nullptr, nullptr, [] { ++forks; });
    return forks;
}

/// An exiting interpreter ends a daemon thread that asks for the GIL, by an unwinding that aborts
/// the process in a destructor. The thread sleeps instead, as it does from Python 3.14 on.
template <class Work>
auto sleep_if_exiting(const Work& work) {
    try {
        return work();
    } catch (const abi::__forced_unwind&) {
        while (true) pause();
    }
}

void take_gil(PyThreadState* thread) {
    sleep_if_exiting([&] { PyEval_RestoreThread(thread); });
}

/// Never waits for one while it holds another: the holder's callback may come to need any of them.
void lock_all(const std::vector<std::recursive_mutex*>& mutexes) {
    const std::size_t count = mutexes.size();
    for (std::size_t first = 0, held = 0; held < count;) {
        mutexes[first]->lock();
        held = 1;
        while (held < count && mutexes[(first + held) % count]->try_lock()) ++held;
        if (held == count) return;
        for (std::size_t k = 0; k < held; ++k) mutexes[(first + k) % count]->unlock();
        first = (first + held) % count;
    }
}

}  // namespace

std::recursive_mutex& Lock::mutex() {
    if (const unsigned forks = forks_so_far(); !mutex_ || forks != forks_) {
        // A mutex that may be locked cannot be destroyed.
        [[maybe_unused]] const auto* abandoned = mutex_.release();
        mutex_ = std::make_unique<std::recursive_mutex>();
        forks_ = forks;
    }
    return *mutex_;
}

Turn::Turn(Lock& device, const Gates& gates) {
    for (const auto& gate : gates) mutexes_.push_back(&gate->mutex());
    mutexes_.push_back(&device.mutex());
    start();
}

Turn::Turn(const std::vector<Lock*>& devices) {
    for (Lock* device : devices) mutexes_.push_back(&device->mutex());
    start();
}

void Turn::start() {
    outer_ = std::exchange(current_turn, this);
    thread_ = PyEval_SaveThread();
    lock_all(mutexes_);
}

Turn::~Turn() {
    for (std::recursive_mutex* mutex : mutexes_) mutex->unlock();
    take_gil(thread_);
    current_turn = outer_;
}

void Turn::in_python(const std::function<void()>& work) {
    current_turn->mutexes_.back()->unlock();
    take_gil(current_turn->thread_);
    const std::unique_ptr<Turn, void (*)(Turn*)> resume(current_turn, [](Turn* turn) {
        PyEval_SaveThread();
        turn->mutexes_.back()->lock();
    });
    current_turn->kept_.reset();
    work();
}

void Turn::keep(std::shared_ptr<void> object) { current_turn->kept_ = std::move(object); }

nb::object call(nb::handle function, const nb::tuple& arguments) {
    PyObject* result =
        sleep_if_exiting([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
    if (result == nullptr) throw nb::python_error();
    return nb::steal(result);
}

}  // namespace krylith::python
