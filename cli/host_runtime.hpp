#pragma once

namespace krylith::cli {

/// Starts Kokkos, where the build has it, for as long as the object lives.
struct HostRuntime {
    HostRuntime();
    HostRuntime(const HostRuntime&) = delete;
    HostRuntime& operator=(const HostRuntime&) = delete;
    ~HostRuntime();
};

}  // namespace krylith::cli
