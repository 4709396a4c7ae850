#include "device/host/chunks.hpp"

#include <atomic>
#include <chrono>

#include <krylith/kernels/runtime.hpp>

#include "device/host/threads.hpp"

#if KRYLITH_WITH_KOKKOS
#include <Kokkos_Core.hpp>
#endif

namespace krylith::detail {

#if KRYLITH_WITH_KOKKOS
namespace {

using Host = Kokkos::DefaultHostExecutionSpace;

/// Kokkos' Threads back end serves only the thread that initialised it, and has no way to ask which
/// one that is: it throws at any other, before it starts the work.
thread_local bool refused_by_kokkos = false;

/// An application on a GPU often has no more than Serial on the host.
bool kokkos_has_threads() {
    return !refused_by_kokkos && Kokkos::is_initialized() &&
           std::string_view(Host::name()) != "Serial";
}

/// False if no task has run, since Kokkos is not there for this thread now.
bool run_on_kokkos(Index count, TaskRef task) {
    // Kokkos takes one caller at a time.
    static std::atomic_flag busy;
    if (!kokkos_has_threads() || busy.test_and_set()) return false;
    const std::unique_ptr<std::atomic_flag, void (*)(std::atomic_flag*)> release(
        &busy, [](std::atomic_flag* flag) { flag->clear(); });
    std::atomic<bool> started = false;
    try {
        const Host host;
        Kokkos::parallel_for("krylith",
                             Kokkos::RangePolicy<Host, Kokkos::IndexType<Index>>(host, 0, count),
                             [&](Index k) {
                                 if (k == 0) started = true;
                                 task(k);
                             });
        host.fence();
    } catch (const std::runtime_error&) {
        if (started) throw;
        refused_by_kokkos = true;
    }
    return !refused_by_kokkos;
}

}  // namespace
#endif

int host_threads() {
#if KRYLITH_WITH_KOKKOS
    if (kokkos_has_threads()) return Host().concurrency();
#endif
    if constexpr (KRYLITH_WITH_TBB != 0) return own_threads();
    return 1;
}

std::string describe_host_threads() {
#if KRYLITH_WITH_KOKKOS
    if (kokkos_has_threads()) return text("Kokkos ", Host::name(), " x ", host_threads());
#endif
    if (KRYLITH_WITH_TBB == 0) return "one thread, built without oneTBB";
    return host_threads() == 1 ? "one thread" : text(host_threads(), " threads");
}

void run_on_host(Index count, TaskRef task, [[maybe_unused]] TaskLength length) {
#if KRYLITH_WITH_KOKKOS
    if (count > 1 && run_on_kokkos(count, task)) return;
#endif
    // The chunks are the same on any threads, and so are the bits.
    Index done = 0;
    if constexpr (KRYLITH_WITH_TBB != 0) {
        if (count > 1 && own_threads() > 1) {
            if (length == TaskLength::long_ones) return run_on_own_threads(0, count, task);
            // Less work than this is done before a sleeping worker is awake.
            constexpr std::chrono::microseconds worth_sharing(40);
            const auto start = std::chrono::steady_clock::now();
            task(done++);
            if (count > 2 &&
                (std::chrono::steady_clock::now() - start) * (count - 1) > worth_sharing)
                return run_on_own_threads(done, count, task);
        }
    }
    while (done < count) task(done++);
}

}  // namespace krylith::detail
