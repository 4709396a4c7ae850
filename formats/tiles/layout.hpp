#pragma once

#include "device/warp.hpp"
#include "formats/sparse/block_pattern.hpp"

// A node is a few consecutive rows with the same columns, and its entries are square blocks; mostly
// it is one row. A tile is up to 256 nodes that lie close together in the graph. One block of
// threads multiplies it, from a copy of its part of x in shared memory. Long rows are cut into
// pieces, and each piece has a lane. The lanes are sorted by length, and a slice is 32 of them.
// docs/internals.md has more.
namespace krylith::detail {

inline constexpr int largest_tile_node = 3, most_slots = 7;

KRYLITH_FUNCTION constexpr int tile_lanes(int node_size) { return node_size < 3 ? 256 : 128; }

struct alignas(8) Tile {
    /// In `nodes`: one for each piece, in the order of the rows, and after them the other tiles'
    /// whose x it reads.
    int first_node;
    std::uint16_t pieces, nodes;
};

/// Word k of a tile tells of lane k, and of piece k.
struct LaneWord {
    std::uint32_t piece_of_lane : 8, length_of_lane : 12;
    /// Both are 0 unless the piece is its row's first.
    std::uint32_t used_slots : 4, pieces_of_row : 8;
};

/// Sixteen bits say where an entry finds its x. An entry that also stands for its mirror image
/// leaves that one's term in a slot which nothing else writes, so no sum needs an atomic.
struct TileCode {
    static constexpr int most_nodes = 4095;
    std::uint16_t bits;

    /// Slots count from 1, and 0 stands for none.
    KRYLITH_FUNCTION static TileCode of(int node, int slot) {
        return {static_cast<std::uint16_t>(slot << 12 | node)};
    }
    KRYLITH_FUNCTION static int node(int bits) { return bits & most_nodes; }
    KRYLITH_FUNCTION static int slot(int bits) { return bits >> 12; }
};

/// An entry's place within its row of the matrix, and its mirror image's within that one's.
struct alignas(4) EntrySource {
    std::uint16_t own, mirror;
};

/// The index side of the tiles, as a kernel holds it. Lanes count through all tiles.
struct TileView {
    int node_size, lanes, slots_per_node;
    /// Mirror images are conjugates: the Hermitian case.
    bool conjugate;
    Tile* tiles;
    int* nodes;
    LaneWord* words;
    /// In steps, each of which has room for one entry of each of a slice's lanes. What a shorter
    /// lane leaves empty is never read.
    const Index* slice_starts;
    TileCode* codes;
    EntrySource* sources;

    /// The next lies 32 further on.
    KRYLITH_FUNCTION Index first_entry(Index lane) const {
        return slice_starts[lane / warp_lanes] * warp_lanes + lane % warp_lanes;
    }
    /// Of that element of an entry's block, row by row. A step has 32 of each element together.
    KRYLITH_FUNCTION Index value_at(Index entry, int element) const {
        return (entry / warp_lanes * node_size * node_size + element) * warp_lanes +
               entry % warp_lanes;
    }
    KRYLITH_FUNCTION const int* nodes_around(Index lane) const {
        return nodes + tiles[lane / lanes].first_node;
    }
};

struct TileIndex {
    int node_size, slots_per_node;
    bool conjugate;
    /// The most nodes whose x one tile reads.
    int most_nodes;
    /// Blocks that are stored.
    Index stored;
    kernels::Array<Tile> tiles;
    kernels::Array<int> nodes;
    kernels::Array<LaneWord> words;
    kernels::Array<Index> slice_starts;
    kernels::Array<TileCode> codes;
    kernels::Array<EntrySource> sources;
    /// Runs of 16 elements of x that a product reads from, counted tile by tile.
    Index lines = 0;
    /// Those of the matrix's own rows, and its count of entries.
    IndexArray offsets{tiles.device()};
    Index entries = 0;

    const Device& device() const { return tiles.device(); }
    Index rows() const { return offsets.size() - 1; }
    int lanes() const { return tile_lanes(node_size); }
    int mean_nodes() const { return static_cast<int>(nodes.size() / tiles.size()); }
    TileView view() const {
        return {node_size,    lanes(),      slots_per_node,      conjugate,    tiles.data(),
                nodes.data(), words.data(), slice_starts.data(), codes.data(), sources.data()};
    }
    Index value_count() const { return codes.size() * node_size * node_size; }
    /// What a product reads, with values of that size.
    std::size_t product_bytes(std::size_t value_bytes) const {
        return tiles.bytes() + nodes.bytes() + words.bytes() + slice_starts.bytes() +
               stored * (sizeof(TileCode) + value_bytes * node_size * node_size);
    }
    std::size_t bytes() const {
        return tiles.bytes() + nodes.bytes() + words.bytes() + slice_starts.bytes() +
               codes.bytes() + sources.bytes() + offsets.bytes();
    }
};

/// The tiles with their values.
template <Scalar T>
struct TileEntries {
    TileView index;
    const kernels::Number<T>* values;
    /// If not null, these stand in the values' places, and count in `values`.
    const std::uint8_t* value_numbers;

    KRYLITH_FUNCTION kernels::Number<T> value(Index entry, int row, int column) const {
        const Index at = index.value_at(entry, row * index.node_size + column);
        return values[value_numbers != nullptr ? value_numbers[at] : at];
    }
    /// That element of the entry's mirror image.
    KRYLITH_FUNCTION kernels::Number<T> image(Index entry, int row, int column) const {
        return kernels::conj_if(index.conjugate, value(entry, column, row));
    }
};

}  // namespace krylith::detail
