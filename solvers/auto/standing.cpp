#include "solvers/auto/standing.hpp"

#include <algorithm>

#include <krylith/algebra.hpp>

#include "solvers/krylov/error_estimate.hpp"
#include "solvers/krylov/outcome.hpp"

namespace krylith::detail {
namespace {

double real_key(const Config& config, const char* key, double usual) {
    return std::get<double>(config.value(key).value_or(usual));
}

}  // namespace

double least_residual_of(const ColumnReport& own) {
    // Rounding in heavy rows may outweigh all of b, though x is right. Scaling would also hide
    // heavy rows that have no solution, but then the steps of a refinement do not die out.
    return std::fmax(own.scaled_residual, own.error_estimate) < 1e-5
               ? std::fmin(own.residual, own.scaled_residual)
               : own.residual;
}

Standing Standing::of(const Report& report, bool estimates) {
    Standing standing{true, true, 0, 0};
    for (const ColumnReport& own : report.columns) {
        if (own.status == Status::non_finite && !std::isfinite(own.residual)) continue;
        const bool is_solved = detail::is_solved(own.status), is_at_floor = own.residual_floor > 0;
        standing.is_solved = standing.is_solved && is_solved;
        // An x that has run off along a null vector has a high floor, and steps that look small.
        const double residual = least_residual_of(own);
        const bool is_credible = is_at_floor && residual < most_error_at_floor;
        standing.is_final =
            standing.is_final &&
            (is_solved ||
             (is_credible && (!estimates || own.error_estimate <= most_error_at_floor)));
        standing.error = std::max(
            standing.error,
            own.residual_is_met || (is_at_floor && residual < 1) ? own.error_estimate : HUGE_VAL);
        standing.residual = std::max(standing.residual, own.residual);
    }
    return standing;
}

bool Standing::operator<(const Standing& other) const {
    if (is_solved != other.is_solved) return is_solved;
    if (is_final != other.is_final) return is_final;
    return (is_solved || std::min(error, other.error) < most_error_at_floor) && error != other.error
               ? error < other.error
               : residual < other.residual;
}

bool estimates_error(const Config& config) { return real_key(config, "etol", -1) != 0; }

template <Scalar T>
std::vector<double> tolerances_of(const Config& config, const View<const T>& b) {
    const double atol = real_key(config, "atol", 0);
    std::vector<double> tolerances(b.cols(), real_key(config, "rtol", default_rtol<T>));
    // A norm allocates and waits.
    if (atol == 0) return tolerances;
    const std::vector<Real<T>> sizes = norm(b);
    for (Index j = 0; j < b.cols(); ++j) tolerances[j] = std::fmax(tolerances[j], atol / sizes[j]);
    return tolerances;
}

template <Scalar T>
double error_target_of(const Config& config, const View<const T>& b) {
    return error_target(real_key(config, "etol", -1), std::ranges::min(tolerances_of(config, b)));
}

#define KRYLITH_INSTANTIATE(T)                                                       \
    template std::vector<double> tolerances_of(const Config&, const View<const T>&); \
    template double error_target_of(const Config&, const View<const T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
