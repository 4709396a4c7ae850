#pragma once

#include <krylith/composite.hpp>

namespace krylith::detail {

/// Tries the promise of each part that calls the user's code and says that it is replayable, once.
/// If its kernels go to the device's own stream, the device records there from now on. A part
/// whose replay still differs from a direct call is refused.
void check_replays(const AnyOperator& root, Index columns);

}  // namespace krylith::detail
