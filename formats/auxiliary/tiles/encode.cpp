#include "formats/auxiliary/tiles/encode.hpp"

#include <krylith/kernels/sums.hpp>

#include "device/atomic.hpp"
#include "device/total.hpp"
#include "formats/auxiliary/tiles/packing.hpp"
#include "formats/sliced/layout.hpp"
#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct MirrorTest {
    BlockView blocks;
    const Number<T>* values;

    /// Block k of node i, and block `mirror` of node j.
    KRYLITH_FUNCTION bool holds(bool conjugate, Index i, Index k, Index j, Index mirror) const {
        bool same = true;
        const int size = blocks.width;
        const Number<T>*own = values + blocks.position(i, k, 0),
              *image = values + blocks.position(j, mirror, 0);
        const auto own_stride = static_cast<int>(blocks.length(i)) * size,
                   image_stride = static_cast<int>(blocks.length(j)) * size;
        for (int r = 0; r < largest_tile_node && r < size; ++r) {
            for (int c = 0; c < largest_tile_node && c < size; ++c)
                same &= identical(own[r * own_stride + c],
                                  conj_if(conjugate, image[c * image_stride + r]));
        }
        return same;
    }
};

/// Of one node's first block: whether it is equal to its mirror image, conjugate, or has one at
/// all.
template <class T>
struct SampleSymmetry : MirrorTest<T> {
    Index stretch;

    KRYLITH_FUNCTION Sums<Index, 3> operator()(Index sample) const {
        const BlockView& blocks = this->blocks;
        const Index i = sample * stretch, k = blocks.offsets[i];
        if (blocks.length(i) == 0 || blocks.columns[k] == i) return {};
        const Index j = blocks.columns[k], mirror = blocks.find(j, i);
        return {Index{mirror >= 0 && this->holds(false, i, k, j, mirror)},
                Index{mirror >= 0 && this->holds(true, i, k, j, mirror)}, 1};
    }
};

/// For each tile, a hash table of the other tiles' nodes that it reads. Which slot a node gets may
/// differ from run to run; no sum depends on that.
struct Halos {
    /// Neighbouring nodes stay together, so that their x is read in whole sectors.
    static constexpr int group = 4, slots_per_place = 8;
    int slots;
    /// A node plus one, and later its number in the tile.
    int* keys;
    std::uint16_t* numbers;
    int* is_any_full;

    /// Adds the node if it is new. Gives -1 if the table is full, and may if another is.
    KRYLITH_FUNCTION Index slot_of(Index tile, Index node) const {
        const auto key = static_cast<std::uint32_t>(node);
        const std::uint32_t first = (key / group * 0x9E3779B1U >> 16) * group + key % group;
        for (std::uint32_t probe = 0; probe < static_cast<std::uint32_t>(slots / group); ++probe) {
            if (probe % 16 == 15 && peek(*is_any_full) != 0) return -1;
            const Index slot =
                tile * slots + ((first + probe * (probe + 1) / 2 * group) & (slots - 1));
            int found = peek_cached(keys[slot]);
            if (found == 0) found = claim_atomically(keys[slot], static_cast<int>(node) + 1);
            if (found == 0 || found == node + 1) return slot;
        }
        post(*is_any_full, 1);
        return -1;
    }
};

/// What becomes of an entry: 0 stores it plainly. A positive role is one that stands for its mirror
/// image too: the slot plus one, and above that the image's place in its row.
constexpr int left_to_mirror = -1, slot_bits = 8;

/// Teams go through the places, so that a tile's rows meet in the cache.
struct PlacedGraph : PatternTeams {
    int node_room, slots_per_node, room_bits;
    const int *places, *members;
    Halos halos;
    int* roles;
    NodeEnd* ends;
    /// For each place its count of entries; after the scan, where they start.
    Index* entry_starts;

    KRYLITH_FUNCTION Index tile_of(Index place) const { return place >> room_bits; }
    KRYLITH_FUNCTION Index first_place(Index tile) const { return tile << room_bits; }
};

/// Counts the entries whose columns found no room in a halo.
template <class T>
struct PairEntries : PlacedGraph {
    MirrorTest<T> mirrors;
    bool conjugate;

    /// True for one of the two orders, as by a coin.
    KRYLITH_FUNCTION static bool yields(Index i, Index j) {
        const auto mixed = static_cast<std::uint32_t>(i ^ j) * 0x9E3779B1U +
                           static_cast<std::uint32_t>(i + j) * 0x85EBCA6BU;
        return i != j && (i < j) == ((mixed ^ mixed >> 15) * 0x2C1B3C6DU >> 31 != 0);
    }
    KRYLITH_FUNCTION Index operator()(Index thread) const {
        const Index place = team.row(thread), tile = tile_of(place), i = members[place] - 1;
        Index lost = 0, mirror = -1;
        const auto can_yield = [&](Index k) {
            const Index j = A.columns[k];
            if (tile_of(places[j]) != tile) {
                lost += Index{halos.slot_of(tile, j) < 0};
                return false;
            }
            return slots_per_node > 0 && yields(i, j) && (mirror = A.find(j, i)) >= 0 &&
                   mirrors.holds(conjugate, i, k, j, mirror);
        };
        const int offered = pick_entries(thread, i, can_yield, [&](Index k, int slot) {
            if (slot >= slots_per_node) return;
            roles[k] = left_to_mirror;
            roles[mirror] = static_cast<int>(k - A.offsets[i]) << slot_bits | (slot + 1);
        });
        if (team.lane(thread) != 0) return lost;
        const int used = offered < slots_per_node ? offered : slots_per_node;
        ends[place] = {0, static_cast<std::uint8_t>(used)};
        entry_starts[place] = i < 0 ? 0 : A.length(i) > used ? A.length(i) - used : 1;
        return lost;
    }
};

