#pragma once

#include <pthread.h>

#include <mutex>

namespace krylith::detail {

/// The process's one mutex for that `Owner`. A fork waits for it, since the child lacks the thread
/// that would release it. So no thread may hold two of these at once.
template <class Owner>
std::mutex& process_mutex() {
    static std::mutex mutex;
    [[maybe_unused]] static const int registered =
        pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
    return mutex;
}

}  // namespace krylith::detail
