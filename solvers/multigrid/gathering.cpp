#include "solvers/multigrid/gathering.hpp"

#include <algorithm>

#include "formats/distributed/network.hpp"

namespace krylith::detail {

CoarseNodes CoarseNodes::of(const Space& fine, Index found, int node_size, Index coarsest_rows) {
    const Space counted = space_beside(fine, found);
    if (counted.global_rows() >= INT32_MAX)
        refuse("amg: a coarse level would have ", counted.global_rows(), " nodes; the limit is ",
               INT32_MAX - 1);
    // With fewer rows than this, a rank's product is over sooner than its halo arrives.
    const Index least_rows = fine.device().is_cuda() ? 8192 : 256;
    const Index rows = counted.global_rows() * node_size, ranks = rank_count(fine);
    // Groups double, so that those of one level lie within those of the next.
    Index group = 1;
    while (group < ranks && (rows <= coarsest_rows || rows * group < least_rows * ranks))
        group *= 2;
    const auto start = [&](int rank) {
        return start_of(counted,
                        static_cast<int>(std::min((rank + group - 1) / group * group, ranks)));
    };
    return {space_with_starts(counted, start), static_cast<int>(counted.first_row())};
}

}  // namespace krylith::detail
