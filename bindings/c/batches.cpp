#include "bindings/c/arrays.hpp"

using namespace krylith;
using namespace krylith::bindings;

namespace {

const batch::SystemReport& system_report(krylith_batch batch, Index system) {
    const auto& systems = get("batch", batch).last_solve.systems;
    if (system < 0 || system >= std::ssize(systems))
        refuse("there is no such system; the last solve had ", systems.size());
    return systems[system];
}

}  // namespace

krylith_status krylith_batch_create(krylith_device device, krylith_scalar scalar,
                                    const char* config, int64_t rows,
                                    const krylith_indices row_offsets,
                                    const krylith_indices col_indices, int base,
                                    krylith_batch* batch) {
    return guarded(__func__, [&] {
        const batch::Pattern pattern{rows, indices_of("row_offsets", row_offsets),
                                     indices_of("col_indices", col_indices), base};
        with_scalar(scalar_from(scalar), [&]<Scalar T>() {
            create("batch", batch,
                   batch::Solver<T>(get("device", device).device, pattern,
                                    string_of("config", config)));
        });
    });
}

krylith_status krylith_batch_solve(krylith_batch batch, krylith_vector values, krylith_vector b,
                                   krylith_vector x) {
    return guarded(__func__, [&] {
        batch::Report& report = get("batch", batch).last_solve;
        report = std::visit(
            [&]<Scalar T>(const batch::Solver<T>& solver) {
                return solver.solve(view_of<T>("values", values), view_of<T>("b", b),
                                    view_of<T>("x", x));
            },
            batch->solver);
        if (!report.converged())
            throw Failure(KRYLITH_NOT_CONVERGED,
                          detail::text(report.unsolved, " of ", report.systems.size(),
                                       " systems have not converged"));
    });
}

krylith_status krylith_batch_report(krylith_batch batch, krylith_position system, int64_t* outcome,
                                    int64_t* iterations, double* residual, int64_t* factored) {
    return guarded(__func__, [&] {
        const batch::SystemReport& report = system_report(batch, system);
        if (outcome != nullptr) *outcome = static_cast<int64_t>(report.status);
        if (iterations != nullptr) *iterations = report.iterations;
        if (residual != nullptr) *residual = report.residual;
        if (factored != nullptr) *factored = report.factored ? 1 : 0;
    });
}

krylith_status krylith_batch_error_estimate(krylith_batch batch, krylith_position system,
                                            double* error_estimate, int64_t* misses_target) {
    return guarded(__func__, [&] {
        const batch::SystemReport& report = system_report(batch, system);
        place_for("error_estimate", error_estimate) = report.error_estimate;
        if (misses_target != nullptr) *misses_target = report.misses_target ? 1 : 0;
    });
}

krylith_status krylith_batch_free(krylith_batch* batch) {
    return guarded(__func__, [&] { destroy("batch", batch); });
}
