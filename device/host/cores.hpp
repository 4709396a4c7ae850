#pragma once

#include <optional>

namespace krylith::detail {

/// 0 unless that variable of the environment begins with a positive number. OpenMP's may be a list.
long number_in(const char* variable);
/// The cores that the job has on this node, divided among its ranks there. Empty for a process that
/// is alone.
std::optional<int> cores_per_rank();

}  // namespace krylith::detail
