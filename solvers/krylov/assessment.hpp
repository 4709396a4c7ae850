#pragma once

#include "solvers/krylov/error_estimate.hpp"

namespace krylith::detail {

/// What the convergence test knows of one column's x, beyond its residual.
struct Assessment {
    /// The figures that go with an x to its copy, and back.
    struct Figures {
        double error = HUGE_VAL, level = HUGE_VAL, backward_error = HUGE_VAL;
        bool residual_is_met = false;
        /// Relative to b, with the rows of both scaled.
        double scaled_residual = HUGE_VAL;
    };
    Figures now, saved;
    /// Of the caller's guess, relative to b; below 0 until it is known.
    double first_residual = -1;

    ErrorEstimate estimate;
    HiddenGain hidden;
    Level level;
    /// From the last look at x: its norm, and its relative step from the anchor.
    double x_norm = 0, step = 0;
    /// From the last survey: the scaled residual, that as a multiple of what is allowed, and that
    /// over the plain one; and the size of the light rows.
    double scaled = 0, scaled_excess = 0, scaled_per_plain = 0, light = 0;
    int contrast = 0, profile_probes = 0;
    /// From the probes: how much the rows differ in size, and for least squares the columns too.
    double unevenness = 1;

    /// Until the residual rule is met, the anchor is a waypoint: an x of which only this estimate
    /// of the plain residual is known. `rate` is the relative error for each unit of that.
    double waypoint_residual = 0, rate = 0;
    /// The cycle may aim below the residual rule, unless that has gone wrong once.
    bool may_aim_lower = true;

    /// The residual rule has been met, or the floor reached. Restarts now serve the error alone.
    bool refines = false;
    /// The share of its first residual that the present cycle is to leave, and what that is of.
    double fall = 0, cycle_unit = 0, least_level = HUGE_VAL;
    /// The saved x is the caller's guess, which meets the residual rule.
    bool tests_guess = false;
    /// Heavy rows have kept a cycle from lowering the scaled residual.
    bool aims_at_light_rows = false, has_dropped_rows = false;

    /// Restarts that began at the floor, and the least estimate that they gave.
    int polishes = 0;
    double least_error = HUGE_VAL;
    /// The error that the steps above the floor had suggested.
    double error_above_floor = 0;
    /// Where rounding bars the residual rule: whether a cycle has served the estimate.
    bool has_floor_estimate = false;
    /// The first of them only measures, so the count and the history wait here meanwhile.
    bool is_measuring = false;
    Index counted_iterations = 0, measuring_iterations = 0;
    double* history = nullptr;

    /// The residual will not vanish, so that of the normal equations takes its place.
    bool is_fitting = false;
    /// |B^H r| / |B| |r|, for the operator B that the method works on.
    double normal = 0;

    /// What is to be done with the anchor's vector: take x, take x's step from it, or give x back.
    enum class Anchoring { none, move, keep_step, rewind };
    Anchoring anchoring = Anchoring::none;
    bool is_settled = false;
};

}  // namespace krylith::detail
