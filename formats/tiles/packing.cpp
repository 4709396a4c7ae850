#include "formats/tiles/packing.hpp"

#include <algorithm>

#include "device/total.hpp"
#include "formats/sparse/cells.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A cell too large for one tile fills whole ones first.
struct CellPlace {
    int first_whole, first_rest;
};

/// Puts each cell into the fullest of the latest tiles that has room. So tiles keep the order of
/// the rows, and those that run together read the same part of x.
std::pair<std::vector<CellPlace>, int> pack(const std::vector<int>& starts, int room, int lanes) {
    constexpr int open_tiles = 16;
    std::vector<CellPlace> places;
    std::vector<int> filled;
    for (std::size_t cell = 0; cell + 1 < starts.size(); ++cell) {
        const int size = starts[cell + 1] - starts[cell], rest = size % room;
        const auto first_whole = static_cast<int>(filled.size());
        filled.insert(filled.end(), size / room, room);
        const auto count = static_cast<int>(filled.size());
        // The fill, and below it the age of a tile: one maximum needs no branches.
        int rank = 0;
        for (int tile = std::max(count - open_tiles, 0); tile < count; ++tile)
            rank = std::max(rank,
                            filled[tile] + rest <= room ? filled[tile] << 8 | (count - tile) : 0);
        const int best = count - rank % 256;
        if (rest > 0 && best == count) filled.push_back(0);
        places.push_back(
            {first_whole * lanes,
             rest == 0 ? 0 : best * lanes + std::exchange(filled[best], filled[best] + rest)});
    }
    return {std::move(places), static_cast<int>(filled.size())};
}

struct Deviation {
    PatternView graph;
    Index mean;

    KRYLITH_FUNCTION double operator()(Index row) const {
        return std::fabs(static_cast<double>(graph.length(row) - mean));
    }
};

struct FindCellStarts {
    IndexPointer cells;
    Index nodes;
    int* starts;

    KRYLITH_FUNCTION void operator()(Index cell) const {
        starts[cell] = static_cast<int>(cells.lower_bound(0, nodes, cell));
    }
};

struct PlaceNodes {
    IndexPointer nodes, cells;
    const int* starts;
    const CellPlace* of_cell;
    int room, lanes;
    int *places, *members;

    KRYLITH_FUNCTION void operator()(Index k) const {
        const Index cell = cells[k];
        const int rank = static_cast<int>(k) - starts[cell],
                  whole = (starts[cell + 1] - starts[cell]) / room * room;
        const int place = rank < whole
                              ? of_cell[cell].first_whole + rank / room * lanes + rank % room
                              : of_cell[cell].first_rest + rank - whole;
        places[nodes[k]] = place;
        members[place] = static_cast<int>(nodes[k]) + 1;
    }
};

}  // namespace

TilePlaces TilePlaces::of(const Pattern& graph, int lanes) {
    const Device& device = graph.device();
    // The more the rows differ, the more lanes are left over for the pieces of the long ones.
    const auto rows = static_cast<double>(graph.rows);
    const double mean = static_cast<double>(graph.entries()) / rows,
                 spread = total(device, graph.rows, Deviation{graph.view(), std::lround(mean)}) /
                          rows / mean;
    const auto node_room = static_cast<int>(lanes * (1 - std::clamp(spread / 3.5, 1 / 32.0, 0.25)));
    // Cells differ much in size, so two or three fill a tile better than one. Smoothing their
    // borders may still add a few nodes.
    const Cells cells = Cells::of(graph, node_room / 2, node_room - node_room / 32);
    const Array<int> starts(device, cells.count + 1);
    for_each(device, starts.size(),
             FindCellStarts{cells.cells.pointer(), graph.rows, starts.data()});
    const auto [packed, tiles] = pack(starts.to_host(), node_room, lanes);
    const Array<CellPlace> of_cell(device, packed);
    TilePlaces found{tiles, Array<int>(device, graph.rows),
                     Array<int>(device, Index{tiles} * lanes)};
    found.members.clear();
    for_each(device, graph.rows,
             PlaceNodes{cells.rows.pointer(), cells.cells.pointer(), starts.data(), of_cell.data(),
                        node_room, lanes, found.places.data(), found.members.data()});
    return found;
}

}  // namespace krylith::detail
