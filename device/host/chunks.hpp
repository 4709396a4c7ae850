#pragma once

#include <string>

namespace krylith::detail {

/// What `run_on_host` runs on at this moment.
std::string describe_host_threads();

}  // namespace krylith::detail
