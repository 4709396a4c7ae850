#pragma once

namespace krylith::detail {

/// Throws, with the cause, unless that GPU can be used.
void require_gpu(int ordinal);

}  // namespace krylith::detail
