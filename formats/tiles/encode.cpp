#include "formats/tiles/encode.hpp"

#include <krylith/kernels/sums.hpp>

#include "device/atomic.hpp"
#include "device/total.hpp"
#include "formats/identical.hpp"
#include "formats/sparse/row_teams.hpp"
#include "formats/tiles/packing.hpp"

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

/// For each tile, a hash table of the other tiles' nodes that it reads. It holds groups of 32
/// consecutive nodes, so that a warp reads their x in few lines. Which slot a group gets may differ
/// from run to run; no sum depends on that.
struct Halos {
    int slots;
    /// A group plus one, its nodes that are read, and later the first one's number in the tile.
    int* keys;
    std::uint32_t* masks;
    std::uint16_t* numbers;
    int* is_any_full;

    /// Adds the group if it is new. Gives -1 if the table is full, and may if another is.
    KRYLITH_FUNCTION Index slot_of(Index tile, int node) const {
        const int key = node / warp_lanes + 1;
        const std::uint32_t first = static_cast<std::uint32_t>(key) * 0x9E3779B1U >> 16;
        for (std::uint32_t probe = 0; probe < static_cast<std::uint32_t>(slots); ++probe) {
            if (probe % 16 == 15 && peek(*is_any_full) != 0) return -1;
            const Index slot = tile * slots + ((first + probe * (probe + 1) / 2) & (slots - 1));
            int found = peek_cached(keys[slot]);
            if (found == 0) found = claim_atomically(keys[slot], key);
            if (found == 0 || found == key) return slot;
        }
        post(*is_any_full, 1);
        return -1;
    }
    /// Gives the node's key within the tile: its slot, and below that its place in the group.
    KRYLITH_FUNCTION int add(Index tile, int node) const {
        const Index slot = slot_of(tile, node);
        if (slot < 0) return 0;
        const std::uint32_t bit = 1U << node % warp_lanes;
        if ((peek_cached(masks[slot]) & bit) == 0) set_bits_atomically(masks[slot], bit);
        return static_cast<int>(slot - tile * slots) * warp_lanes + node % warp_lanes;
    }
    KRYLITH_FUNCTION int number_of(Index tile, int key) const {
        const Index slot = tile * slots + key / warp_lanes;
        return numbers[slot] + rank_of(masks[slot], key % warp_lanes);
    }
};

/// What becomes of an entry: 0 stores it plainly. A positive role is one that stands for its mirror
/// image too: the slot plus one, and above that the image's place in its row.
constexpr int left_to_mirror = -1, slot_bits = 8;

/// Of a node, by its place.
struct alignas(4) Member {
    std::uint16_t stored;
    std::uint8_t used_slots, first_piece;
};

struct alignas(8) RowPiece {
    /// So many of the row's stored entries come before it.
    std::uint16_t skipped, length;
    std::uint8_t member, used_slots, pieces_of_row;
    /// A piece is loaded whole, so none of its bytes may stay unwritten.
    std::uint8_t spare = 0;
};

/// Teams go through the places, so that a tile's rows meet in the cache.
struct PlacedGraph : PatternTeams {
    int lanes, slots_per_node, lane_bits;
    const int *places, *nodes;
    Halos halos;
    int* roles;
    /// For each entry, its column's place within the tile, or `lanes` plus its key in the halo.
    int* targets;
    /// These three have `lanes` for each tile.
    Member* members;
    RowPiece* pieces;
    std::uint8_t* piece_of_lane;

