#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/python/core/operators.hpp"

namespace krylith::python {
namespace {

/// The fields that a report and each of its columns have alike.
template <class Outcome>
nb::dict fields_of(const Outcome& outcome) {
    nb::dict fields;
    fields["status"] = to_string(outcome.status);
    fields["iterations"] = outcome.iterations;
    fields["residual"] = outcome.residual;
    fields["residual_floor"] = outcome.residual_floor;
    fields["error_estimate"] = outcome.error_estimate;
    fields["residual_is_met"] = outcome.residual_is_met;
    return fields;
}

}  // namespace

nb::tuple to_python(const Report& report) {
    nb::dict whole = fields_of(report);
    whole["config"] = report.config;
    whole["reason"] = report.reason;
    whole["warnings"] = nb::tuple(nb::cast(report.warnings));
    whole["upkeep"] = to_string(report.upkeep);
    whole["outcome"] = to_string(report);
    nb::list columns, attempts;
    for (const ColumnReport& column : report.columns) {
        nb::dict fields = fields_of(column);
        fields["history"] = nb::tuple(nb::cast(column.history));
        columns.append(fields);
    }
    for (const Attempt& attempt : report.attempts)
        attempts.append(
            nb::make_tuple(attempt.config, attempt.reason, nb::tuple(nb::cast(attempt.history))));
    return nb::make_tuple(whole, columns, attempts);
}

}  // namespace krylith::python
