#pragma once

#include <array>
#include <list>

#include <krylith/kernels/runtime.hpp>

#include "tiled/engines.hpp"
#include "tiled/job.hpp"

namespace krylith::detail {

/// Tile (i, j) of one of a job's operands. Of a panel, the rows from `first_row` on.
struct Tile {
    std::size_t operand;
    Index i, j, first_row = 0;

    Tile mirrored_if(bool mirror) const { return mirror ? Tile{operand, j, i} : *this; }
};

/// An operation that writes one tile, and reads up to two others.
struct Operation {
    const char* name;
    Tile output;
    std::vector<Tile> inputs;
    /// No later operation writes the output, so it goes back to the host at once.
    bool completes;
    /// The output's earlier values are not read.
    bool overwrites = false;
};

/// Turns a sequence of tile operations into copies and arithmetic that overlap. Each lane keeps the
/// tiles that it used last; a tile goes from one lane to another through the host.
class Scheduler {
public:
    Scheduler(Crew& crew, const std::vector<Operand>& operands, const Plan& plan,
              Timeline& timeline);

    Index tile() const { return plan_.tile; }
    const Operand& operand(std::size_t k) const { return operands_[k]; }
    Index grid_rows(std::size_t k) const { return operands_[k].grid_rows(tile()); }
    Index grid_cols(std::size_t k) const { return operands_[k].grid_cols(tile()); }

    /// Calls `visit(i, j, k)` for each place in a grid of outputs and each of its `depth` terms,
    /// and sends what that adds to the place's lane. The grid is cut into blocks that stay on the
    /// devices through all their terms. Blocks go by columns, and inside one k changes slowest and
    /// i fastest, each rising: the triangular routines rely on that.
    void sweep(Index rows, Index cols, Index depth,
               const std::function<void(Index, Index, Index)>& visit);

    /// `compute(output, inputs...)` gets the tiles as views on the device.
    template <Scalar T, class Compute>
    void add(const Operation& operation, Compute compute) {
        add_untyped(operation, [compute](const Device& device, const Placed& tiles) {
            const auto view = [&](std::size_t k) {
                const Footprint& tile = tiles[k];
                return View<T>(Unchecked{}, device, static_cast<T*>(const_cast<void*>(tile.data)),
                               tile.rows, tile.cols, 1, tile.col_stride);
            };
            if constexpr (std::invocable<Compute, View<T>>) {
                compute(view(0));
            } else if constexpr (std::invocable<Compute, View<T>, View<const T>>) {
                compute(view(0), view(1));
            } else {
                compute(view(0), view(1), view(2));
            }
        });
    }

    /// Waits until all that was added is done.
    void finish() { engines_.finish(); }

private:
    using Placed = std::array<Footprint, 3>;
    /// Room for one tile on one lane.
    struct Slot {
        char* memory;
        std::optional<Tile> tile{};
        /// Newer than the host's.
        bool dirty = false;
        Ticket uploaded{}, used{}, downloaded{};
    };
    /// The least recently used comes first.
    using Slots = std::list<Slot>;
    struct TileState {
        /// For each lane: its copy, and its last reading of the host's.
        std::vector<std::optional<Slots::iterator>> copies;
        std::vector<Ticket> uploads;
        Ticket downloaded;
    };

    void add_untyped(const Operation& operation,
                     std::function<void(const Device&, const Placed&)> compute);
    Slot& fetch(const Tile& tile, bool loads);
    void write_back(std::size_t lane, Slot& slot);
    Ticket queue_copy(std::size_t lane, Direction direction, const Slot& slot,
                      std::vector<Ticket> after);
    void drop(std::size_t lane, Slot& slot);
    TileState& state_of(const Tile& tile);
    Rectangle rectangle_of(const Tile& tile) const;
    Footprint footprint_of(const Tile& tile, const Slot& slot) const;

    Crew& crew_;
    const std::vector<Operand>& operands_;
    const Plan& plan_;
    std::vector<Buffer> memory_;
    std::vector<Slots> slots_;
    std::vector<std::vector<TileState>> states_;
    /// Where `add` sends an operation.
    std::size_t lane_ = 0;
    /// Last, so that its threads end before the memory goes.
    Engines engines_;
};

}  // namespace krylith::detail