    KRYLITH_FUNCTION Index tile_of(Index place) const { return place >> lane_bits; }
    KRYLITH_FUNCTION Index first_place(Index tile) const { return tile << lane_bits; }
    /// -1 at an empty place.
    KRYLITH_FUNCTION int node_at(Index place) const { return nodes[place] - 1; }
};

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
    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index place = team.row(thread), tile = tile_of(place), i = node_at(place);
        Index mirror = -1;
        const auto can_yield = [&](Index k) {
            const auto j = static_cast<int>(A.columns[k]);
            const int other = places[j];
            const bool is_within = tile_of(other) == tile;
            targets[k] = is_within ? other & (lanes - 1) : lanes + halos.add(tile, j);
            if (!is_within) return false;
            return slots_per_node > 0 && yields(i, j) && (mirror = A.find(j, i)) >= 0 &&
                   mirrors.holds(conjugate, i, k, j, mirror);
        };
        const int offered = pick_entries(thread, i, can_yield, [&](Index k, int slot) {
            if (slot >= slots_per_node) return;
            roles[k] = left_to_mirror;
            roles[mirror] = static_cast<int>(k - A.offsets[i]) << slot_bits | (slot + 1);
        });
        if (team.lane(thread) != 0) return;
        const int used = offered < slots_per_node ? offered : slots_per_node;
        members[place] = {static_cast<std::uint16_t>(i < 0 ? 0 : A.length(i) - used),
                          static_cast<std::uint8_t>(used), 0};
    }
};

/// The base of a pass that gives each tile to a whole warp.
struct TileCrews : PlacedGraph {
    Team crew;
    /// For each slice its steps, and for each tile its nodes; after the scans, where they start.
    Index *slice_starts, *node_starts;
    Tile* tiles;
};

struct TileCounts {
    Largest<Index> most_nodes;
    Index stored;

    KRYLITH_FUNCTION void operator+=(const TileCounts& other) {
        most_nodes += other.most_nodes;
        stored += other.stored;
    }
};

/// Cuts the rows into pieces as short as the lanes allow, and deals those out by their length.
struct CutRows : TileCrews {
    KRYLITH_FUNCTION TileCounts operator()(Index thread) const {
        const Index tile = crew.row(thread), first = first_place(tile);
        const int lane = crew.lane(thread);
        int stored = 0, longest = 0, halo = 0;
        for (int k = lane; k < lanes; k += crew.size) {
            stored += members[first + k].stored;
            longest = larger(longest, members[first + k].stored);
        }
        stored = crew.sum(stored);
        // Dividing by one lane less keeps a row's count of pieces within a byte.
        const int length =
            shortest_cut(first, lane, stored / (lanes - 1) + 1, crew.largest(longest));
        const int count = cut(first, lane, length);
        meet_lanes();
        deal(tile, lane, length);
        for (int k = lane; k < halos.slots; k += crew.size)
            halo += count_lanes(halos.masks[tile * halos.slots + k]);
        halo = crew.sum(halo);
        if (lane != 0) return {};
        node_starts[tile] = count + halo;
        tiles[tile] = {0, static_cast<std::uint16_t>(count),
                       static_cast<std::uint16_t>(count + halo)};
        return {{count + halo}, stored};
    }

private:
    KRYLITH_FUNCTION int pieces_at(Index place, int length) const {
        return node_at(place) < 0 ? 0 : larger(1, (members[place].stored + length - 1) / length);
    }
    KRYLITH_FUNCTION int shortest_cut(Index first, int lane, int low, int high) const {
        while (low < high) {
            const int middle = (low + high) / 2;
            int count = 0;
            for (int k = lane; k < lanes; k += crew.size) count += pieces_at(first + k, middle);
            const bool fits = crew.sum(count) <= lanes;
            low = fits ? low : middle + 1;
            high = fits ? middle : high;
        }
        return low;
    }
    KRYLITH_FUNCTION int cut(Index first, int lane, int length) const {
        int next = 0;
        for (int k = lane; k < lanes; k += crew.size) {
            const int count = pieces_at(first + k, length), start = crew.take_places(count, next);
            Member& member = members[first + k];
            member.first_piece = static_cast<std::uint8_t>(start);
            for (int p = 0; p < count; ++p) {
                const int left = member.stored - p * length;
                pieces[first + start + p] = {
                    static_cast<std::uint16_t>(p * length),
                    static_cast<std::uint16_t>(left < length ? left : length),
                    static_cast<std::uint8_t>(k), p == 0 ? member.used_slots : std::uint8_t{0},
                    static_cast<std::uint8_t>(p == 0 ? count : 0)};
            }
        }
        for (int k = next + lane; k < lanes; k += crew.size) pieces[first + k] = {};
        return next;
    }
    KRYLITH_FUNCTION void deal(Index tile, int lane, int length) const {
        const Index first = first_place(tile);
        for (int next = 0; length >= 0;) {
            int shorter = -1;
            for (int k = lane; k < lanes; k += crew.size) {
                const int own = pieces[first + k].length;
                const std::uint32_t equal = crew.where(own == length);
                const Index taken = first + next + rank_of(equal, lane);
                next += count_lanes(equal);
                if (own < length) shorter = larger(shorter, own);
                if (own != length) continue;
                piece_of_lane[taken] = static_cast<std::uint8_t>(k);
                if (taken % warp_lanes == 0) slice_starts[taken / warp_lanes] = length;
            }
            length = crew.largest(shorter);
        }
    }
};

