#pragma once

#include "cli/patterns.hpp"

namespace krylith::cli {

/// m^3 random points in a cube, each joined to about 15 neighbours, as in a tetrahedral mesh. No
/// lattice shows in their numbers: they count as they were drawn, or if `sorted` along a Morton
/// curve.
RowSource cloud(int m, bool sorted);

}  // namespace krylith::cli
