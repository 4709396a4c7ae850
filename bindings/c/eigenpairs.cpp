#include <algorithm>

#include "bindings/c/arrays.hpp"

using namespace krylith;
using namespace krylith::bindings;

namespace {

template <Scalar T>
std::optional<Operator<T>> optional_operator(const char* argument, krylith_operator op) {
    if (op == nullptr) return std::nullopt;
    const AnyOf<Held>& any = get(argument, op).held;
    require_scalar(argument, static_cast<int>(any.index()), scalar_number<T>);
    return std::get<Held<T>>(any).op();
}

}  // namespace

krylith_status krylith_eigenpairs(const char* which, double shift, krylith_operator A,
                                  krylith_operator M, krylith_operator preconditioner,
                                  krylith_options options, krylith_vector x, krylith_array values) {
    return guarded(__func__, [&] {
        const krylith_options_handle given = options_or_defaults(options);
        const EigenOptions asked =
            eigen_options_of(string_of("which", which), shift, given.config.value_or(Config()),
                             given.keys, preconditioner != nullptr);
        Inputs inputs = inputs_of(given);
        with_operator("A", A, [&]<Scalar T>(const Held<T>& held) {
            const View<T>& vectors = view_of<T>("x", x);
            double* const room = data_of<double>("values", values, vectors.cols(), 1);
            if (const auto own = optional_operator<T>("preconditioner", preconditioner))
                inputs.set("preconditioner", *own);
            A->last_eigenpairs = {};
            A->last_eigenpairs = detail::find_eigenpairs(held.op(), optional_operator<T>("M", M),
                                                         vectors, asked, inputs);
            std::ranges::copy(A->last_eigenpairs.values, room);
        });
        if (!A->last_eigenpairs.converged())
            throw Failure(KRYLITH_NOT_CONVERGED, to_string(A->last_eigenpairs));
    });
}

krylith_status krylith_eigenpairs_report(krylith_operator A, krylith_position pair,
                                         int64_t* outcome, int64_t* iterations, double* residual,
                                         double* residual_floor) {
    return guarded(__func__, [&] {
        const EigenReport& report = get("A", A).last_eigenpairs;
        if (pair < 0 || pair >= std::ssize(report.pairs))
            refuse("pair is ", pair, ", counted from 0; the last call found ", report.pairs.size());
        const PairReport& own = report.pairs[pair];
        if (outcome != nullptr) *outcome = static_cast<int>(own.status);
        if (iterations != nullptr) *iterations = report.iterations;
        if (residual != nullptr) *residual = own.residual;
        if (residual_floor != nullptr) *residual_floor = own.residual_floor;
    });
}

krylith_status krylith_eigenpairs_notes(krylith_operator A, const char** text) {
    return guarded(__func__, [&] {
        const EigenReport& report = get("A", A).last_eigenpairs;
        A->description = "config: " + report.config + "\n" +
                         detail::notes_of({.reason = report.reason, .warnings = report.warnings});
        place_for("text", text) = A->description.c_str();
    });
}
