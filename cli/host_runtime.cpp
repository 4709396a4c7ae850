#include "cli/host_runtime.hpp"

#if KRYLITH_WITH_KOKKOS
#include <Kokkos_Core.hpp>

krylith::cli::HostRuntime::HostRuntime() { Kokkos::initialize(); }
krylith::cli::HostRuntime::~HostRuntime() { Kokkos::finalize(); }
#else
krylith::cli::HostRuntime::HostRuntime() = default;
krylith::cli::HostRuntime::~HostRuntime() = default;
#endif
