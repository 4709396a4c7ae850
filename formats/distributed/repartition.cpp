// The rows first form small, round cells, each of which grows from a random row until it meets
// others. Only the graph of those cells goes to the first rank, to be partitioned.

#include <algorithm>
#include <map>
#include <numeric>

#include "formats/distributed/graph_partition.hpp"
#include "formats/distributed/own_totals.hpp"
#include "formats/distributed/redistribution.hpp"
#include "formats/ordering/metis.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// More cells give smoother borders, and a larger graph for one rank.
constexpr Index cells_per_rank = 1024, largest_cell = 512, no_cell = -1;

/// Each stretch of rows has one seed.
struct SowCells {
    Numbering rows;
    Index stretch;
    Index* cells;

    KRYLITH_FUNCTION void operator()(Index i) const {
        const Index row = rows.global(i), cell = row / stretch;
        cells[i] =
            static_cast<Index>(scramble(cell) >> 33) % stretch == row % stretch ? cell : no_cell;
    }
};

/// Counts the rows that join a cell.
struct JoinCells {
    PatternView own_rows;
    Index first_own;
    const Index* before;
    Index* cells;

    KRYLITH_FUNCTION Index operator()(Index row) const {
        const Index earlier = before[first_own + row];
        Index cell = earlier;
        for (Index k = own_rows.offsets[row]; cell == no_cell && k < own_rows.offsets[row + 1]; ++k)
            cell = before[own_rows.columns[k]];
        cells[first_own + row] = cell;
        return Index{cell != earlier};
    }
};

/// A row goes with the first of its node. If no cell reached that one, it stays with its stretch.
struct ListCells {
    Numbering rows;
    const Index* cells;
    Index stretch;
    int node_size;
    PatternView memberships;

    KRYLITH_FUNCTION void operator()(Index row) const {
        memberships.offsets.set(row, row);
        if (row == rows.own) return;
        const Index leader = (rows.first + row) / node_size * node_size,
                    cell = cells[rows.local(leader)];
        memberships.columns.set(row, cell == no_cell ? leader / stretch : cell);
    }
};

/// A row for each of A's, with its cell as the column.
DistributedPattern grow_into_cells(const DistributedPattern& A, int node_size) {
    const Space& rows = A.known_rows.space();
    const Device& device = rows.device();
    const Index ranks = rank_count(rows), order = rows.global_rows();
    const Index stretch =
        std::clamp<Index>(order / node_size / (cells_per_rank * ranks), 1, largest_cell) *
        node_size;
    const Overlap& known = A.known_columns;
    Array<Index> cells(device, known.size()), next(device, known.size());
    for_each(device, known.size(), SowCells{known.numbering(), stretch, cells.data()});
    while (total(rows, JoinCells{A.pattern->view(), known.first_own(), cells.data(), next.data()}) >
           0) {
        known.share(next);
        std::swap(cells, next);
    }
    const Overlap with_leader(rows, rows.rows() > 0
                                        ? std::vector{rows.first_row() / node_size * node_size}
                                        : std::vector<Index>());
    cells = with_leader.take(cells, known);
    const Index count = ceil_div(order, stretch);
    const auto listed =
        std::make_shared<const Pattern>(Pattern::allocate(device, rows.rows(), count, rows.rows()));
    for_each(device, rows.rows() + 1,
             ListCells{with_leader.numbering(), cells.data(), stretch, node_size, listed->view()});
    return DistributedPattern::from_global(
        listed, Overlap(rows),
        space_with_starts(rows, [&](int rank) { return count * rank / ranks; }));
}

/// `ties` counts the entries between any two cells. A cell weighs as much as its rows have entries.
WeightedGraph graph_of(const Csr<float>& ties) {
    const std::vector<Index> offsets = ties.pattern->offsets.to_host(),
                             columns = ties.pattern->columns.to_host();
    const std::vector<float> counts = ties.values.to_host();
    // METIS adds weights up in 32 bits.
    const double unit = std::max(1.0, std::accumulate(counts.begin(), counts.end(), 0.0) / 0x1p28);
    WeightedGraph graph;
    std::vector<std::map<int, double>> edges(ties.pattern->rows);
    for (int cell = 0; cell < ties.pattern->rows; ++cell) {
        double entries = 0;
        for (Index k = offsets[cell]; k < offsets[cell + 1]; ++k) {
            entries += counts[k];
            if (columns[k] == cell) continue;
            edges[cell][static_cast<int>(columns[k])] += counts[k];
            edges[columns[k]][cell] += counts[k];
        }
        graph.weights.push_back(1 + static_cast<int>(entries / unit));
    }
    for (const auto& row : edges) {
        for (const auto& [other, count] : row) {
            graph.neighbours.push_back(other);
            graph.edge_weights.push_back(static_cast<int>(std::ceil(count / unit)));
        }
        graph.offsets.push_back(static_cast<int>(graph.neighbours.size()));
    }
    return graph;
}

}  // namespace

Redistribution Redistribution::by_graph(const DistributedPattern& A, int node_size) {
    using Counts = DistributedCsr<float>;
    const Space& rows = A.known_rows.space();
    const int ranks = rank_count(rows);
    const bool is_root = rows.distribution()->own == 0;
    const Counts memberships = Counts::ones_on(grow_into_cells(A, node_size)),
                 members = memberships.adjoint();
    const Space& cells = members.range();
    const Overlap all(cells, gathering(cells).rows);
    const Counts ties =
        Counts::product(members, Counts::product(Counts::ones_on(A), memberships)).over(all, all);

    std::vector<std::vector<Index>> dealt(ranks);
    bool lacks_metis = false;
    if (is_root) {
        const WeightedGraph graph = graph_of(ties);
        // With hardly more cells than parts, METIS would print complaints.
        const bool is_tiny = cells.global_rows() < Index{8} * ranks;
        auto parts = is_tiny ? std::nullopt : partition_by_metis(graph, ranks);
        lacks_metis = !parts && !is_tiny;
        if (!parts) parts = partition_by_search(graph, ranks);
        for (Index cell = 0; cell < cells.global_rows(); ++cell)
            dealt[(*parts)[cell]].push_back(cell);
    }
    const std::vector<Index> own = Network::of(rows).swap_lists(std::move(dealt))[0];
    const DistributedPattern fetched = members.shape().over(Overlap(cells, own));
    const Array<Index> listed(rows.device(), own);
    const RawCsr own_rows = select_entries(
        *fetched.pattern, {}, fetched.known_rows.numbering(), fetched.known_columns.numbering(), {},
        Numbering::listed(listed.data(), listed.size()), Numbering::whole(rows.global_rows()));
    return {rows, own_rows.pattern->columns.to_host(), "repartitioned",
            holds_anywhere(rows, lacks_metis)
                ? text("the rows were repartitioned by a breadth-first search, since ",
                       metis_is_missing)
                : ""};
}

}  // namespace krylith::detail
