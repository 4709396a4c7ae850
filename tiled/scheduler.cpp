#include "tiled/scheduler.hpp"

#include <algorithm>
#include <cmath>

namespace krylith::detail {
namespace {

/// The outputs that one lane holds at once. Each term reads a tile for each of their rows and
/// columns, and the next term's must have room to arrive meanwhile.
std::pair<Index, Index> block_for(Index slots, Index rows, Index cols, bool panels) {
    if (panels) return {1, std::max<Index>(1, slots - 2)};
    const auto beside = [&](Index other, Index most) {
        return std::clamp<Index>((slots - 2 * other) / (other + 2), 1, most);
    };
    const Index side = std::clamp<Index>(static_cast<Index>(std::sqrt(slots + 4)) - 2, 1, rows);
    const Index block_cols = beside(side, cols);
    return {beside(block_cols, rows), block_cols};
}

}  // namespace

Scheduler::Scheduler(Crew& crew, const std::vector<Operand>& operands, const Plan& plan,
                     Timeline& timeline)
    : crew_(crew),
      operands_(operands),
      plan_(plan),
      slots_(crew.lanes.size()),
      engines_(crew.lanes, timeline) {
    for (std::size_t lane = 0; lane < crew.lanes.size(); ++lane) {
        const Device& device = crew.lanes[lane].device;
        auto* memory = static_cast<char*>(
            memory_.emplace_back(device, plan.slots[lane], plan.slot_bytes).data());
        for (Index k = 0; k < plan.slots[lane]; ++k)
            slots_[lane].push_back({memory + k * plan.slot_bytes});
        // The memory is ready in the order of the device's stream, and the links have their own.
        device.synchronize();
    }
    for (std::size_t k = 0; k < operands.size(); ++k)
        states_.emplace_back(grid_rows(k) * grid_cols(k));
}

void Scheduler::sweep(Index rows, Index cols, Index depth,
                      const std::function<void(Index, Index, Index)>& visit) {
    const Index lanes = std::ssize(crew_.lanes),
                slots = *std::min_element(plan_.slots.begin(), plan_.slots.end());
    const auto [height, lane_width] =
        plan_.holds_all ? std::pair(rows, cols)
                        : block_for(slots, rows, ceil_div(cols, lanes), operands_[0].panels);
    const auto visit_block = [&](Index top, Index bottom, Index left, Index right) {
        for (Index k = 0; k < depth; ++k) {
            for (Index j = left; j < right; ++j) {
                for (Index i = top; i < bottom; ++i) {
                    lane_ = (cols < lanes ? i * cols + j : j) % lanes;
                    visit(i, j, k);
                }
            }
        }
    };
    for (Index left = 0; left < cols; left += lane_width * lanes) {
        for (Index top = 0; top < rows; top += height)
            visit_block(top, std::min(rows, top + height), left,
                        std::min(cols, left + lane_width * lanes));
    }
}

void Scheduler::add_untyped(const Operation& operation,
                            std::function<void(const Device&, const Placed&)> compute) {
    const Tile& output = operation.output;
    // Copies of a triangle go through whole columns, so all of its tile needs values.
    const bool loads =
        !operation.overwrites || operands_[output.operand].is_triangle(rectangle_of(output));
    Slot& written = fetch(output, loads);
    std::vector<Slot*> slots{&written};
    Placed tiles{footprint_of(output, written)};
    std::vector<Ticket> after{written.uploaded, written.downloaded};
    for (const Tile& input : operation.inputs) {
        Slot& slot = fetch(input, true);
        tiles[slots.size()] = footprint_of(input, slot);
        slots.push_back(&slot);
        after.push_back(slot.uploaded);
    }

    const Lane& lane = crew_.lanes[lane_];
    const Ticket ticket =
        engines_.queue({lane_, Activity::compute, operation.name, output.i, output.j},
                       std::move(after), [&lane, tiles, compute = std::move(compute)] {
                           const std::scoped_lock turn(*lane.turn);
                           compute(lane.device, tiles);
                           lane.device.synchronize();
                       });
    for (Slot* slot : slots) slot->used = ticket;
    written.dirty = true;
    for (std::size_t other = 0; other < slots_.size(); ++other) {
        const auto copy = state_of(output).copies[other];
        if (other != lane_ && copy) drop(other, **copy);
    }
    if (operation.completes) write_back(lane_, written);
}

Scheduler::Slot& Scheduler::fetch(const Tile& tile, bool loads) {
    TileState& state = state_of(tile);
    Slots& slots = slots_[lane_];
    if (!state.copies[lane_]) {
        for (std::size_t other = 0; other < slots_.size(); ++other) {
            if (state.copies[other]) write_back(other, **state.copies[other]);
        }
        Slot& slot = slots.front();
        write_back(lane_, slot);
        drop(lane_, slot);
        slot.tile = tile;
        state.copies[lane_] = slots.begin();
        if (loads)
            state.uploads[lane_] = slot.uploaded = queue_copy(
                lane_, Direction::to_device, slot, {slot.used, slot.downloaded, state.downloaded});
    }
    slots.splice(slots.end(), slots, *state.copies[lane_]);
    return slots.back();
}

void Scheduler::write_back(std::size_t lane, Slot& slot) {
    if (!std::exchange(slot.dirty, false)) return;
    TileState& state = state_of(*slot.tile);
    std::vector<Ticket> after = state.uploads;
    after.insert(after.end(), {slot.used, state.downloaded});
    state.downloaded = slot.downloaded =
        queue_copy(lane, Direction::to_host, slot, std::move(after));
}

Ticket Scheduler::queue_copy(std::size_t lane, Direction direction, const Slot& slot,
                             std::vector<Ticket> after) {
    const Tile& tile = *slot.tile;
    const Operand& operand = operands_[tile.operand];
    const Rectangle part = rectangle_of(tile);
    const bool uploads = direction == Direction::to_device;
    const std::size_t bytes = part.rows * part.cols * operand.matrix.element_bytes;
    (uploads ? crew_.usage.uploaded_bytes : crew_.usage.downloaded_bytes) += bytes;
    Link& link = uploads ? *crew_.lanes[lane].uploads : *crew_.lanes[lane].downloads;
    return engines_.queue(
        {lane, uploads ? Activity::upload : Activity::download, operand.name, tile.i, tile.j},
        std::move(after), [=, &operand, &link, placed = footprint_of(tile, slot)] {
            if (bytes > 0) operand.copy(link, direction, part, placed);
        });
}

void Scheduler::drop(std::size_t lane, Slot& slot) {
    if (slot.tile) state_of(*slot.tile).copies[lane].reset();
    slot.tile.reset();
}

Scheduler::TileState& Scheduler::state_of(const Tile& tile) {
    TileState& state = states_[tile.operand][tile.j * grid_rows(tile.operand) + tile.i];
    state.copies.resize(slots_.size());
    state.uploads.resize(slots_.size());
    return state;
}

Rectangle Scheduler::rectangle_of(const Tile& tile) const {
    const Rectangle whole = operands_[tile.operand].rectangle(plan_.tile, tile.i, tile.j);
    return {whole.row + tile.first_row, whole.col, whole.rows - tile.first_row, whole.cols};
}

Footprint Scheduler::footprint_of(const Tile& tile, const Slot& slot) const {
    const Operand& operand = operands_[tile.operand];
    const Rectangle part = rectangle_of(tile);
    const std::size_t size = operand.matrix.element_bytes;
    return {slot.memory + tile.first_row * size, part.rows, part.cols, 1,
            operand.pitch(plan_.tile),           size};
}

}  // namespace krylith::detail
