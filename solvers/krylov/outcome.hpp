#pragma once

#include <cmath>

#include <krylith/solver.hpp>

namespace krylith::detail {

/// How one column's solve ended.
struct Outcome {
    Status status;
    Index iterations;
    double residual, floor;
    /// The estimate, and its target, which is infinite where none is in force.
    double error, target;
    bool residual_is_met;
    /// Whether refinement at the rounding floor ended on a step of x that was too long. It may lie
    /// in a null space; `other_error` is then what remains, and `contrast` that of the survey.
    bool has_step = false;
    double step = 0, other_error = 0;
    int contrast = 0;
    double scaled_residual = HUGE_VAL, first_residual = 1;
    Index measuring_iterations = 0;
    /// That step was found to be a null vector.
    bool is_singular = false;
};

/// With a warning where an x is returned as the best there is, and its estimate is over the target.
Report report_of(const std::vector<Outcome>& outcomes);

/// A floor on the residual holds for all methods only if x has some digits. Factors of a singular
/// matrix can give a huge x, whose floor is its own.
inline constexpr double most_error_at_floor = 0.05;

inline bool is_solved(Status status) {
    return status == Status::converged || status == Status::least_squares;
}

/// `to_string`, with other words in place of the status.
std::string summary_of(const Report& report, const char* outcome);

}  // namespace krylith::detail
