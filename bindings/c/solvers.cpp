#include <algorithm>

#include "bindings/c/arrays.hpp"

using namespace krylith;
using namespace krylith::bindings;

static_assert(static_cast<int>(Status::least_squares) == KRYLITH_LEAST_SQUARES);

namespace {

krylith_options_handle options_or_defaults(krylith_options options) {
    return options != nullptr ? get("options", options) : krylith_options_handle{};
}

const ColumnReport& report_of(krylith_operator solver, Index column) {
    with_operator("solver", solver, [](const auto& held) { held.solver(); });
    const std::vector<ColumnReport>& columns = solver->last_solve.columns;
    if (column < 0 || column >= std::ssize(columns))
        refuse("column is ", column, ", counted from 0; the last solve had ", columns.size(),
               " columns");
    return columns[column];
}

}  // namespace

krylith_status krylith_options_create(krylith_options* options) {
    return guarded(__func__, [&] { create("options", options); });
}

krylith_status krylith_options_set(krylith_options options, const char* name, double value) {
    return guarded(__func__,
                   [&] { get("options", options).options.set(string_of("name", name), value); });
}

krylith_status krylith_options_set_near_null_space(krylith_options options,
                                                   krylith_vector vectors) {
    return guarded(__func__,
                   [&] { get("options", options).near_null_space = get("vectors", vectors); });
}

krylith_status krylith_options_set_monitor(krylith_options options, krylith_monitor monitor,
                                           void* data) {
    return guarded(__func__, [&] {
        if (monitor == nullptr) refuse("monitor is NULL; expected a function");
        get("options", options).options.solve.monitor = [=](const Progress& progress) {
            return monitor(data, progress.iterations, progress.residual) == 0;
        };
    });
}

krylith_status krylith_options_free(krylith_options* options) {
    return guarded(__func__, [&] { destroy("options", options); });
}

krylith_status krylith_preconditioner_create(const char* name, krylith_operator A,
                                             krylith_options options, krylith_operator* M) {
    return guarded(__func__, [&] {
        krylith_options_handle given = options_or_defaults(options);
        with_operator("A", A, [&]<Scalar T>(const Held<T>& held) {
            std::optional<View<const T>> near_null;
            if (given.near_null_space)
                near_null = view_of<T>("near_null_space", &*given.near_null_space);
            create(
                "M", M,
                Held<T>::preconditioner(string_of("name", name), held, given.options, near_null));
        });
    });
}

krylith_status krylith_solver_create(const char* method, krylith_operator A,
                                     krylith_operator preconditioner, krylith_options options,
                                     krylith_operator* solver) {
    return guarded(__func__, [&] {
        with_operator("A", A, [&]<Scalar T>(const Held<T>& held) {
            const Held<T>* M = nullptr;
            if (preconditioner != nullptr) {
                const AnyOf<Held>& any = get("preconditioner", preconditioner).held;
                require_scalar("preconditioner", static_cast<int>(any.index()), scalar_number<T>);
                M = &std::get<Held<T>>(any);
            }
            create("solver", solver,
                   Held<T>::solver(string_of("method", method), held, M,
                                   options_or_defaults(options).options.solve));
        });
    });
}

krylith_status krylith_solve(krylith_operator solver, krylith_vector b, krylith_vector x) {
    return guarded(__func__, [&] {
        with_operator("solver", solver, [&]<Scalar T>(const Held<T>& held) {
            solver->last_solve = {};
            solver->last_solve = held.solver().solve(view_of<T>("b", b), view_of<T>("x", x));
        });
        const Report& report = solver->last_solve;
        if (report.converged() || report.status == Status::least_squares) return;
        throw Failure(KRYLITH_NOT_CONVERGED, recipes::describe_outcome(report));
    });
}

krylith_status krylith_solver_report(krylith_operator solver, krylith_position column,
                                     int64_t* outcome, int64_t* iterations, double* residual) {
    return guarded(__func__, [&] {
        const ColumnReport& report = report_of(solver, column);
        if (outcome != nullptr) *outcome = static_cast<int>(report.status);
        if (iterations != nullptr) *iterations = report.iterations;
        if (residual != nullptr) *residual = report.residual;
    });
}

krylith_status krylith_solver_residual_floor(krylith_operator solver, krylith_position column,
                                             double* residual_floor) {
    return guarded(__func__, [&] {
        if (residual_floor == nullptr) refuse("residual_floor is NULL; expected a place for it");
        *residual_floor = report_of(solver, column).residual_floor;
    });
}

krylith_status krylith_solver_history(krylith_operator solver, krylith_position column,
                                      krylith_array residuals) {
    return guarded(__func__, [&] {
        const std::vector<double>& history = report_of(solver, column).history;
        if (history.empty()) refuse("the solver was made without the option history");
        std::copy(history.begin(), history.end(),
                  data_of<double>("residuals", residuals,
                                  std::max<Index>(residuals.rows, std::ssize(history)), 1));
    });
}
