#pragma once

#include <deque>

#include "solvers/krylov/null_vectors.hpp"
#include "solvers/krylov/panels.hpp"
#include "solvers/krylov/solver_impl.hpp"

namespace krylith::detail {

/// One Krylov method with its operators, its workspace, and the graphs recorded over them.
template <Scalar T>
class Driver final : public SolverImpl<T> {
public:
    Driver(MethodRecipe<T> method, const Operator<T>& A, std::optional<Operator<T>> preconditioner,
           const SolveOptions& options);
    /// Without the checks, and so without communication between ranks.
    Driver(Unchecked tag, MethodRecipe<T> method, const Operator<T>& A,
           std::optional<Operator<T>> preconditioner, const SolveOptions& options);
    ~Driver() override;

    FutureReport start(const View<const T>& b, const View<T>& x, const Request& request) override;
    bool has_ended() const override { return end_->is_reached(); }
    void collect() override;
    void set_tolerances(const Tolerances& tolerances) override;
    std::string config() const override { return config_with({}); }
    std::optional<Operator<T>> preconditioner() const override { return preconditioner_; }
    void set_origin(Origin origin) override;
    void require_idle(const char* call) const override;
    bool has_limit() const override { return options_.max_iterations || changed_.max_iterations; }

    void apply(const Product<T>& product) override;
    void prepare(Op op, Index columns) override;
    bool replayable() const override;
    std::vector<std::string> warnings() const override;

private:
    /// What a graph has built in, besides the operators and buffers that it notes itself.
    struct Operands {
        const void *b, *x;
        Index b_strides[2], x_strides[2];
        Purpose purpose;
        bool operator==(const Operands&) const = default;
    };

    /// How each column has ended.
    struct Endings {
        std::vector<Outcome> outcomes;
        std::vector<std::vector<double>> histories;
    };

    void multiply(const View<const T>& x, const View<T>& y) override;
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override;
    void prepare_own(Op op, Index columns) override;
    void around_refresh(const std::function<void()>& refresh) override;
    std::size_t own_bytes() const override;

    void prepare_restarts(Index columns, const StopRule& rule);
    /// Returns whether the cycles must be prepared again.
    bool scale_heavy_rows(const StopRule& rule);
    void drop_restarts();
    void join_parts();
    /// CG converges on an operator that is nearly Hermitian, whose adjoint is another.
    void confirm_symmetry(Op op);
    void make_adjoint();
    FutureReport start_adjoint(const View<const T>& b, const View<T>& x, const Request& request);
    Coverage coverage(const Request& request) const;
    void launch(const View<const T>& b, const View<T>& x, Purpose purpose);
    Report solve_in_panels(const View<const T>& b, const View<T>& x, StopRule rule);
    /// Waits for the last solve, and adds its first `count` columns.
    void add_endings(Index count, Endings& endings);
    Report report_on(Endings endings) const;
    Report with_origin(Report report) const;
    std::string config_with(const Tolerances& tolerances) const;

    using SolverImpl<T>::A;
    using SolverImpl<T>::is_distributed;
    using SolverImpl<T>::signals;

    MethodRecipe<T> method_;
    std::optional<Operator<T>> preconditioner_;
    /// What stands in for a missing one where some rows are very heavy, and A's count of changes
    /// when that was looked for.
    std::optional<MultiVector<T>> row_scaling_;
    std::optional<Index> scaled_for_;
    ValueChanges changes_;
    bool holds_solver_;
    /// The method is the user's, and has been found to need the host.
    bool is_draft_ = false;
    SolveOptions options_;
    /// The options' rule, with what `set_tolerances` has changed.
    StopRule rule_;
    Tolerances changed_;
    Origin origin_;
    std::vector<std::string> warnings_of_parts_;
    /// The last report's config, and the tolerances that it was made for.
    std::optional<std::pair<Tolerances, std::string>> reported_config_;
    std::unique_ptr<Restarts<T>> restarts_;
    std::size_t workspace_bytes_ = 0;
    std::optional<Panel<T>> panel_;
    /// The last few, since callers often swap their vectors between solves.
    std::deque<std::pair<Operands, kernels::Graph>> graphs_;
    /// The same method on the adjoint of A, and the operator that gives this solver's adjoint with
    /// it. They are made at the first transposed product.
    std::shared_ptr<Driver> adjoint_solver_;
    std::optional<Operator<T>> adjoint_;
    /// The b of such a solve, where the preconditioner acts on it first.
    std::optional<Scratch<T>> adjoint_rhs_;
    /// Of the solver whose adjoint this is.
    std::optional<Coverage> inherited_coverage_;
    /// Whether the preconditioner was the inverse of A in the last solve.
    bool has_factors_ = false;
    /// Made when a solve first ends on a step that may be a null vector.
    std::optional<NullVectors<T>> null_vectors_;
    FutureReport pending_;
    std::unique_ptr<Marker> end_;
    /// While work is queued: a monitor or an operator could call this solver again.
    bool is_busy_ = false;
};

}  // namespace krylith::detail