struct ListTileNodes : TileCrews {
    int* listed;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index tile = crew.row(thread), first = first_place(tile);
        const int lane = crew.lane(thread);
        int* own = listed + node_starts[tile];
        int next = tiles[tile].pieces;
        for (int k = lane; k < next; k += crew.size)
            own[k] = node_at(first + pieces[first + k].member);
        for (Index slot = tile * halos.slots + lane; slot < (tile + 1) * halos.slots;
             slot += crew.size) {
            std::uint32_t mask = halos.masks[slot];
            int number = crew.take_places(count_lanes(mask), next);
            if (mask != 0) halos.numbers[slot] = static_cast<std::uint16_t>(number);
            for (; mask != 0; mask &= mask - 1)
                own[number++] =
                    (halos.keys[slot] - 1) * warp_lanes + count_lanes(~mask & (mask - 1));
        }
        if (lane == 0) tiles[tile].first_node = static_cast<int>(node_starts[tile]);
    }
};

/// Each lane writes the codes of its piece.
struct CodeEntries : PlacedGraph {
    TileView index;

    KRYLITH_FUNCTION void operator()(Index lane) const {
        const Index tile = tile_of(lane), first = first_place(tile);
        const RowPiece piece = pieces[first + piece_of_lane[lane]], alike = pieces[lane];
        index.words[lane] = {piece_of_lane[lane], piece.length, alike.used_slots,
                             alike.pieces_of_row};
        if (piece.length == 0) return;
        const Index start = A.offsets[node_at(first + piece.member)];
        Index at = index.first_entry(lane);
        // The loads of a batch are under way together.
        constexpr int batch = 4;
        const auto length = static_cast<int>(A.length(node_at(first + piece.member)));
        for (int k = 0, seen = -piece.skipped; seen < piece.length; k += batch) {
            int own_roles[batch], own_targets[batch];
            for (int b = 0; b < batch; ++b) {
                own_roles[b] = k + b < length ? roles[start + k + b] : left_to_mirror;
                own_targets[b] = k + b < length ? targets[start + k + b] : 0;
            }
            for (int b = 0; b < batch && seen + batch > 0; ++b) {
                own_targets[b] = own_targets[b] < lanes
                                     ? members[first + own_targets[b]].first_piece
                                     : halos.number_of(tile, own_targets[b] - lanes);
            }
            for (int b = 0; b < batch; ++b) {
                if (own_roles[b] == left_to_mirror || ++seen <= 0 || seen > piece.length) continue;
                index.codes[at] = TileCode::of(own_targets[b], own_roles[b] % (1 << slot_bits));
                index.sources[at] = {static_cast<std::uint16_t>(k + b),
                                     static_cast<std::uint16_t>(own_roles[b] >> slot_bits)};
                at += warp_lanes;
            }
        }
    }
};

/// Counts the lines of 16 elements that the nodes of one in so many tiles lie in. The groups of a
/// halo share no line, so their order does not matter.
struct CountLines {
    static constexpr int spacing = 8;
    const Tile* tiles;
    const int* nodes;
    int node_size;

    KRYLITH_FUNCTION Index operator()(Index thread) const {
        const Tile tile = tiles[thread / warp_lanes * spacing];
        const int* own = nodes + tile.first_node;
        Index lines = 0;
        for (auto k = static_cast<int>(thread % warp_lanes); k < tile.nodes; k += warp_lanes)
            lines += k == 0 || k == tile.pieces ||
                     own[k] * node_size / 16 != own[k - 1] * node_size / 16;
        return spacing * lines;
    }
};

