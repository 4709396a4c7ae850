#include "device/host/chunks.hpp"

#include <atomic>

#include <krylith/kernels/runtime.hpp>

#if KRYLITH_WITH_KOKKOS
#include <Kokkos_Core.hpp>
#endif

namespace krylith::detail {

std::string describe_host_threads() {
#if KRYLITH_WITH_KOKKOS
    using Host = Kokkos::DefaultHostExecutionSpace;
    if (Kokkos::is_initialized()) {
        return text("Kokkos ", Host::name(), " x ", Host().concurrency());
    }
#endif
    return "one thread";
}

void run_on_host(Index count, const std::function<void(Index)>& task) {
#if KRYLITH_WITH_KOKKOS
    using Host = Kokkos::DefaultHostExecutionSpace;
    // Kokkos takes one caller at a time. Another runs its chunks itself, to the same bits.
    static std::atomic_flag busy;
    if (count > 1 && Kokkos::is_initialized() && !busy.test_and_set()) {
        const std::unique_ptr<std::atomic_flag, void (*)(std::atomic_flag*)> release(
            &busy, [](std::atomic_flag* flag) { flag->clear(); });
        const Host host;
        Kokkos::parallel_for("krylith",
                             Kokkos::RangePolicy<Host, Kokkos::IndexType<Index>>(host, 0, count),
                             [&task](Index k) { task(k); });
        host.fence();
        return;
    }
#endif
    for (Index k = 0; k < count; ++k) task(k);
}

}  // namespace krylith::detail
