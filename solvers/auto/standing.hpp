#pragma once

#include <krylith/config.hpp>
#include <krylith/solver.hpp>

namespace krylith::detail {

/// How far an attempt has come, for comparing it with others. A column whose input is not finite
/// does not count, since every method fails on it.
struct Standing {
    bool is_solved = false;
    /// No other method would do better.
    bool is_final = false;
    /// The largest of any column. The error is infinite unless all have met the residual rule or
    /// its floor.
    double error = HUGE_VAL, residual = HUGE_VAL;

    /// Without `estimates`, the residual alone decides.
    static Standing of(const Report& report, bool estimates);
    /// Whether it has come further.
    bool operator<(const Standing& other) const;
};

// Of the config that a report names.

bool estimates_error(const Config& config);
/// For each column, the tolerance in force as a share of |b|.
template <Scalar T>
std::vector<double> tolerances_of(const Config& config, const View<const T>& b);
/// The least of any column.
template <Scalar T>
double error_target_of(const Config& config, const View<const T>& b);

/// The plain residual, or the scaled one where that alone shows how good x is.
double least_residual_of(const ColumnReport& own);

}  // namespace krylith::detail
