#pragma once

#include <deque>

#include "device/backend.hpp"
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
    bool has_ended() const { return end_->is_reached(); }
    /// Waits for the solve that was started last, and fills in its report.
    void collect();
    Progress progress() const;
    void request_stop() const noexcept {
        post(is_spread() ? signals()->own_wish_to_stop : signals()->stop, 1);
    }

    void apply(const Product<T>& product) override;
    void prepare(Op op, Index columns) override;
    bool replayable() const override;
    std::size_t stored_bytes() const override;
    void refresh() override;

private:
    /// What a graph has built in, besides the operators and buffers that it notes itself.
    struct Operands {
        const void *b, *x;
        Index b_strides[2], x_strides[2];
        Purpose purpose;
        bool operator==(const Operands&) const = default;
    };

    void launch(const View<const T>& b, const View<T>& x, Purpose purpose);
    void require_idle(const char* call) const;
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
    /// The last few, since callers often swap their vectors between solves.
    std::deque<std::pair<Operands, kernels::Graph>> graphs_;
    FutureReport pending_;
    std::unique_ptr<Marker> end_;
    /// While work is queued: a monitor or an operator could call this solver again.
    bool is_busy_ = false;
};

}  // namespace krylith::detail
