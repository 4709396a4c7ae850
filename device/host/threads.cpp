#include "device/host/threads.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "device/host/cores.hpp"

namespace krylith::detail {
namespace {

int wanted_threads() {
    const int allowed = tbb::info::default_concurrency();
    if (const long asked = number_in("OMP_NUM_THREADS"))
        return static_cast<int>(std::min<long>(asked, allowed));
    return std::min(cores_per_rank().value_or(allowed), allowed);
}

/// oneTBB ends the process where a worker cannot start another, as at a container's limit on tasks.
int startable(int threads) {
    std::mutex gate;
    std::vector<pthread_t> started;
    const auto wait = [](void* shut) -> void* {
        const std::lock_guard passing(*static_cast<std::mutex*>(shut));
        return nullptr;
    };
    {
        const std::lock_guard shut(gate);
        for (pthread_t next{};
             std::ssize(started) + 1 < threads && pthread_create(&next, nullptr, wait, &gate) == 0;)
            started.push_back(next);
    }
    for (const pthread_t thread : started) pthread_join(thread, nullptr);
    // Close to the limit, the rest of the program needs what is left.
    return std::ssize(started) + 1 == threads ? threads : 1;
}

/// A worker maps a stack and a heap of its own, and ends the process if it cannot.
bool has_room_for_workers() {
    rlimit addresses{}, data{};
    getrlimit(RLIMIT_AS, &addresses);
    getrlimit(RLIMIT_DATA, &data);
    const rlim_t limit = std::min(addresses.rlim_cur, data.rlim_cur);
    if (limit == RLIM_INFINITY) return true;
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    constexpr rlim_t per_thread = rlim_t{256} << 20;
    return pages * sysconf(_SC_PAGESIZE) + own_threads() * per_thread < limit;
}

std::atomic<bool> has_lost_workers = false;
thread_local bool is_in_task = false;

/// A worker that started later might find the memory gone, and would end the process.
void start_workers(tbb::task_arena& arena) {
    using Clock = std::chrono::steady_clock;
    const auto threads = std::min<std::size_t>(
        own_threads(),
        tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism));
    // They may all be busy for another user of oneTBB.
    const auto latest = Clock::now() + std::chrono::milliseconds(500);
    std::atomic<std::size_t> present = 0;
    const auto meet = [&](std::size_t /*k*/) {
        for (++present; present < threads && Clock::now() < latest;)
            std::this_thread::sleep_for(std::chrono::microseconds(50));
    };
    arena.execute([&] {
        tbb::this_task_arena::isolate(
            [&] { tbb::parallel_for(std::size_t{0}, threads, meet, tbb::simple_partitioner()); });
    });
}

/// It is never destroyed, since the child of a fork could wait there for workers that it lacks.
tbb::task_arena& arena() {
    static auto* const own = [] {
        // A worker may hold one of the library's locks at the moment of a fork.
        pthread_atfork(nullptr, nullptr, [] { has_lost_workers = true; });
        auto* const made = new tbb::task_arena(own_threads());
        start_workers(*made);
        return made;
    }();
    return *own;
}

}  // namespace

int own_threads() {
    static const int wanted = startable(wanted_threads());
    return has_lost_workers ? 1 : wanted;
}

void run_on_own_threads(Index first, Index end, TaskRef task) {
    if (!has_room_for_workers()) {
        for (Index k = first; k < end; ++k) task(k);
        return;
    }
    // oneTBB may have another C++ runtime than we do, so no exception passes through it.
    std::exception_ptr failure;
    std::mutex failing;
    const auto run = [&](const tbb::blocked_range<Index>& some) {
        const bool was_in_task = std::exchange(is_in_task, true);
        try {
            for (Index k = some.begin(); k < some.end(); ++k) task(k);
        } catch (...) {
            const std::lock_guard lock(failing);
            failure = std::current_exception();
        }
        is_in_task = was_in_task;
    };
    const auto share = [&] { tbb::parallel_for(tbb::blocked_range<Index>(first, end), run); };
    // A caller that took another's tasks while it waits would return late. It does help with the
    // tasks that its own ones share out.
    is_in_task ? share() : arena().execute([&] { tbb::this_task_arena::isolate(share); });
    if (failure) std::rethrow_exception(failure);
}

}  // namespace krylith::detail
