#include "tiled/job.hpp"

#include <algorithm>

#include "device/backend.hpp"
#include "tiled/scheduler.hpp"

namespace krylith::detail {
namespace {

/// Large enough for a product to run at full speed, and small enough for the first to start soon.
constexpr Index square_tile_bytes = Index{128} << 20, widest_panel = 2048;
/// A tile shrinks so that more of them fit down to the first size, and to fit at all to the second.
constexpr Index least_fast_tile = 256, least_tile = 16;
/// With fewer tiles on a device, too few are used again before they leave.
constexpr Index wanted_square_slots = 48, wanted_panel_slots = 7;

class Planner {
public:
    Planner(const Crew& crew, const Job& job)
        : crew_(crew), job_(job), panels_(job.operands[0].panels) {
        for (const Operand& operand : job.operands)
            longest_ = std::max({longest_, operand.matrix.rows, operand.matrix.cols});
    }

    Index choose_tile() const {
        Index tile = crew_.tile > 0 ? std::min(crew_.tile, longest_) : preferred_tile();
        while (crew_.tile == 0 && tile > least_tile &&
               !holds(tile, tile > least_fast_tile ? wanted_slots() : least_slots()))
            tile = smaller(tile);
        return tile;
    }
    Index bytes_of_one_step(const Lane& lane, Index tile) const {
        return bytes(lane, tile, least_slots());
    }
    Plan plan(Index tile) const {
        Plan plan{tile, slot_bytes(tile), {}, holds(tile, tiles(tile))};
        for (const Lane& lane : crew_.lanes)
            plan.slots.push_back(
                std::min(tiles(tile), (lane.cap_bytes - bytes(lane, tile, 0)) / plan.slot_bytes));
        return plan;
    }

private:
    static Index smaller(Index tile) {
        return tile > least_fast_tile
                   ? std::max(least_fast_tile, tile * 7 / 8 / least_fast_tile * least_fast_tile)
                   : std::max(least_tile, tile / 2);
    }
    /// A quarter of the longest side or less, so that copies and arithmetic have something to
    /// overlap.
    Index preferred_tile() const {
        const Index ways = 4 * std::ssize(crew_.lanes);
        Index tile =
            std::max<Index>(2, ceil_div(longest_, ways * least_fast_tile)) * least_fast_tile;
        if (panels_) return std::min(tile, widest_panel);
        while (slot_bytes(tile) > square_tile_bytes) tile = smaller(tile);
        return tile;
    }
    Index wanted_slots() const { return panels_ ? wanted_panel_slots : wanted_square_slots; }
    Index least_slots() const { return panels_ ? 2 : 3; }

    Index tiles(Index tile) const {
        Index count = 0;
        for (const Operand& operand : job_.operands) count += operand.stored_tiles(tile);
        return count;
    }
    Index slot_bytes(Index tile) const {
        Index most = 1;
        for (const Operand& operand : job_.operands)
            most = std::max(most, operand.tile_bytes(tile));
        return most;
    }
    Index bytes(const Lane& lane, Index tile, Index slots) const {
        return Backend::of(lane.device).workspace_bytes() +
               (job_.workspace_bytes ? job_.workspace_bytes(lane.device, tile) : 0) +
               std::min(slots, tiles(tile)) * slot_bytes(tile);
    }
    bool holds(Index tile, Index slots) const {
        return std::all_of(crew_.lanes.begin(), crew_.lanes.end(), [&](const Lane& lane) {
            return bytes(lane, tile, slots) <= lane.cap_bytes;
        });
    }

    const Crew& crew_;
    const Job& job_;
    bool panels_;
    Index longest_ = 1;
};

void require_host_memory(const char* call, const Crew& crew, const Operand& operand) {
    for (const Lane& lane : crew.lanes) {
        if (Backend::of(lane.device).is_gpu_memory(operand.matrix.data))
            refuse(call, ": ", operand.name,
                   " points to a GPU's memory; expected the host's, and krylith::blas takes views "
                   "on a GPU");
    }
}

}  // namespace

void run_jobs(const char* call, const tiled::Context& context, const std::vector<Job>& jobs) {
    Crew& crew = context.crew();
    std::vector<std::pair<const Job*, Plan>> planned;
    std::vector<Index> needed(crew.lanes.size());
    for (const Job& job : jobs) {
        for (const Operand& operand : job.operands) require_host_memory(call, crew, operand);
        if (job.operands[0].matrix.rows == 0 || job.operands[0].matrix.cols == 0) continue;
        const Planner planner(crew, job);
        const Index tile = planner.choose_tile();
        planned.emplace_back(&job, planner.plan(tile));
        for (std::size_t k = 0; k < needed.size(); ++k)
            needed[k] = std::max(needed[k], planner.bytes_of_one_step(crew.lanes[k], tile));
    }
    std::optional<std::size_t> neediest;
    for (std::size_t k = 0; k < needed.size(); ++k) {
        if (needed[k] > crew.lanes[k].cap_bytes && (!neediest || needed[k] > needed[*neediest]))
            neediest = k;
    }
    if (neediest) {
        const Lane& lane = crew.lanes[*neediest];
        refuse(call, ": the cap on ", lane.device.name(), " is ", lane.cap_bytes,
               " bytes; expected at least ", needed[*neediest], ", which one step needs",
               crew.tile > 0 ? text(" with a tile size of ", crew.tile) : "");
    }

    Timeline timeline(crew);
    crew.usage = {planned.empty() ? 0 : planned[0].second.tile};
    for (const auto& [job, plan] : planned) {
        Scheduler scheduler(crew, job->operands, plan, timeline);
        job->schedule(scheduler);
        scheduler.finish();
    }
    timeline.commit();
}

}  // namespace krylith::detail
