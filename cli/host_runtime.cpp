#include "cli/host_runtime.hpp"

#if KRYLITH_WITH_KOKKOS
#include <Kokkos_Core.hpp>
#include <cstdlib>

krylith::cli::HostRuntime::HostRuntime() {
    // Kokkos 3 prints advice about OpenMP to standard output, where it would spoil JSON and CSV.
    setenv("KOKKOS_DISABLE_WARNINGS", "1", 0);
    Kokkos::initialize();
}
krylith::cli::HostRuntime::~HostRuntime() { Kokkos::finalize(); }
#else
krylith::cli::HostRuntime::HostRuntime() = default;
krylith::cli::HostRuntime::~HostRuntime() = default;
#endif
