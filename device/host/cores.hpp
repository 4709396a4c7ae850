#pragma once

namespace krylith::detail {

/// 0 unless that variable of the environment begins with a positive number. OpenMP's may be a list.
long number_in(const char* variable);
/// The node's cores, divided among the ranks that were started on it.
int cores_per_rank();

}  // namespace krylith::detail
