#pragma once

#include <deque>

#include "solvers/krylov/cycles.hpp"

namespace krylith::detail {

/// What a `Solver` handle shares: its operators, its workspace, and the graphs recorded over them.
template <Scalar T>
class Driver final : public OperatorImpl<T> {
public:
    /// Empty until the solve has been collected.
    using FutureReport = std::shared_ptr<std::optional<Report>>;

    Driver(MethodRecipe<T> method, Operator<T> A, std::optional<Operator<T>> preconditioner,
           const SolveOptions& options);
    ~Driver() override;

    FutureReport start(const View<const T>& b, const View<T>& x);
    bool has_ended() const { return peek(signals()->ended) != 0; }
    /// Waits for the solve that was started last, and fills in its report.
    void collect();
    Progress progress() const;
    void request_stop() const noexcept {
        post(is_spread() ? signals()->own_wish_to_stop : signals()->stop, 1);
    }

    void apply(const Product<T>& product) override;
    void prepare(Op op, Index columns) override;
    bool replayable() const override;
    Index revision() const override;
    std::size_t stored_bytes() const override;
    void refresh() override;

private:
    /// Everything that a recorded graph has built in.
    struct Operands {
        const void *b, *x;
        Index b_strides[2], x_strides[2], revision;
        Purpose purpose;
        bool operator==(const Operands&) const = default;
    };

    void launch(const View<const T>& b, const View<T>& x, Purpose purpose);
    bool is_spread() const { return A_.range().spread() != nullptr; }
    Signals* signals() const { return static_cast<Signals*>(signals_.get()); }

    MethodRecipe<T> method_;
    Operator<T> A_;
    std::optional<Operator<T>> preconditioner_;
    SolveOptions options_;
    StopRule rule_;
    std::shared_ptr<void> signals_;
    std::unique_ptr<Cycles<T>> cycles_;
    std::size_t workspace_bytes_ = 0;
    Index workspaces_ = 0;
    /// The last few, since callers often swap their vectors between solves.
    std::deque<std::pair<Operands, kernels::Graph>> graphs_;
    FutureReport pending_;
};

}  // namespace krylith::detail