/// A node takes about half of its entries within the tile from their mirror images. More slots
/// would hold the few others too, but leave a multiprocessor room for fewer tiles.
int slots_for(double row_length, std::size_t bytes_per_slot) {
    const int wanted = std::clamp(static_cast<int>(1.6 + 0.36 * row_length), 1, most_slots);
    return std::min(wanted, static_cast<int>((56 << 10) / bytes_per_slot));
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
                                                const Number<T>* values, Symmetry symmetry) {
    const Pattern& graph = *pattern.blocks;
    const Device& device = graph.device();
    const int size = pattern.height, lanes = tile_lanes(size);
    const double row_length =
        static_cast<double>(graph.entries()) / static_cast<double>(graph.rows);
    const int slots =
        symmetry == Symmetry::none ? 0 : slots_for(row_length, sizeof(T) * size * size * lanes);
    const TilePlaces placed = TilePlaces::of(graph, lanes);
    const Index places = placed.members.size(), tiles = placed.tiles;
    const auto halo_slots = static_cast<int>(std::bit_ceil(std::min<std::size_t>(
        static_cast<Index>(lanes * (1 + row_length / 3)) + graph.longest_row(), 4096)));
    Array<int> halo_keys(device, tiles * halo_slots), roles(device, graph.entries()),
        is_any_full(device, 1);
    const Array<int> targets(device, graph.entries());
    is_any_full.clear();
    Array<std::uint32_t> halo_masks(device, tiles * halo_slots);
    halo_keys.clear();
    halo_masks.clear();
    roles.clear();
    const Array<std::uint16_t> halo_numbers(device, halo_masks.size());
    const Array<Member> members(device, places);
    const Array<RowPiece> pieces(device, places);
    const Array<std::uint8_t> piece_of_lane(device, places);
    const PlacedGraph placed_graph{
        PatternTeams::of(graph),
        lanes,
        slots,
        std::countr_zero(static_cast<unsigned>(lanes)),
        placed.places.data(),
        placed.members.data(),
        {halo_slots, halo_keys.data(), halo_masks.data(), halo_numbers.data(), is_any_full.data()},
        roles.data(),
        targets.data(),
        members.data(),
        pieces.data(),
        piece_of_lane.data()};
    const bool conjugate = symmetry == Symmetry::conjugate;
    for_each(device, placed_graph.team.threads(places),
             PairEntries<T>{placed_graph, {BlockView(pattern), values}, conjugate});
    if (is_any_full.to_host()[0] != 0) return std::nullopt;

    Array<Tile> heads(device, tiles);
    Array<Index> slice_starts(device, places / warp_lanes + 1), node_starts(device, tiles + 1);
    const TileCrews crews{placed_graph, Team(device, warp_lanes), slice_starts.data(),
                          node_starts.data(), heads.data()};
    const TileCounts counts = total(device, tiles * crews.crew.size, CutRows{crews});
    const Index nodes = counts_to_offsets(node_starts);
    if (counts.most_nodes.value > TileCode::most_nodes || nodes > INT32_MAX) return std::nullopt;
    const Index filled = counts_to_offsets(slice_starts) * warp_lanes;
    TileIndex index{size,
                    slots,
                    conjugate,
                    static_cast<int>(counts.most_nodes.value),
                    counts.stored,
                    std::move(heads),
                    Array<int>(device, nodes),
                    Array<LaneWord>(device, places),
                    std::move(slice_starts),
                    Array<TileCode>(device, filled),
                    Array<EntrySource>(device, filled)};
    for_each(device, tiles * crews.crew.size, ListTileNodes{crews, index.nodes.data()});
    for_each(device, places, CodeEntries{placed_graph, index.view()});
    index.lines = total(device, ceil_div(tiles, CountLines::spacing) * warp_lanes,
                        CountLines{index.tiles.data(), index.nodes.data(), size});
    return index;
}

KRYLITH_INSTANTIATE_CLASS(TileEncoder);

}  // namespace krylith::detail
