#pragma once

namespace krylith::detail {

/// 0 unless that variable of the environment begins with a positive number. OpenMP's may be a list.
long number_in(const char* variable);
int ranks_on_node();
/// The cores that the job has on this node, divided among those ranks.
int cores_per_rank();

}  // namespace krylith::detail
