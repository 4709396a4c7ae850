#pragma once

#include <krylith/config.hpp>
#include <krylith/inputs.hpp>

// A few eigenpairs of A x = lambda x or A x = lambda M x, for a Hermitian A and a positive definite
// M. Each is a `Matrix`, an `mpi::Matrix` or any other operator.
namespace krylith {

/// Which eigenvalues are wanted. `largest` goes by magnitude, and `nearest` by `shift`.
enum class Spectrum { lowest, highest, largest, nearest };

struct EigenOptions {
    Spectrum which = Spectrum::lowest;
    double shift = 0;
    /// Each pair goes on until |A x - lambda M x| <= max(rtol |lambda| |M x|, atol) in the 2-norm,
    /// for x^H M x = 1. By default 1e-6, and 1e-4 in single precision.
    std::optional<double> rtol{};
    double atol = 0;
    /// By default 10 times the rows, from 200 to 100,000.
    std::optional<Index> max_iterations{};
    /// The preconditioner, such as "amg" or "none". For `nearest`, the solver of A - shift M.
    Config config{};
    /// So many more vectors are iterated than are wanted. They speed the last ones up, and show
    /// that none was missed. By default a quarter of the count, and at least 2.
    std::optional<Index> extra_vectors{};
};

struct PairReport {
    /// `converged`, `iteration_limit`, `stagnation`, `non_finite` or `stopped`.
    Status status = Status::converged;
    /// |A x - lambda M x| / (|lambda| |M x|), computed from the x that is returned. Where lambda is
    /// zero within rounding, the size of A x's terms takes the denominator's place.
    double residual = 0;
    /// |A x - lambda M x| itself.
    double absolute_residual = 0;
    /// If the status is `stagnation` because the tolerance lies below what rounding in this scalar
    /// type allows: about the least `residual` that it does allow. Otherwise 0.
    double residual_floor = 0;
};

struct EigenReport {
    /// The status of the first pair that failed; of one with a floor only if all those have one.
    Status status = Status::converged;
    Index iterations = 0;
    /// The largest of any pair.
    double residual = 0;
    /// The largest of any pair, if every pair that failed has one; otherwise 0.
    double residual_floor = 0;
    /// The most wanted first, in the order of x's columns.
    std::vector<double> values{};
    std::vector<PairReport> pairs{};
    /// The values and the pairs before the first iteration, and after each.
    std::vector<std::vector<double>> value_history{};
    std::vector<std::vector<PairReport>> pair_history{};
    /// The text of the last preconditioner or solver, and why it was chosen.
    std::string config{}, reason{};
    double setup_seconds = 0;
    std::vector<std::string> warnings{};

    bool converged() const { return status == Status::converged; }
};

const char* to_string(Spectrum which);
/// Such as "converged after 24 iterations, at a residual of 3e-07".
std::string to_string(const EigenReport& report);

namespace detail {

/// Refuses any other name than those of the enumerators.
Spectrum spectrum_named(std::string_view name);

template <class T>
EigenReport find_eigenpairs(const Operator<T>& A, const std::optional<Operator<T>>& M,
                            const View<T>& x, const EigenOptions& options, const Inputs& inputs);

}  // namespace detail

/// As many pairs as x has columns. Those that are not zero are first guesses, and all become
/// orthonormal eigenvectors. The inputs serve the preconditioner; with vectors named `constraints`,
/// only pairs that are orthogonal to those are found.
template <Scalar T>
EigenReport eigenpairs(const Operator<T>& A, const std::type_identity_t<View<T>>& x,
                       const EigenOptions& options = {}, const Inputs& inputs = {}) {
    return detail::find_eigenpairs<T>(A, std::nullopt, x, options, inputs);
}

/// The same for A x = lambda M x. Orthogonality is then in the inner product of M.
template <Scalar T>
EigenReport eigenpairs(const Operator<T>& A, const std::type_identity_t<Operator<T>>& M,
                       const std::type_identity_t<View<T>>& x, const EigenOptions& options = {},
                       const Inputs& inputs = {}) {
    return detail::find_eigenpairs<T>(A, M, x, options, inputs);
}

}  // namespace krylith
