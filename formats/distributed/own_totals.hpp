#pragma once

#include "device/team.hpp"
#include "device/total.hpp"
#include "formats/distributed/overlap.hpp"

// A pass runs over ghosts as over own rows. What it finds there is dropped, or overwritten.
namespace krylith::detail {

template <class Term>
struct OfOwnRows {
    Term term;
    Index first, end;

    KRYLITH_FUNCTION auto operator()(Index thread) const {
        const auto sum = term(thread);
        return thread >= first && thread < end ? sum : decltype(sum){};
    }
};

template <class Term>
auto total_of_threads(const Overlap& rows, Index threads, int per_row, const Term& term) {
    const Index first = rows.first_own() * per_row;
    return total(Space(rows.device(), threads, rows.space().distribution()),
                 OfOwnRows<Term>{term, first, first + rows.space().rows() * per_row});
}

/// The sum of `term(i)` over all ranks' own rows.
template <class Term>
auto total(const Overlap& rows, const Term& term) {
    return total_of_threads(rows, rows.size(), 1, term);
}

/// The same for a pass that gives each row to a team.
template <class Term>
auto total(const Overlap& rows, const Team& team, const Term& term) {
    return total_of_threads(rows, team.threads(rows.size()), team.size, term);
}

/// Calls `round()` and then `term`, which writes `state`, until the terms add up to zero. To spare
/// a GPU's host its waits, only every other round is looked at, and none of the `least_rounds`
/// first.
template <class Round, class Term, class Item>
void repeat_until_zero(const Overlap& rows, const Team& team, int least_rounds, const Round& round,
                       const Term& term, const kernels::Array<Item>& state) {
    bool is_over = false;
    for (int done = 1; !is_over; ++done) {
        round();
        if (rows.device().is_cuda() && (done < least_rounds || done % 2 != 0)) {
            kernels::for_each(rows.device(), team.threads(rows.size()), term);
        } else {
            is_over = total(rows, team, term) == 0;
        }
        rows.share(state);
    }
}

}  // namespace krylith::detail
