#include "device/host/chunks.hpp"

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
    if (count > 1 && Kokkos::is_initialized()) {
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
