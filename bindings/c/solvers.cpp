#include <algorithm>

#include "bindings/c/arrays.hpp"

using namespace krylith;
using namespace krylith::bindings;

static_assert(static_cast<int>(Status::inconsistent) == KRYLITH_INCONSISTENT);
static_assert(static_cast<int>(Upkeep::refused) == KRYLITH_UPKEEP_REFUSED);

namespace {

/// `name`, or the options' own config if that is "auto" or the config's kind.
Config config_of(const char* argument, const char* name, const krylith_options_handle& options) {
    Config named(string_of(argument, name));
    if (!options.config) return named;
    if (named != Config() && named != Config(options.config->kind())) {
        refuse(argument, " is ", to_string(named), ", but the options hold the config ",
               to_string(*options.config), "; expected \"auto\"");
    }
    return *options.config;
}

/// The text stays in the handle, until the next call that gives one.
void give_text(krylith_operator solver, const char** text,
               const std::function<std::string(const std::string& config)>& make) {
    with_operator("solver", solver,
                  [&](const auto& held) { solver->description = make(held.solver().config()); });
    place_for("text", text) = solver->description.c_str();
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

krylith_status krylith_options_parse(krylith_options options, const char* config) {
    return guarded(__func__,
                   [&] { get("options", options).config = Config(string_of("config", config)); });
}

krylith_status krylith_options_set(krylith_options options, const char* name, double value) {
    return guarded(__func__, [&] {
        Keys& keys = get("options", options).keys;
        require_key(string_of("name", name), value);
        keys.insert_or_assign(name, value);
    });
}

krylith_status krylith_options_set_vectors(krylith_options options, const char* name,
                                           krylith_vector vectors) {
    return guarded(__func__, [&] {
        get("options", options)
            .vectors.insert_or_assign(string_of("name", name), get("vectors", vectors));
    });
}

krylith_status krylith_options_set_operator(krylith_options options, const char* name,
                                            krylith_operator input) {
    return guarded(__func__, [&] {
        with_operator("input", input, [&](const auto& held) {
            get("options", options).inputs.set(string_of("name", name), held.op());
        });
    });
}

krylith_status krylith_options_set_labels(krylith_options options, const char* name,
                                          const krylith_indices labels) {
    return guarded(__func__, [&] {
        get("options", options).inputs.set(string_of("name", name), indices_of("labels", labels));
    });
}

krylith_status krylith_options_set_monitor(krylith_options options, krylith_monitor monitor,
                                           void* data) {
    return guarded(__func__, [&] {
        if (monitor == nullptr) refuse("monitor is NULL; expected a function");
        get("options", options).inputs.set_monitor([=](const Progress& progress) {
            return monitor(data, progress.iterations, progress.residual) == 0;
        });
    });
}

krylith_status krylith_options_free(krylith_options* options) {
    return guarded(__func__, [&] { destroy("options", options); });
}

krylith_status krylith_preconditioner_create(const char* name, krylith_operator A,
                                             krylith_options options, krylith_operator* M) {
    return guarded(__func__, [&] {
        const krylith_options_handle given = options_or_defaults(options);
        with_operator("A", A, [&]<Scalar T>(const Held<T>& held) {
            const Config config =
                preconditioner_with_keys(config_of("name", name, given), given.keys);
            create("M", M,
                   Held<T>(detail::build_with_spare_inputs(held.op(), config, inputs_of(given),
                                                           config == Config()),
                           "the preconditioner " + config.kind()));
        });
    });
}

krylith_status krylith_solver_create(const char* method, krylith_operator A,
                                     krylith_operator preconditioner, krylith_options options,
                                     krylith_operator* solver) {
    return guarded(__func__, [&] {
        const krylith_options_handle given = options_or_defaults(options);
        Config config =
            with_keys(detail::as_solver(config_of("method", method, given)), given.keys);
        Inputs inputs = inputs_of(given);
        with_operator("A", A, [&]<Scalar T>(const Held<T>& held) {
            if (preconditioner != nullptr) {
                const AnyOf<Held>& any = get("preconditioner", preconditioner).held;
                require_scalar("preconditioner", static_cast<int>(any.index()), scalar_number<T>);
                config = with_given(config, std::get<Held<T>>(any).op(), inputs);
            }
            create("solver", solver, Held<T>(build(held.op(), config, inputs)));
        });
    });
}

krylith_status krylith_solver_set(krylith_operator solver, const char* name, double value) {
    return guarded(__func__, [&] {
        const Tolerances tolerances = tolerances_of({{string_of("name", name), value}});
        with_operator("solver", solver,
                      [&](const auto& held) { held.solver().set_tolerances(tolerances); });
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
        throw Failure(KRYLITH_NOT_CONVERGED, to_string(report));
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

krylith_status krylith_solver_error_estimate(krylith_operator solver, krylith_position column,
                                             double* error_estimate) {
    return guarded(__func__, [&] {
        place_for("error_estimate", error_estimate) = report_of(solver, column).error_estimate;
    });
}

krylith_status krylith_solver_upkeep(krylith_operator solver, int64_t* upkeep) {
    return guarded(__func__, [&] {
        with_operator("solver", solver, [](const auto& held) { held.solver(); });
        place_for("upkeep", upkeep) = static_cast<int>(solver->last_solve.upkeep);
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

krylith_status krylith_solver_config(krylith_operator solver, const char** text) {
    return guarded(__func__, [&] {
        give_text(solver, text, [](const std::string& config) { return config; });
    });
}

krylith_status krylith_solver_notes(krylith_operator solver, const char** text) {
    return guarded(__func__, [&] {
        give_text(solver, text, [&](const std::string& /*config*/) {
            return detail::notes_of(solver->last_solve);
        });
    });
}
