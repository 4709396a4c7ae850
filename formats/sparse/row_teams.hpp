#pragma once

#include "device/team.hpp"
#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// Entries of an average row for each lane of its team. A GPU writes part of a sector as slowly as
/// a whole one, so a pass that writes each entry takes more lanes.
enum class RowWork { writing = 4, reading = 8 };

/// The base of a pass that gives each row of A to a `Team`, and runs over `threads()`.
template <Scalar T>
struct RowTeams {
    Team team;
    CsrView<T> A;

    /// One very long row would hold up a small team, so then each row gets a warp.
    static RowTeams of(const Pattern& pattern, RowWork work = RowWork::reading,
                       kernels::Number<T>* values = nullptr) {
        const Device& device = pattern.device();
        return {device.is_cuda() && pattern.longest_row() > longest_walk
                    ? Team(device, warp_lanes)
                    : Team::for_entries(device, pattern.entries(), pattern.rows,
                                        static_cast<Index>(work)),
                CsrView<T>(pattern.view(), values)};
    }
    static RowTeams of(const Csr<T>& csr, RowWork work = RowWork::reading) {
        return of(*csr.pattern, work, csr.values.data());
    }
    Index threads() const { return team.threads(A.rows); }

    /// The threads that only fill the last warp get the last row, and none of its entries.
    KRYLITH_FUNCTION Index row(Index thread) const {
        return team.row(thread) < A.rows ? team.row(thread) : A.rows - 1;
    }
    /// True for the one thread that writes a row's result.
    KRYLITH_FUNCTION bool leads(Index thread) const {
        return team.row(thread) < A.rows && team.lane(thread) == 0;
    }
    /// Calls `visit(position, column)` for this thread's share of its row.
    template <class Visit>
    KRYLITH_FUNCTION void visit_entries(Index thread, Visit visit) const {
        const Index i = team.row(thread);
        if (i >= A.rows) return;
        const Index end = A.offsets[i + 1];
        for (Index k = A.offsets[i] + team.lane(thread); k < end; k += team.size)
            visit(k, A.columns[k]);
    }
    /// Calls `visit(position, rank)` for the entries of `row` that `picks(position)`, and returns
    /// their count. Every thread must call it; a `row` of -1 has no entries.
    template <class Picks, class Visit>
    KRYLITH_FUNCTION int pick_entries(Index thread, Index row, Picks picks, Visit visit) const {
        const int lane = team.lane(thread);
        const Index end = row < 0 ? 0 : A.offsets[row + 1];
        int count = 0;
        for (Index k = (row < 0 ? 0 : A.offsets[row]) + lane; !Team::all_teams(k >= end);
             k += team.size) {
            const bool is_picked = k < end && picks(k);
            const std::uint32_t picked = team.where(is_picked);
            if (is_picked) visit(k, count + rank_of(picked, lane));
            count += count_lanes(picked);
        }
        return count;
    }
};

/// For a pass that reads no value.
using PatternTeams = RowTeams<float>;

}  // namespace krylith::detail
