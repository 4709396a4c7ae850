#pragma once

#include <atomic>

#include "solvers/krylov/method.hpp"

namespace krylith::detail {

/// In mapped memory: how the host and a running solve reach each other.
struct Signals {
    int stop;
    Progress progress;
};

/// Runs a method's cycles under the stop rule, as one graph where the operators allow.
template <Scalar T>
class Driver {
public:
    Driver(MethodFactory<T> factory, Operator<T> A, std::optional<Operator<T>> preconditioner,
           const SolveOptions& options);

    Report solve(const View<const T>& b, const View<T>& x);
    Progress progress() const;
    void request_stop() const noexcept;

private:
    struct Workspace;
    /// Everything that a recorded graph has built in.
    struct Recorded {
        const void *b, *x;
        Index b_strides[2], x_strides[2], revision;
        bool operator==(const Recorded&) const = default;
    };

    void prepare(Index count);
    void launch(const View<const T>& b, const View<T>& x);
    void queue(const View<const T>& b, const View<T>& x);
    Report report() const;
    bool replayable() const;
    Signals* signals() const { return static_cast<Signals*>(signals_.get()); }

    MethodFactory<T> factory_;
    Operator<T> A_;
    std::optional<Operator<T>> preconditioner_;
    SolveOptions options_;
    Column::Rule rule_;
    std::shared_ptr<void> signals_;
    std::shared_ptr<Workspace> workspace_;
    std::optional<kernels::Graph> graph_;
    Recorded recorded_{};
};

}  // namespace krylith::detail
