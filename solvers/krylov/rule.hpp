#pragma once

#include <algorithm>
#include <limits>

#include <krylith/method.hpp>

#include "vectors/residual.hpp"

// From a solver's options to the stop rule that its convergence test applies.
namespace krylith::detail {

template <Scalar T>
StopRule rule_for(const SolveOptions& options, const Operator<T>& A, bool fits) {
    const Index order = std::max(A.range().global_rows(), A.domain().global_rows());
    using Limits = std::numeric_limits<Real<T>>;
    return {.rtol = options.rtol.value_or(default_rtol<T>),
            .atol = options.atol,
            .max_iterations = options.max_iterations.value_or(default_iteration_limit(order)),
            .epsilon = Limits::epsilon(),
            .least_normal = Limits::min(),
            .underflow = 4 * std::sqrt(static_cast<double>(order)) * Limits::denorm_min(),
            .patience = std::clamp<Index>(2 * order, 200, 20'000),
            .etol = options.etol.value_or(-1),
            .has_entries = AccurateResiduals<T>::of(A, Op::none) != nullptr,
            .scaled = options.scaled.value_or(options.etol != 0),
            .fits = fits};
}

inline void check_rule(const StopRule& rule, const std::optional<double>& etol) {
    for (const auto& [name, value] : {std::pair("rtol", rule.rtol), std::pair("atol", rule.atol),
                                      std::pair("etol", etol.value_or(0))}) {
        if (!(value >= 0) || !std::isfinite(value))
            refuse(name, " is ", value, "; expected a finite number, 0 or more");
    }
    if (rule.max_iterations < 0)
        refuse("max_iterations is ", rule.max_iterations, "; expected 0 or more");
}

inline StopRule with_tolerances(StopRule rule, const Tolerances& tolerances,
                                const SolveOptions& options) {
    rule.etol = tolerances.etol.value_or(rule.etol);
    rule.scaled = options.scaled.value_or(rule.etol != 0);
    rule.rtol = tolerances.rtol.value_or(rule.rtol);
    rule.atol = tolerances.atol.value_or(rule.atol);
    rule.max_iterations = tolerances.max_iterations.value_or(rule.max_iterations);
    return rule;
}

inline void check_options(const StopRule& rule, const SolveOptions& options) {
    check_rule(rule, options.etol);
    if (options.restart < 1) refuse("restart is ", options.restart, "; expected 1 or more");
    if (options.shadow_vectors < 1 || options.shadow_vectors > 8)
        refuse("shadow_vectors is ", options.shadow_vectors, "; expected 1 to 8");
}

}  // namespace krylith::detail
