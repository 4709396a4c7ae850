#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <krylith/operator.hpp>

namespace krylith {

enum class Status {
    /// The true residual meets the stop rule.
    converged,
    iteration_limit,
    /// Restarts no longer lower the true residual.
    stagnation,
    /// The recurrence divided by zero, and restarts did not help.
    breakdown,
    indefinite_operator,
    indefinite_preconditioner,
    /// An Inf or a NaN was in the input, or arose.
    non_finite,
    /// By the caller.
    stopped,
    /// x minimises the residual, which does not meet the stop rule.
    least_squares,
};

/// The name of the enumerator.
const char* to_string(Status status);

/// Each column stops at |b - Ax| <= max(rtol |b|, atol), in the 2-norm.
struct SolveOptions {
    /// By default 1e-8, and 1e-5 in single precision.
    std::optional<double> rtol{};
    double atol = 0;
    /// By default 10 x rows, at most 100,000.
    std::optional<Index> max_iterations{};
    /// Iterations between the restarts of GMRES.
    int restart = 30;
    /// Fills `ColumnReport::history`.
    bool history = false;
};

struct ColumnReport {
    Status status = Status::converged;
    Index iterations = 0;
    /// |b - Ax| / |b|, computed from the x that is returned; 0 where b is zero.
    double residual = 0;
    /// The method's estimate of that, before the first iteration and after each.
    std::vector<double> history{};
};

struct Report {
    /// Of the first column that did not converge, if there is one.
    Status status = Status::converged;
    /// The largest of any column, as `residual` is.
    Index iterations = 0;
    double residual = 0;
    std::vector<ColumnReport> columns{};

    bool converged() const { return status == Status::converged; }
};

/// Where a running solve is, for its first unfinished column.
struct Progress {
    Index iterations = 0;
    /// The method's estimate of |b - Ax| / |b|.
    double residual = 1;
};

namespace detail {
template <Scalar T>
class Driver;
template <Scalar T>
class Method;
template <Scalar T>
struct System;
template <Scalar T>
using MethodFactory = std::unique_ptr<Method<T>> (*)(const System<T>&);
}  // namespace detail

/// A shared handle to a Krylov method on one operator. It keeps its operators alive, and its work
/// vectors and its recorded graph from one solve to the next.
template <Scalar T>
class Solver {
public:
    /// Solves A x = b for each column, from the first guess in x. Waits once, at the end.
    Report solve(const View<const T>& b, const View<T>& x) const;

    /// These two may be called from another thread while `solve` runs, and `request_stop` from a
    /// signal handler too. The request ends the solve that is running, not a later one.
    Progress progress() const;
    void request_stop() const noexcept;

protected:
    Solver(detail::MethodFactory<T> factory, const Operator<T>& A,
           const std::optional<Operator<T>>& preconditioner, const SolveOptions& options);

private:
    std::shared_ptr<detail::Driver<T>> driver_;
};

}  // namespace krylith
