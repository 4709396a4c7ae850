#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <typeindex>
#include <vector>

#include <krylith/composite.hpp>

namespace krylith {

enum class Status {
    /// The true residual meets the stop rule, and so does the estimate of the error in x.
    converged,
    iteration_limit,
    /// Restarts no longer lower the true residual, or the error.
    stagnation,
    /// The recurrence divided by zero, and restarts did not help.
    breakdown,
    indefinite_operator,
    indefinite_preconditioner,
    /// An Inf or a NaN was in the input, or arose.
    non_finite,
    /// The monitor or `request_stop` ended the solve.
    stopped,
    /// x minimises the residual, which is above the tolerance.
    least_squares,
    /// A is singular and b is not in its range. Only a solver that was left to choose finds that.
    inconsistent,
};

/// The name of the enumerator.
const char* to_string(Status status);

/// What a solve did about a preconditioner that Krylith had built for earlier values of A.
enum class Upkeep {
    /// It was up to date, or there is none of Krylith's own.
    none,
    kept,
    refreshed,
    rebuilt,
    /// It refused the new values, and so served as it was. A warning says why.
    refused,
};

const char* to_string(Upkeep upkeep);

/// Where a running solve is: the largest figures of the columns that are still at work.
struct Progress {
    Index iterations = 0;
    /// The method's estimate of |b - Ax| / |b|.
    double residual = 1;
};

/// Each column goes on until |b - Ax| <= max(rtol |b|, atol) in the 2-norm, and an estimate of the
/// relative error in x is at most `etol`.
struct SolveOptions {
    /// By default 1e-8, and 1e-5 in single precision.
    std::optional<double> rtol{};
    double atol = 0;
    /// By default 10 x max(rows, cols), at most 100,000.
    std::optional<Index> max_iterations{};
    /// Iterations between the restarts of GMRES.
    int restart = 30;
    /// Fills `ColumnReport::history`.
    bool history = false;
    /// The s of IDR(s), from 1 to 8.
    int shadow_vectors = 4;
    /// Called after each iteration, and returns false to stop. The host then waits for every
    /// iteration; `Solver::progress` costs nothing.
    std::function<bool(const Progress&)> monitor{};
    /// Whether the residual must also be small with each row scaled to its own size, so that a few
    /// large rows cannot make up the norm of b. By default it must, unless `etol` is 0.
    std::optional<bool> scaled{};
    /// By default 100 max(rtol, atol / |b|). With 0, the residual alone decides.
    std::optional<double> etol{};
    /// LSMR ends as `stopped` once its estimate of the condition number reaches this, unless it is
    /// 0.
    double condition_limit = 0;
    /// Internal: writes a config's keys into a struct of that type.
    std::function<void(std::type_index, void*)> write_own{};

    /// For a method with keys of its own: the struct's defaults, with what the config gives.
    template <class Options>
    Options own() const {
        Options options{};
        if (write_own) write_own(typeid(Options), &options);
        return options;
    }
};

/// A stop rule in place of the one in `SolveOptions`. What is left empty stays as it was.
struct Tolerances {
    std::optional<double> rtol{}, atol{};
    std::optional<Index> max_iterations{};
    std::optional<double> etol{};

    bool operator==(const Tolerances&) const = default;
};

struct ColumnReport {
    Status status = Status::converged;
    Index iterations = 0;
    /// |b - Ax| / |b|, computed from the x that is returned; 0 where b is zero.
    double residual = 0;
    /// The method's estimate of that, before the first iteration and after each.
    std::vector<double> history{};
    /// If the status is `stagnation` because the tolerance lies below what rounding in this scalar
    /// type allows: about the least `residual` that it does allow. Otherwise 0.
    double residual_floor = 0;
    /// An estimate of the relative error in x, and no bound; infinite where none was made.
    double error_estimate = 0;
    /// Whether the plain residual, or that of the normal equations, meets the tolerance. It may in
    /// a solve that failed to reach x.
    bool residual_is_met = true;
    /// `residual` with each row divided by about its largest entry; infinite where it was not
    /// taken.
    double scaled_residual = 0;
    /// `residual` of the x that the iterations started from.
    double first_residual = 1;
    /// What `error_estimate` was to reach; infinite where the residual alone decided.
    double error_target = 0;
    /// Further iterations at the rounding floor, which served only that estimate.
    Index measuring_iterations = 0;
};

/// A solver that was tried, and whose result is not the one that is reported.
struct Attempt {
    std::string config;
    /// How its solve ended, or why its set-up was refused.
    std::string reason;
    /// If a history was asked for, that of the column that took the most iterations.
    std::vector<double> history{};
};

struct Report {
    /// The status of the first column that failed; else `least_squares` if any column has that.
    Status status = Status::converged;
    /// The largest of any column, as `residual` is.
    Index iterations = 0;
    double residual = 0;
    std::vector<ColumnReport> columns{};
    /// The largest of any column, if every column that failed has one; otherwise 0. No other method
    /// or preconditioner would then do better.
    double residual_floor = 0;
    /// The text of the `Config` that ran. With the same inputs, it repeats a solver's first solve
    /// bit for bit.
    std::string config{};
    /// Why that config was chosen.
    std::string reason{};
    /// The other solvers that an `auto` has tried, in their order.
    std::vector<Attempt> attempts{};
    /// The time that this solve spent on setting those up, and on its `upkeep`.
    double setup_seconds = 0;
    /// Sentences about what the caller should know, such as an input that nothing used.
    std::vector<std::string> warnings{};
    /// The largest of any column.
    double error_estimate = 0;
    /// In every column.
    bool residual_is_met = true;
    /// The inputs and keys that had no effect, each with its sentence in `warnings`.
    std::map<std::string, std::string> unused{};
    Upkeep upkeep = Upkeep::none;

