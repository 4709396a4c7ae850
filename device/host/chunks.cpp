#include "device/host/chunks.hpp"

#include <atomic>

#include <krylith/kernels/runtime.hpp>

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

/// False if no task has run, since Kokkos is not there for this thread now.
bool run_on_kokkos(Index count, const std::function<void(Index)>& task) {
    // Kokkos takes one caller at a time.
    static std::atomic_flag busy;
    if (refused_by_kokkos || !Kokkos::is_initialized() || busy.test_and_set()) return false;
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

std::string describe_host_threads() {
#if KRYLITH_WITH_KOKKOS
    if (Kokkos::is_initialized() && !refused_by_kokkos)
        return text("Kokkos ", Host::name(), " x ", Host().concurrency());
#endif
    return "one thread";
}

void run_on_host(Index count, const std::function<void(Index)>& task) {
#if KRYLITH_WITH_KOKKOS
    if (count > 1 && run_on_kokkos(count, task)) return;
#endif
    // The chunks are the same, and so are the bits.
    for (Index k = 0; k < count; ++k) task(k);
}

}  // namespace krylith::detail