/// For each tile, what it needs of each array; after the scans, where that starts.
struct TileShares {
    Index *steps, *nodes;
};

/// Counts the words of a range that are not zero, and calls `visit(k, count before)` for each.
template <class Visit>
KRYLITH_FUNCTION int over_nonzeros(const int* words, int size, Visit visit) {
    constexpr int batch = 4;
    int count = 0;
    for (int first = 0; first < size; first += batch * warp_lanes) {
        PerLane<int> loaded[batch];
        for (int b = 0; b < batch; ++b)
            each_lane([&](int lane) { loaded[b][lane] = words[first + b * warp_lanes + lane]; });
        for (int b = 0; b < batch; ++b) {
            const std::uint32_t used = lanes_where([&](int lane) { return loaded[b][lane] != 0; });
            each_lane([&](int lane) {
                if (has_lane(used, lane))
                    visit(first + b * warp_lanes + lane, loaded[b][lane],
                          count + rank_of(used, lane));
            });
            count += count_lanes(used);
        }
    }
    return count;
}

struct MeasureTile : PlacedGraph {
    TileShares shares;

    KRYLITH_FUNCTION void operator()(Index tile) const {
        const auto only_count = [](int /*k*/, int /*word*/, int /*before*/) {};
        const int nodes = over_nonzeros(members + first_place(tile), node_room, only_count) +
                          over_nonzeros(halos.keys + tile * halos.slots, halos.slots, only_count);
        if (!is_leader()) return;
        const Index entries = entry_starts[first_place(tile + 1)] - entry_starts[first_place(tile)];
        shares.steps[tile] = (entries + tile_threads - 1) / tile_threads;
        shares.nodes[tile] = nodes;
    }
};

struct ListTileNodes : PlacedGraph {
    TileShares shares;
    TileView index;

    KRYLITH_FUNCTION void operator()(Index tile) const {
        int* nodes = index.nodes + shares.nodes[tile];
        const int own =
            over_nonzeros(members + first_place(tile), node_room,
                          [&](int k, int word, int /*before*/) { nodes[k] = word - 1; });
        const Index table = tile * halos.slots;
        const int others =
            over_nonzeros(halos.keys + table, halos.slots, [&](int k, int word, int before) {
                nodes[own + before] = word - 1;
                halos.numbers[table + k] = static_cast<std::uint16_t>(own + before);
            });
        if (!is_leader()) return;
        index.tiles[tile] = {static_cast<int>(shares.steps[tile]),
                             static_cast<int>(shares.steps[tile + 1] - shares.steps[tile]),
                             static_cast<int>(shares.nodes[tile]), static_cast<std::uint16_t>(own),
                             static_cast<std::uint16_t>(own + others)};
    }
};

struct alignas(8) CodedEntry {
    TileCode code;
    EntrySource source;
};

KRYLITH_FUNCTION CodedEntry filler(const Tile& tile) {
    return {TileCode::of(tile.all_nodes), {EntrySource::none, 0}};
}

/// Writes the entries node by node.
struct CodeEntries : PlacedGraph {
    const Tile* tiles;
    CodedEntry* entries;

    KRYLITH_FUNCTION CodedEntry coded(Index tile, Index i, Index k) const {
        const int role = roles[k], place = places[A.columns[k]];
        const int node = tile_of(place) == tile ? place & (node_room - 1)
                                                : halos.numbers[halos.slot_of(tile, A.columns[k])];
        return {TileCode::of(node, role % (1 << slot_bits)),
                {static_cast<std::uint16_t>(k - A.offsets[i]),
                 static_cast<std::uint16_t>(role >> slot_bits)}};
    }
    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index place = team.row(thread), tile = tile_of(place), i = members[place] - 1;
        const Index first = entry_starts[place], last = entry_starts[place + 1] - 1;
        const auto write = [&](Index at, CodedEntry entry) {
            if (at == last) entry.code.bits |= TileCode::ends_node;
            entries[at] = entry;
        };
        const int count = pick_entries(
            thread, i, [&](Index k) { return roles[k] != left_to_mirror; },
            [&](Index k, int rank) { write(first + rank, coded(tile, i, k)); });
        if (i < 0 || team.lane(thread) != 0) return;
        if (count == 0) write(first, filler(tiles[tile]));
        ends[place].thread = static_cast<std::uint8_t>(
            static_cast<int>(last - entry_starts[first_place(tile)]) / tiles[tile].steps);
    }
};

