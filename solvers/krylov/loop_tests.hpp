#pragma once

#include <krylith/interruption.hpp>

#include "solvers/krylov/restarts.hpp"
#include "solvers/krylov/verdicts.hpp"

// What decides, on the device, whether each loop of a solve makes another pass.
namespace krylith::detail::verdicts {

struct AnyUnfinished : Columns {
    KRYLITH_FUNCTION bool operator()() const {
        bool any = false;
        for (Index j = 0; j < count; ++j) {
            test(j).settle();
            any = any || !test(j).done();
        }
        return any;
    }
};

/// Also says which columns the accurate residual is wanted for.
struct AnyDoubtful : Columns {
    double* boosts;

    KRYLITH_FUNCTION bool operator()() const {
        bool any = false;
        for (Index j = 0; j < count; ++j) {
            boosts[j] = test(j).doubtful() ? test(j).boost() : 0;
            any = any || test(j).doubtful();
        }
        return any;
    }
};

struct AnyAwaitsProfile : Columns {
    KRYLITH_FUNCTION bool operator()() const {
        bool any = false;
        for (Index j = 0; j < count; ++j) any = any || test(j).awaits_profile();
        return any;
    }
};

struct AnyAwaitsHalves : Columns {
    KRYLITH_FUNCTION bool operator()() const {
        bool any = false;
        for (Index j = 0; j < count; ++j) any = any || test(j).awaits_halves();
        return any;
    }
};

/// The loop for the floor is a solve's last, so when that ends it leaves the outcomes for the host.
struct AnyAwaitsProbe : Probed {
    Outcome* outcomes;

    KRYLITH_FUNCTION bool operator()() const {
        for (Index j = 0; j < count; ++j) {
            if (awaits_probe(j)) return true;
        }
        for (Index j = 0; j < count && for_floor; ++j) {
            const ConvergenceTest own = test(j);
            const Assessment& known = own.assessment();
            outcomes[j] = {
                own.status(),
                columns[j].iterations(),
                own.relative_residual(),
                own.relative_floor(),
                own.estimates() || own.has_zero_rhs() ? known.now.error : HUGE_VAL,
                own.demands_error() ? own.error_target() : HUGE_VAL,
                known.now.residual_is_met,
                known.anchoring == Assessment::Anchoring::keep_step,
                known.step,
                std::fmax(known.hidden.suspected * known.now.level, known.error_above_floor),
                known.contrast,
                known.now.scaled_residual,
                known.first_residual,
                known.measuring_iterations};
        }
        return false;
    }
};

/// The tests of a product's loops: does any column that cannot be taken on trust go on, or restart?
struct AnyUntrusted : Columns {
    bool restarting;

    KRYLITH_FUNCTION bool operator()() const {
        bool any = false;
        for (Index j = 0; j < count; ++j) {
            test(j).trust();
            any = any || (restarting ? test(j).awaits_judgement() : !test(j).done());
        }
        return any;
    }
};

struct PostProgress : Columns {
    Signals* signals;
    bool has_monitor;

    KRYLITH_FUNCTION void operator()(Index /*only*/) const {
        Progress largest{-1, 0};
        for (Index j = 0; j < count; ++j) {
            if (!columns[j].in_cycle() || test(j).is_measuring()) continue;
            if (columns[j].iterations() > largest.iterations)
                largest.iterations = columns[j].iterations();
            largest.residual = std::fmax(largest.residual, test(j).relative_estimate());
        }
        if (has_monitor) post(signals->has_news, largest.iterations < 0 ? 0 : 1);
        if (largest.iterations < 0) return;
        post(signals->progress.iterations, largest.iterations);
        post(signals->progress.residual, largest.residual);
    }
};

/// What holds a method of the user's to the limit on iterations, also if it does not count them.
struct Tallies {
    Tally* of;
    int* miscounted;
};

struct OpenTally : Columns {
    Tallies tallies;

    KRYLITH_FUNCTION void operator()(Index j) const {
        tallies.of[j] = {columns[j].iterating() ? columns[j].iterations() : -1, -1, -1, 0};
    }
};

/// A cycle that has counted nothing is one iteration, unless it has named a failure. One that was
/// left open asks for a restart.
struct CloseTally : Columns {
    Tallies tallies;

    KRYLITH_FUNCTION void operator()(Index j) const {
        columns[j].end_cycle(Status::iteration_limit);
        if (tallies.of[j].at_cycle != columns[j].iterations() ||
            test(j).status() != Status::iteration_limit)
            return;
        test(j).count_without_gain();
        post(*tallies.miscounted, 1);
    }
};

/// A draft may loop by itself, on `is_iterating`. It may ask a few times in one iteration, but not
/// as often as there are iterations left.
struct NoteQuestion : Columns {
    Tallies tallies;
    Index j;

    KRYLITH_FUNCTION void operator()(Index /*only*/) const {
        Tally& own = tallies.of[j];
        own.questions = own.at_question == columns[j].iterations() ? own.questions + 1 : 0;
        own.at_question = columns[j].iterations();
        if (!columns[j].iterating() || own.questions < 8 ||
            own.questions < test(j).iterations_left())
            return;
        while (test(j).iterations_left() > 0) test(j).count_without_gain();
        post(*tallies.miscounted, 1);
    }
};

/// The test of a method's own loop. With signals, it reports progress and heeds a request to stop.
struct AnyIterating : PostProgress {
    int* abandon_flag;
    /// Without a `stride` of waypoints, the loop does not end for those.
    int iterations_per_pass, stride;
    Tallies tallies;

    KRYLITH_FUNCTION void count_if_forgotten(Index j) const {
        if (!columns[j].iterating() || tallies.of[j].at_pass != columns[j].iterations()) return;
        for (int k = 0; k < iterations_per_pass && columns[j].iterating(); ++k)
            test(j).count_without_gain();
        post(*tallies.miscounted, 1);
    }
    /// A read of the host's memory costs as much as a small kernel, so this one is rare.
    KRYLITH_FUNCTION bool is_abandoned() const {
        bool looks = false;
        for (Index j = 0; j < count; ++j) {
            const Index done = columns[j].iterations();
            looks =
                looks || (columns[j].iterating() && done >= 64 && done % 64 < iterations_per_pass);
        }
        return looks && peek(*abandon_flag) == Interruption::abandon;
    }
    KRYLITH_FUNCTION bool operator()() const {
        const bool stop = (signals != nullptr && peek(signals->stop) != 0) || is_abandoned();
        bool any = false, pauses = false;
        for (Index j = 0; j < count; ++j) {
            if (tallies.of != nullptr) count_if_forgotten(j);
            if (stop) columns[j].end_cycle(Status::stopped);
            test(j).watch_progress();
            any = any || columns[j].iterating();
            if (stride > 0 && test(j).reaches_waypoint(iterations_per_pass, stride)) pauses = true;
        }
        if (signals != nullptr) PostProgress::operator()(0);
        for (Index j = 0; tallies.of != nullptr && j < count; ++j)
            tallies.of[j].at_pass = any && !pauses ? columns[j].iterations() : -1;
        return any && !pauses;
    }
};

/// The test of the loop around that, which goes from waypoint to waypoint.
struct AnyResumes : Columns {
    KRYLITH_FUNCTION bool operator()() const {
        bool any = false;
        for (Index j = 0; j < count; ++j) {
            test(j).resume();
            any = any || columns[j].iterating();
        }
        return any;
    }
};

}  // namespace krylith::detail::verdicts
