#pragma once

#include <krylith/config.hpp>
#include <krylith/solver.hpp>

#include "device/backend.hpp"
#include "solvers/krylov/restarts.hpp"

namespace krylith::detail {

/// Empty until the solve has been collected.
using FutureReport = std::shared_ptr<std::optional<Report>>;

/// `usual`, but for what `changes` gives.
inline Tolerances overridden(const Tolerances& usual, const Tolerances& changes) {
    return {changes.rtol ? changes.rtol : usual.rtol, changes.atol ? changes.atol : usual.atol,
            changes.max_iterations ? changes.max_iterations : usual.max_iterations,
            changes.etol ? changes.etol : usual.etol};
}

/// The config, with those tolerances in it.
Config with_tolerances(Config config, const Tolerances& tolerances);

using Unused = decltype(Report::unused);

/// What a report says of how its solver came to be.
struct Origin {
    std::optional<Config> config{};
    std::string reason = "as asked";
    Unused unused{};

    void tell(Report& report) const {
        report.reason = reason;
        report.unused = unused;
        for (const auto& [name, sentence] : unused) report.warnings.push_back(sentence);
    }
};

/// One solve.
struct Request {
    Tolerances tolerances{};
    /// `none` or `adjoint`.
    Op op = Op::none;
    /// Otherwise an earlier request to stop still holds.
    bool is_new = true;
    /// Unless it is 0, a solve that would need more iterations ends early, as `stopped`.
    Index budget = 0;
    /// Otherwise a solver that was left to choose may move on, and set up something else.
    bool is_one_attempt = false;
    /// A is known to have the weak modes that it had when the preconditioner was set up.
    bool has_same_modes = false;
};

/// What a `Solver` handle shares: one method, or several that are tried in turn.
template <Scalar T>
class SolverImpl : public Composite<T> {
public:
    SolverImpl(std::string name, const Operator<T>& A);

    virtual FutureReport start(const View<const T>& b, const View<T>& x,
                               const Request& request) = 0;
    virtual bool has_ended() const { return true; }
    /// Waits for the solve that was started last, and fills in its report.
    virtual void collect() {}
    Report solve(const View<const T>& b, const View<T>& x, const Request& request);
    virtual void set_tolerances(const Tolerances& tolerances) = 0;
    virtual void hold_preconditioner(bool /*holds*/) {}
    virtual std::string config() const = 0;
    virtual std::optional<Operator<T>> preconditioner() const = 0;
    // NOLINTNEXTLINE(performance-unnecessary-value-param): overrides keep it.
    virtual void set_origin(Origin /*origin*/) {}
    /// Refuses a call from the solver's own monitor or operators.
    virtual void require_idle(const char* /*call*/) const {}
    /// Whether the caller has set a limit on the iterations.
    virtual bool has_limit() const { return false; }

    /// Unlike other operators', it is not prepared by its caller, unless the solver is an inner
    /// one.
    void apply(const Product<T>& product) override { apply_whole(product); }

    Progress progress() const {
        return {peek(signals()->progress.iterations), peek(signals()->progress.residual)};
    }
    void request_stop() const noexcept {
        post(is_distributed() ? signals()->own_wish_to_stop : signals()->stop, 1);
    }
    /// Before the first solve: progress and requests to stop then go through `owner`.
    virtual void share_signals(const SolverImpl& owner) { signals_ = owner.signals_; }
    /// For a solver inside a preconditioner: its products are never whole solves.
    void keep_inner_rule() { Handles::inversion<T>(*this).is_solver = false; }
    const Operator<T>& system_operator() const { return A; }

protected:
    bool is_distributed() const { return A.range().distribution() != nullptr; }
    Signals* signals() const { return static_cast<Signals*>(signals_.get()); }
    std::shared_ptr<int> stop_flag() const { return {signals_, &signals()->stop}; }
    void require_operands(const View<const T>& b, const View<T>& x, Op op) const;

    /// A product that the caller asks for, outside any solve or graph, is a whole solve.
    bool makes_whole_products();
    /// Such a product; it comes back through `multiply` or `multiply_adjoint`.
    void apply_whole(const Product<T>& product);
    void multiply(const View<const T>& x, const View<T>& y) override;
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override;

    bool is_inner() { return !Handles::inversion<T>(*this).is_solver; }

    const Operator<T> A;

private:
    void solve_product(const View<const T>& b, const View<T>& x, Op op);

    std::shared_ptr<void> signals_;
};

template <Scalar T>
SolverImpl<T>& impl_of(const Operator<T>& solver) {
    return impl_as<SolverImpl<T>>(solver, "a solver");
}

}  // namespace krylith::detail
