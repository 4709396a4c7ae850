// A breadth-first search on the pattern's own device, for a first idea of its separators.

#include "device/atomic.hpp"
#include "device/team.hpp"
#include "device/total.hpp"
#include "formats/analysis/fill.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct LevelSet {
    /// `separating` are the rows with a neighbour in the next level.
    int rows, separating;
    /// Plus 1.
    int highest_row;
};

struct IsOrdinaryRow {
    PatternView A;
    Index least, most;

    KRYLITH_FUNCTION FirstFound operator()(Index k) const {
        const Index length = A.length((k + A.rows / 2) % A.rows);
        return FirstFound::at(k, length >= least && length <= most);
    }
};

/// The order within a level depends on chance, but the level's rows do not.
struct ExpandLevel {
    PatternView A;
    Team team;
    Index teams, hub_length;
    /// Levels count from 1, so that 0 marks a row that has not been met.
    int level;
    int *level_of, *front, *next;
    LevelSet* sets;

    KRYLITH_FUNCTION void meet(int row) const {
        next[add_atomically(sets[level + 1].rows, 1)] = row;
        raise_atomically(sets[level + 1].highest_row, row + 1);
    }
    /// Calls `claimed(row)` for the new rows among one lane's share of the neighbours, and returns
    /// whether any of that share is in the next level.
    template <class Claimed>
    KRYLITH_FUNCTION bool expand(int row, int lane, Claimed claimed) const {
        bool separates = false;
        for (Index k = A.offsets[row] + lane; k < A.offsets[row + 1]; k += team.size) {
            const auto other = static_cast<int>(A.columns[k]);
            const int seen = peek(level_of[other]);
            if ((seen != 0 && seen <= level) || A.length(other) > hub_length) continue;
            separates = true;
            if (seen == 0 && claim_atomically(level_of[other], level + 1) == 0) claimed(other);
        }
        return separates;
    }
    KRYLITH_FUNCTION void operator()(Index thread) const {
        for (Index place = team.row(thread); place < sets[level].rows; place += teams) {
            const bool separates =
                expand(front[place], team.lane(thread), [&](int row) { meet(row); });
            if (team.where(separates) != 0 && team.lane(thread) == 0)
                add_atomically(sets[level].separating, 1);
        }
    }
};

struct AppendRow {
    int *rows, *count;

    KRYLITH_FUNCTION void operator()(int row) const { rows[(*count)++] = row; }
};

/// The host's threads would fight over the counters, so each task adds to them once.
void expand_on_host(const ExpandLevel& pass) {
    constexpr Index per_task = 256;
    const Index count = pass.sets[pass.level].rows;
    run_on_host(ceil_div(count, per_task), [&](Index task) {
        std::vector<int> met;
        int separating = 0, found = 0;
        for (Index place = task * per_task; place < std::min(count, (task + 1) * per_task);
             ++place) {
            const int row = pass.front[place];
            met.resize(found + pass.A.length(row));
            separating += pass.expand(row, 0, AppendRow{met.data(), &found}) ? 1 : 0;
        }
        met.resize(found);
        add_atomically(pass.sets[pass.level].separating, separating);
        if (met.empty()) return;
        LevelSet& next = pass.sets[pass.level + 1];
        std::ranges::copy(met, pass.next + add_atomically(next.rows, static_cast<int>(met.size())));
        raise_atomically(next.highest_row, std::ranges::max(met) + 1);
    });
}

struct StartSearch : ExpandLevel {
    int start;

    KRYLITH_FUNCTION void operator()(Index /*only*/) const {
        level_of[start] = 1;
        meet(start);
    }
};

/// It stops after `most_levels`.
std::vector<LevelSet> levels_from(const Pattern& A, int start, Index hub_length, int most_levels) {
    const Device& device = A.device();
    Array<int> level_of(device, A.rows);
    const Array<int> fronts(device, 2 * A.rows);
    Array<LevelSet> sets(device, most_levels + 2);
    level_of.clear();
    sets.clear();
    const Team team(device, warp_lanes);
    constexpr Index teams = 4096;
    ExpandLevel pass{A.view(),
                     team,
                     teams,
                     hub_length,
                     0,
                     level_of.data(),
                     fronts.data(),
                     fronts.data() + A.rows,
                     sets.data()};
    for_each(device, 1, StartSearch{pass, start});
    // Each look waits for a GPU, so it is rare.
    while (++pass.level <= most_levels &&
           (pass.level % 64 != 0 || sets.read(pass.level).rows > 0)) {
        std::swap(pass.front, pass.next);
        device.is_cuda() ? for_each(device, teams * team.size, pass) : expand_on_host(pass);
    }
    std::vector<LevelSet> found = sets.to_host();
    std::erase_if(found, [](const LevelSet& set) { return set.rows == 0; });
    return found;
}

}  // namespace

std::optional<Fill> glance_at_fill(const Pattern& A) {
    const auto rows = static_cast<double>(A.rows);
    const auto hub_length = static_cast<Index>(hub_degree(rows));
    const FirstFound ordinary =
        total(A.device(), A.rows, IsOrdinaryRow{A.view(), A.entries() / A.rows, hub_length});
    if (!ordinary.found()) return std::nullopt;
    // A cube has 3 times as many levels as rows along its edge.
    const int most_levels = static_cast<int>(8 * std::cbrt(rows));
    std::vector<LevelSet> sets = levels_from(
        A, static_cast<int>((ordinary.position() + A.rows / 2) % A.rows), hub_length, most_levels);
    // The second search starts at the far end, where the levels are narrower.
    if (std::ssize(sets) <= most_levels)
        sets = levels_from(A, sets.back().highest_row - 1, hub_length, most_levels);
    const auto levels = static_cast<double>(sets.size());
    double size = 0, mean = 0, middle = 0, early_levels = 0;
    std::vector<double> widths(sets.size());
    std::ranges::transform(sets, widths.begin(), &LevelSet::separating);
    widths = without_peaks(std::move(widths));
    for (std::size_t k = 0; k < sets.size(); ++k) {
        if (2 * size <= rows) middle = widths[k];
        early_levels += 2 * size <= rows ? 1 : 0;
        size += sets[k].rows;
        mean += widths[k] / levels;
    }
    if (std::ssize(sets) > most_levels)
        return fill_of_mesh(rows, rows / std::max(middle, 1.0), middle, middle);
    if (2 * size < rows) return std::nullopt;
    // Levels that widen to the end are shells around a corner, and a flat cut is as wide as their
    // mean.
    return fill_of_mesh(rows, levels, early_levels > 0.65 * levels ? mean : middle, mean);
}

}  // namespace krylith::detail