/// Each thread of each tile takes its run.
struct DealRuns {
    TileView index;
    Index* entry_starts;
    const CodedEntry* entries;

    KRYLITH_FUNCTION void operator()(Index k) const {
        const Index number = k / tile_threads, thread = k % tile_threads;
        const Tile tile = index.tiles[number];
        const IndexPointer starts{entry_starts + number * index.node_room, true};
        const Index first = starts[0] + thread * tile.steps, end = starts[tile.own_nodes];
        index.starts[k] =
            static_cast<std::uint16_t>(starts.lower_bound(0, tile.own_nodes + 1, first + 1) - 1);
        for (int step = 0; step < tile.steps; ++step) {
            const CodedEntry entry = first + step < end ? entries[first + step] : filler(tile);
            const Index at = Index{tile.first_step + step} * tile_threads + thread;
            index.codes[at] = static_cast<std::uint16_t>(entry.code.bits);
            index.sources[at] = entry.source;
        }
    }
};

/// A node takes about half of its entries within the tile from their mirror images. More slots
/// would hold the few others too, but leave a multiprocessor room for fewer tiles.
int slots_for(const Pattern& graph) {
    const double others =
        static_cast<double>(graph.entries()) / static_cast<double>(graph.rows) - 1;
    return static_cast<int>(std::clamp(1.5 * std::sqrt(std::max(others, 0.0)) + 0.5, 1.0,
                                       double{TileCode::most_slots}));
}

}  // namespace

template <Scalar T>
Symmetry TileEncoder<T>::symmetry_of(const BlockPattern& pattern, const Number<T>* values) {
    const Pattern& graph = *pattern.blocks;
    const Index samples = std::min<Index>(graph.rows, 4096);
    const auto found = total(graph.device(), samples,
                             SampleSymmetry<T>{{BlockView(pattern), values}, graph.rows / samples});
    if (2 * std::max(found[0], found[1]) <= found[2]) return Symmetry::none;
    return found[1] > found[0] ? Symmetry::conjugate : Symmetry::plain;
}

template <Scalar T>
std::optional<TileIndex> TileEncoder<T>::encode(const BlockPattern& pattern,
                                                const Number<T>* values, Symmetry symmetry,
                                                int node_room) {
    const Pattern& graph = *pattern.blocks;
    const Device& device = graph.device();
    const int slots = symmetry == Symmetry::none ? 0 : slots_for(graph);
    const TilePlaces placed = TilePlaces::of(graph, node_room);
    const Index places = placed.members.size(), tiles = placed.tiles;
    Array<int> halo_keys(device, places * Halos::slots_per_place + 1),
        roles(device, graph.entries());
    halo_keys.clear();
    roles.clear();
    const Array<std::uint16_t> halo_numbers(device, halo_keys.size());
    Array<NodeEnd> ends(device, places);
    Array<Index> entry_starts(device, places + 1);
    const PlacedGraph placed_graph{PatternTeams::of(graph),
                                   node_room,
                                   slots,
                                   std::countr_zero(static_cast<unsigned>(node_room)),
                                   placed.places.data(),
                                   placed.members.data(),
                                   {node_room * Halos::slots_per_place, halo_keys.data(),
                                    halo_numbers.data(), halo_keys.data() + halo_keys.size() - 1},
                                   roles.data(),
                                   ends.data(),
                                   entry_starts.data()};
    const Index threads = placed_graph.team.threads(places);
    const bool conjugate = symmetry == Symmetry::conjugate;
    if (total(device, threads,
              PairEntries<T>{placed_graph, {BlockView(pattern), values}, conjugate}) > 0)
        return std::nullopt;
    const Index stored = counts_to_offsets(entry_starts);

    Array<Index> steps(device, tiles + 1), nodes(device, tiles + 1);
    const TileShares shares{steps.data(), nodes.data()};
    for_each_warp(device, tiles, MeasureTile{placed_graph, shares});
    const Index most_nodes =
        total(device, tiles, ReadItem<Largest<Index>, Index>{nodes.data()}).value;
    if (most_nodes > TileCode::most_nodes) return std::nullopt;
    const Index filled = counts_to_offsets(steps) * tile_threads;
    TileIndex index{pattern.height,
                    node_room,
                    slots,
                    conjugate,
                    static_cast<int>(most_nodes),
                    stored,
                    Array<Tile>(device, tiles),
                    Array<int>(device, counts_to_offsets(nodes)),
                    std::move(ends),
                    Array<std::uint16_t>(device, tiles * tile_threads),
                    Array<std::uint16_t>(device, filled),
                    Array<EntrySource>(device, filled)};
    for_each_warp(device, tiles, ListTileNodes{placed_graph, shares, index.view()});
    const Array<CodedEntry> entries(device, stored);
    for_each(device, threads, CodeEntries{placed_graph, index.tiles.data(), entries.data()});
    for_each(device, tiles * tile_threads,
             DealRuns{index.view(), entry_starts.data(), entries.data()});
    return index;
}

KRYLITH_INSTANTIATE_CLASS(TileEncoder);

}  // namespace krylith::detail
