#pragma once

#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

/// A pattern with a byte for each entry. Those from `least_mark` up are its strong connections.
struct MarkedGraph : PatternTeams {
    std::uint8_t* marks;
    int least_mark;

    /// Calls `visit(node)` for this thread's share of its row's strong neighbours, and perhaps for
    /// the row itself. The search for an independent set spends its time waiting for these loads,
    /// so on a GPU several are under way together.
    template <class Visit>
    KRYLITH_FUNCTION void visit_strong(Index thread, Visit visit) const {
#ifdef __CUDA_ARCH__
        constexpr int batch = 8;
#else
        constexpr int batch = 1;
#endif
        const Index i = team.row(thread);
        if (i >= A.rows) return;
        const Index first = A.offsets[i];
        const auto length = static_cast<int>(A.offsets[i + 1] - first);
        // The low half of a wide index is the whole of it.
        const Index stride = A.columns.wide ? 2 : 1;
        const int* columns = static_cast<const int*>(A.columns.data) + stride * first;
        for (int k = team.lane(thread); k < length; k += batch * team.size) {
            int others[batch];
            for (int b = 0; b < batch; ++b) {
                const int at = k + b * team.size < length ? k + b * team.size : k;
                const int column = columns[stride * at];
                others[b] = marks[first + at] >= least_mark ? column : static_cast<int>(i);
            }
            for (const int other : others) visit(other);
        }
    }
};

}  // namespace krylith::detail
