#include "formats/analysis/analyser.hpp"
#include "formats/distributed/own_totals.hpp"

namespace krylith::detail {
namespace {

struct BreaksBlocks {
    PatternView pattern;
    Numbering rows, columns;
    int size;

    KRYLITH_FUNCTION bool repeats_last_row(Index i) const {
        const Index first = pattern.offsets[i], length = pattern.length(i);
        bool same = length == pattern.length(i - 1);
        for (Index k = first; same && k < first + length; ++k)
            same = pattern.columns[k] == pattern.columns[k - length];
        return same;
    }
    /// Columns rise, so the two ends of each block tell.
    KRYLITH_FUNCTION bool has_full_blocks(Index i) const {
        bool full = pattern.length(i) % size == 0;
        for (Index k = pattern.offsets[i]; full && k < pattern.offsets[i + 1]; k += size) {
            const Index first = columns.global(pattern.columns[k]);
            full = first % size == 0 &&
                   columns.global(pattern.columns[k + size - 1]) == first + size - 1;
        }
        return full;
    }
    KRYLITH_FUNCTION Index operator()(Index i) const {
        const bool leads = i == 0 || rows.global(i) % size == 0;
        return Index{!(leads ? has_full_blocks(i) : repeats_last_row(i))};
    }
};

/// The largest size that leaves 8 nodes, and that `accepts`; or else 1.
int largest_size(Index rows, const std::function<bool(int)>& accepts) {
    int size = RowStatistics::largest_node;
    while (size > 1 && (rows % size != 0 || rows < Index{8} * size || !accepts(size))) --size;
    return size;
}

}  // namespace

int node_size_of(const RowStatistics& statistics, Index rows) {
    return largest_size(rows, [&](int size) {
        // Boundary values break a few nodes. A wrong size cuts through half of the true ones or
        // more.
        const Index broken = statistics.changes_in_nodes[size - 2];
        return 10 * broken <= rows / size * (size - 1) && 5 * broken < 2 * statistics.changes;
    });
}

int block_size_of(const RowStatistics& statistics, const Space& range, const Space& domain,
                  const std::function<DistributedPattern()>& pattern) {
    std::optional<DistributedPattern> fetched;
    return largest_size(range.global_rows(), [&](int size) {
        if (statistics.changes_in_nodes[size - 2] > 0 || domain.global_rows() % size != 0)
            return false;
        const DistributedPattern& A = fetched ? *fetched : fetched.emplace(pattern());
        const Index entries = A.global_entries();
        return entries > 0 && entries / range.global_rows() < domain.global_rows() &&
               total(A.known_rows, BreaksBlocks{A.pattern->view(), A.known_rows.numbering(),
                                                A.known_columns.numbering(), size}) == 0;
    });
}

}  // namespace krylith::detail