    bool converged() const { return status == Status::converged; }
};

/// Such as "stagnation after 70 iterations, at a residual of 3e-07", and why if rounding is why.
std::string to_string(const Report& report);

/// What a product with a solver throws if it does not find x, since it has no report to return.
class NotConverged : public Error {
public:
    explicit NotConverged(Report report);
    const Report& report() const noexcept { return *report_; }

private:
    std::shared_ptr<const Report> report_;
};

namespace kernels {
template <Scalar T>
class Method;
template <Scalar T>
class System;
}  // namespace kernels

namespace detail {

template <Scalar T>
class SolverImpl;

/// Eigen's objects, for the members that take them. <krylith/eigen.hpp> defines the bridge.
template <class E>
concept EigenObject = requires {
    typename std::remove_cvref_t<E>::StorageKind;
};
template <class E>
struct EigenBridge;

/// A line each for the reason, the upkeep, the other attempts and the warnings.
std::string notes_of(const Report& report);

struct WholeProduct {
    Report report;
    bool has_failed;
};

/// While one lives, the calling thread's products with solvers only help a solve, and check
/// nothing. With `products` they are whole solves, which join that list and throw nothing.
class ProductScope {
public:
    explicit ProductScope(std::vector<WholeProduct>* products = nullptr);
    ProductScope(const ProductScope&) = delete;
    ProductScope& operator=(const ProductScope&) = delete;
    ~ProductScope();

    static bool is_inside_solve();
    /// Outside any scope, it throws if the product has failed.
    static void deliver(WholeProduct product);

private:
    std::vector<WholeProduct>* products_;
    const ProductScope* outer_;
};

template <Scalar T>
inline constexpr double default_rtol = std::same_as<Real<T>, float> ? 1e-5 : 1e-8;
constexpr Index default_iteration_limit(Index order) {
    return order < 10'000 ? 10 * order : 100'000;
}

template <Scalar T>
struct MethodRecipe {
    std::unique_ptr<kernels::Method<T>> (*make)(const kernels::System<T>&);
    /// Such a method also needs the adjoint products of A and of its preconditioner.
    bool takes_rectangular;
    /// Its kind in a `Config`; null for a method of the user's.
    const char* name = nullptr;
};

}  // namespace detail

/// A solve that was started. Its b and x must stay until it has ended.
class PendingSolve {
public:
    /// True once `wait` would return at once, or throw a fault of the device. Neither waits for
    /// work that was queued after the solve.
    bool ready() const { return ready_(); }
    Report wait() const { return wait_(); }

private:
    template <Scalar T>
    friend class Solver;
    PendingSolve(std::function<bool()> ready, std::function<Report()> wait)
        : ready_(std::move(ready)), wait_(std::move(wait)) {}

    std::function<bool()> ready_;
    std::function<Report()> wait_;
};

/// A shared handle to a Krylov method on one operator. It keeps its operators alive, and its work
/// vectors and its recorded graph from one solve to the next.
///
/// As an operator it is the inverse of A: a product is a solve from zero, and a transposed product
/// solves with the transpose of A. It throws `NotConverged` if it fails before a limit that you
/// set. Inside another solve or a graph, it only iterates as far as its options allow.
/// `refresh` reaches its preconditioner. One that `build` made also follows A's values by itself.
template <Scalar T>
class Solver : public Operator<T> {
public:
    Solver(detail::MethodRecipe<T> method, const Operator<T>& A,
           const std::optional<Operator<T>>& preconditioner, const SolveOptions& options);
    explicit Solver(std::shared_ptr<detail::SolverImpl<T>> impl);

    /// Solves A x = b for each column, from the first guess in x. Waits once, at the end.
    /// `tolerances` hold for this solve alone, and cost no new recording or allocation, unless a
    /// `history` must grow to a higher limit.
    Report solve(const View<const T>& b, const View<T>& x,
                 const Tolerances& tolerances = {}) const {
        return solve_async(b, x, tolerances).wait();
    }
    /// The same for Eigen's vectors, which are copied to the device and back. An x that is empty
    /// is resized.
    template <detail::EigenObject B, detail::EigenObject X>
    Report solve(const B& b, X&& x, const Tolerances& tolerances = {}) const {
        return detail::EigenBridge<B>::solve(*this, b, x, tolerances);
    }
    /// Queues the solve and returns. It returns only when the solve has ended on the host, with a
    /// monitor, with an operator that is not replayable, where `auto` may try another method, with
    /// `guess_from`, with so many columns that they go in panels, and where it looks after a
    /// preconditioner that lags behind A's values. Waits for this solver's earlier solve. A call
    /// from its own monitor or operators is refused.
    PendingSolve solve_async(const View<const T>& b, const View<T>& x,
                             const Tolerances& tolerances = {}) const;
    /// Changes the solver's own stop rule, for all later solves and products, at as little cost.
    void set_tolerances(const Tolerances& tolerances) const;
    /// While it `holds`, solves leave the preconditioner as it is, as with `refresh=never`.
    void hold_preconditioner(bool holds) const;

    /// The text of the `Config` that the next solve starts with; empty for a method of your own
    /// that has no kind.
    std::string config() const;
    std::optional<Operator<T>> preconditioner() const;

    /// These two may be called from another thread while a solve runs, and `request_stop` from a
    /// signal handler too. The request ends the solve that is running, not a later one.
    Progress progress() const;
    void request_stop() const noexcept;

private:
    detail::SolverImpl<T>& solver_impl() const;
};

}  // namespace krylith
