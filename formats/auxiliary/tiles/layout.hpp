#pragma once

#include "formats/sparse/block_pattern.hpp"

// A node is a few consecutive rows with the same columns, and its entries are square blocks; mostly
// it is one row. A tile is some hundreds of nodes that lie close together in the graph. One block
// of threads multiplies it, from a copy of its part of x in shared memory. Its entries, node by
// node, are cut into equal runs, one for each thread. docs/internals.md has more.
namespace krylith::detail {

inline constexpr int tile_threads = block_threads, largest_tile_node = 3;

struct alignas(16) Tile {
    /// A step holds one entry of each thread's run.
    int first_step, steps;
    /// In `nodes`: the tile's own, and after them the others whose x it reads.
    int first_node;
    std::uint16_t own_nodes, all_nodes;
};

/// Sixteen bits say where an entry finds its x. An entry that also stands for its mirror image
/// leaves that one's product in a slot which nothing else writes, so no sum needs an atomic.
struct TileCode {
    static constexpr int most_slots = 7, most_nodes = 4095, ends_node = 1 << 15;
    /// From the top: whether it is its node's last, the node that it reads, and its slot from 1 or
    /// 0.
    int bits;

    KRYLITH_FUNCTION static TileCode of(int node, int slot = 0) { return {node << 3 | slot}; }
    KRYLITH_FUNCTION int node() const { return (bits & most_nodes << 3) >> 3; }
    KRYLITH_FUNCTION int slot() const { return bits & most_slots; }
    KRYLITH_FUNCTION bool is_last() const { return (bits & ends_node) != 0; }
};

/// The most nodes that a tile owns, so that several tiles share a multiprocessor.
constexpr int node_room_for(std::size_t node_bytes) {
    return node_bytes <= 8 ? 512 : node_bytes <= 24 ? 256 : 128;
}

/// Where a node's sum is found when all runs have ended.
struct alignas(2) NodeEnd {
    /// The thread whose run has its last entry.
    std::uint8_t thread;
    std::uint8_t used_slots;
};

/// An entry's place within its row of the matrix, and its mirror image's within that one's.
struct alignas(4) EntrySource {
    /// Of an entry that only fills a run, or gives an empty node an end.
    static constexpr std::uint16_t none = UINT16_MAX;
    std::uint16_t own, mirror;
};

/// The index side of the tiles, as a kernel holds it.
struct TileView {
    int node_room, slots_per_node;
    /// Mirror images are conjugates: the Hermitian case.
    bool conjugate;
    Tile* tiles;
    int* nodes;
    /// `node_room` for each tile.
    NodeEnd* ends;
    /// For each thread of each tile, the node that its run begins in.
    std::uint16_t* starts;
    /// Step by step. An entry without a source reads a zero that follows the tile's x.
    std::uint16_t* codes;
    EntrySource* sources;
};

struct TileIndex {
    int node_size, node_room, slots_per_node;
    bool conjugate;
    /// The most nodes whose x one tile reads.
    int most_nodes;
    /// Blocks that are stored, without those that only fill.
    Index stored;
    kernels::Array<Tile> tiles;
    kernels::Array<int> nodes;
    kernels::Array<NodeEnd> ends;
    kernels::Array<std::uint16_t> starts, codes;
    kernels::Array<EntrySource> sources;

    TileView view() const {
        return {node_room,   slots_per_node, conjugate,    tiles.data(),  nodes.data(),
                ends.data(), starts.data(),  codes.data(), sources.data()};
    }
    Index value_count() const { return codes.size() * node_size * node_size; }
    /// Numbers in a block's shared memory: the runs' sums, the slots, and x with its zero.
    int shared_count() const {
        return ((slots_per_node + 1) * node_room + tile_threads + most_nodes + 1) * node_size;
    }
    std::size_t product_bytes() const {
        return tiles.bytes() + nodes.bytes() + ends.bytes() + starts.bytes() + codes.bytes();
    }
};

}  // namespace krylith::detail
