// The determinant and the inertia of a matrix, from the pivots of its transformed copy.

#include <krylith/algebra.hpp>

#include "solvers/direct/factorizer.hpp"
#include "solvers/krylov/solver_impl.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/transform/mapped.hpp"

namespace krylith {
namespace detail {
namespace {

template <Scalar T>
double log_of_product(const std::optional<MultiVector<T>>& factors) {
    if (!factors) return 0;
    std::vector<T> values(factors->rows());
    krylith::download(*factors, values.data(), factors->rows());
    // They are powers of two.
    Index exponent = 0;
    for (const T value : values) exponent += std::ilogb(std::real(value));
    return static_cast<double>(exponent) * std::log(2.0);
}

[[noreturn]] void refuse_doubtful(const char* call, const PivotSummary& pivots) {
    if (pivots.is_singular)
        refuse_for(Error::Cause::singular, call, ": the matrix is singular in this precision");
    refuse(call, ": cuDSS does not give it reliably for this matrix; factor with on_host=true");
}

}  // namespace

template <class T>
PivotSummary pivots_of(const char* call, const Operator<T>& factors) {
    if (auto* own = dynamic_cast<Factored*>(&factors.impl())) return own->pivots();
    if (const auto* solver = dynamic_cast<const SolverImpl<T>*>(&factors.impl())) {
        const std::optional<Operator<T>> M = solver->preconditioner();
        if (!M || coverage_of(*M, solver->system_operator()) != Coverage::all_modes)
            refuse(call,
                   ": this solver's preconditioner is no factorization of its matrix's present "
                   "values");
        return pivots_of(call, *M);
    }
    const auto* wrapper = dynamic_cast<const Mapped<T, T>*>(&factors.impl());
    if (wrapper == nullptr)
        refuse(
            call, ": ", name_of(factors),
            " is no factorization; expected direct, or another one in the matrix's own precision");
    if (wrapper->done().mover) refuse(call, ": the matrix is distributed; expected one process");
    PivotSummary pivots = pivots_of(call, wrapper->inner());
    const auto& [left, right] = wrapper->done().scaling;
    if (pivots.log_size) *pivots.log_size -= log_of_product(left) + log_of_product(right);
    if (*wrapper->done().factor < 0) {
        if (pivots.sign && factors.rows() % 2 == 1) pivots.sign = -*pivots.sign;
        if (pivots.negative) pivots.negative = factors.rows() - *pivots.negative;
    }
    return pivots;
}

}  // namespace detail

template <class T>
LogDeterminant<T> log_determinant(const Operator<T>& factors) {
    const detail::PivotSummary pivots = detail::pivots_of("log_determinant", factors);
    if (pivots.has_zero) return {0, -HUGE_VAL};
    if (pivots.is_singular || !pivots.sign || !pivots.log_size)
        detail::refuse_doubtful("log_determinant", pivots);
    if constexpr (is_complex<T>) {
        return {T(*pivots.sign), *pivots.log_size};
    } else {
        return {static_cast<T>(pivots.sign->real()), *pivots.log_size};
    }
}

template <class T>
Inertia inertia(const Operator<T>& factors) {
    const detail::PivotSummary pivots = detail::pivots_of("inertia", factors);
    if (!pivots.is_singular && !pivots.is_hermitian)
        detail::refuse_for(
            Error::Cause::not_hermitian,
            "inertia: these are no factors L D L^H of a Hermitian matrix; use sparse-ldl");
    if (pivots.is_singular || !pivots.negative) detail::refuse_doubtful("inertia", pivots);
    return {factors.rows() - *pivots.negative, *pivots.negative};
}

#define KRYLITH_INSTANTIATE(T)                                                        \
    template detail::PivotSummary detail::pivots_of(const char*, const Operator<T>&); \
    template LogDeterminant<T> log_determinant(const Operator<T>&);                   \
    template Inertia inertia(const Operator<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
