#include "solvers/krylov/outcome.hpp"

#include <cmath>
#include <iomanip>

namespace krylith {

const char* to_string(Status status) {
    constexpr const char* names[] = {"converged",           "iteration_limit",
                                     "stagnation",          "breakdown",
                                     "indefinite_operator", "indefinite_preconditioner",
                                     "non_finite",          "stopped",
                                     "least_squares",       "inconsistent"};
    return names[static_cast<int>(status)];
}

const char* to_string(Upkeep upkeep) {
    constexpr const char* names[] = {"none", "kept", "refreshed", "rebuilt", "refused"};
    return names[static_cast<int>(upkeep)];
}

std::string to_string(const Report& report) {
    return detail::summary_of(report, to_string(report.status));
}

std::string detail::summary_of(const Report& report, const char* outcome) {
    std::string words =
        text(outcome, " after ", report.iterations, " iterations, at a residual of ",
             std::setprecision(3), report.residual);
    if (std::isfinite(report.error_estimate))
        words += text(" and an estimated error of ", std::setprecision(2), report.error_estimate);
    if (report.residual_is_met && !detail::is_solved(report.status))
        words += "; the residual meets the tolerance, but x may still be wrong";
    if (report.residual_floor == 0) return words;
    return text(
        words, "; the tolerance lies below what rounding allows in this precision, which is about ",
        std::setprecision(2), report.residual_floor);
}

std::string detail::notes_of(const Report& report) {
    std::string lines = report.reason.empty() ? "" : "reason: " + report.reason + "\n";
    if (report.upkeep != Upkeep::none) lines += text("upkeep: ", to_string(report.upkeep), "\n");
    for (const Attempt& attempt : report.attempts)
        lines += "also tried " + attempt.config + ": " + attempt.reason + "\n";
    for (const std::string& warning : report.warnings) lines += "warning: " + warning + "\n";
    return lines;
}

Report detail::report_of(const std::vector<Outcome>& outcomes) {
    Report report;
    bool only_rounding_failed = true;
    const Outcome* worst = nullptr;
    for (const Outcome& own : outcomes) {
        report.columns.push_back({own.status,
                                  own.iterations,
                                  own.residual,
                                  {},
                                  own.floor,
                                  own.error,
                                  own.residual_is_met,
                                  own.scaled_residual,
                                  own.first_residual,
                                  own.target,
                                  own.measuring_iterations});
        only_rounding_failed = only_rounding_failed && (is_solved(own.status) || own.floor > 0);
        report.residual_floor =
            only_rounding_failed ? std::max(report.residual_floor, own.floor) : 0;
        // A least-squares solution must not hide another column's failure.
        if (report.converged() || (is_solved(report.status) && own.status != Status::converged))
            report.status = own.status;
        report.iterations = std::max(report.iterations, own.iterations);
        if (own.residual > report.residual || std::isnan(own.residual))
            report.residual = own.residual;
        report.error_estimate = std::max(report.error_estimate, own.error);
        report.residual_is_met = report.residual_is_met && own.residual_is_met;
        if ((is_solved(own.status) || own.floor > 0) && own.error > own.target &&
            (worst == nullptr || own.error > worst->error))
            worst = &own;
    }
    if (worst != nullptr) {
        report.warnings.push_back(text(
            "rounding allows no better x for this matrix; ",
            std::isfinite(worst->error)
                ? text("its relative error is estimated at ", std::setprecision(2), worst->error)
                : "its error could not be estimated",
            ", for a target of ", std::setprecision(2), worst->target));
    }
    return report;
}

}  // namespace krylith
