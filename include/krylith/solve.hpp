#pragma once

#include <krylith/config.hpp>
#include <krylith/formats.hpp>
#include <krylith/inputs.hpp>

// Solvers from a `Config`. A is a `Matrix`, an `mpi::Matrix` or any other operator. Wherever the
// config says `auto`, that part is chosen from A; the choice may improve from release to release.
namespace krylith {

struct Choice {
    /// Each is without `auto`. The likeliest to be fastest comes first.
    std::vector<Config> configs;
    /// What was seen in the matrix.
    std::string reason;
};

/// The solvers that `build` and `solve` would try, in turn.
template <class T>
Choice choose(const Operator<T>& A, const Config& config = {}, const Inputs& inputs = {});

template <Scalar T>
Choice choose(const Operator<T>& A, const Inputs& inputs) {
    return choose(A, Config(), inputs);
}

/// A solver that is set up. Where its config leaves a choice, a solve that fails goes on with the
/// next of `choose`. A preconditioner P stands for `auto(pc=P)`. When A gets new values, each solve
/// keeps, refreshes or rebuilds the preconditioner, unless it holds an operator that was `given`.
template <class T>
Solver<T> build(const Operator<T>& A, const Config& config = {}, const Inputs& inputs = {});

/// The operator that the config stands for as a `pc`. It has no report, so it refuses an input
/// that it does not use.
template <class T>
Operator<T> build_preconditioner(const Operator<T>& A, const Config& config,
                                 const Inputs& inputs = {});

/// Solves A x = b for each column, from the first guess in x. `Report::config` says what ran.
template <Scalar T>
Report solve(const Operator<T>& A, const std::type_identity_t<View<const T>>& b,
             const std::type_identity_t<View<T>>& x, const Config& config = {},
             const Inputs& inputs = {}) {
    return build(A, config, inputs).solve(b, x);
}

template <Scalar T>
Report solve(const Operator<T>& A, const std::type_identity_t<View<const T>>& b,
             const std::type_identity_t<View<T>>& x, const Inputs& inputs) {
    return solve(A, b, x, Config(), inputs);
}

/// The same for right-hand sides that are the columns of a matrix, in any format.
template <Scalar T>
Report solve(const Operator<T>& A, const Matrix<T>& b, const std::type_identity_t<View<T>>& x,
             const Config& config = {}, const Inputs& inputs = {}) {
    return solve(A, DenseMatrix<T>(b).view(), x, config, inputs);
}

namespace detail {

/// `build_preconditioner` for callers whose inputs also serve other operators.
template <class T>
Operator<T> build_with_spare_inputs(const Operator<T>& A, const Config& config,
                                    const Inputs& inputs, bool may_replace);

/// For each column v, |op(A) v| over what it would be without cancellation: near epsilon for a null
/// vector, whatever the scales of A's rows.
template <class T>
std::vector<double> null_shares(const Operator<T>& A, const View<const T>& vectors, Op op);

}  // namespace detail
}  // namespace krylith
