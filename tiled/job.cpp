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
    Planner(const char* call, const Crew& crew, const Job& job)
        : call_(call), crew_(crew), job_(job), panels_(job.operands[0].panels) {
        for (const Operand& operand : job.operands)
            longest_ = std::max({longest_, operand.matrix.rows, operand.matrix.cols});
    }

    Plan choose() const {
        Index tile = crew_.tile > 0 ? std::min(crew_.tile, longest_) : preferred_tile();
        while (crew_.tile == 0 && tile > least_tile &&
               !holds(tile, tile > least_fast_tile ? wanted_slots() : least_slots()))
            tile = smaller(tile);
        for (const Lane& lane : crew_.lanes) {
            const Index needed = bytes(lane, tile, least_slots());
            if (needed <= lane.cap_bytes) continue;
            refuse(call_, ": the cap on ", lane.device.name(), " is ", lane.cap_bytes,
                   " bytes; expected at least ", needed,
                   ", which one step needs with a tile size of ", tile);
        }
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

    const char* call_;
    const Crew& crew_;
    const Job& job_;
    bool panels_;
    Index longest_ = 1;
};

}  // namespace

void run_jobs(const char* call, const tiled::Context& context, const std::vector<Job>& jobs) {
    Crew& crew = context.crew();
    std::vector<std::pair<const Job*, Plan>> planned;
    for (const Job& job : jobs) {
        const Footprint& output = job.operands[0].matrix;
        if (output.rows > 0 && output.cols > 0)
            planned.emplace_back(&job, Planner(call, crew, job).choose());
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
