#pragma once

#include <krylith/kernels/runtime.hpp>

// The host's own threads, which are oneTBB's. Its caller does whatever no worker takes, so a job
// loses little where the BLAS, other ranks or other programs hold the cores.
namespace krylith::detail {

/// With the caller's.
int own_threads();
/// Calls `task` for first <= k < end.
void run_on_own_threads(Index first, Index end, TaskRef task);

}  // namespace krylith::detail
