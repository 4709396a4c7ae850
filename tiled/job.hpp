#pragma once

#include "tiled/crew.hpp"
#include "tiled/operand.hpp"

namespace krylith::detail {

class Scheduler;

/// One pass over some matrices, of which the first is written.
struct Job {
    std::vector<Operand> operands;
    /// Hands the tile operations to the scheduler, in an order that is right if run one by one.
    std::function<void(Scheduler&)> schedule;
    /// What one operation allocates at this tile size, if anything.
    std::function<Index(const Device&, Index tile)> workspace_bytes{};
};

/// A job's tile size, and for each lane how many tiles it holds.
struct Plan {
    Index tile, slot_bytes;
    std::vector<Index> slots;
    bool holds_all;
};

/// Plans all the jobs, and only then runs them, one after another.
void run_jobs(const char* call, const tiled::Context& context, const std::vector<Job>& jobs);

}  // namespace krylith::detail
