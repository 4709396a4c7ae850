#include "solvers/krylov/driver.hpp"

#include <algorithm>
#include <limits>

#include "device/build.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class Value>
KRYLITH_FUNCTION Value peek(Value& shared) {
#ifdef __CUDA_ARCH__
    return static_cast<volatile Value&>(shared);
#else
    return std::atomic_ref(shared).load(std::memory_order_relaxed);
#endif
}

template <class Value>
KRYLITH_FUNCTION void post(Value& shared, Value value) {
#ifdef __CUDA_ARCH__
    static_cast<volatile Value&>(shared) = value;
#else
    std::atomic_ref(shared).store(value, std::memory_order_relaxed);
#endif
}

template <class T>
struct MeasureRhs {
    Elements<const T> b;
    Column* columns;
    Column::Rule rule;
    double* history;

    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(b(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        columns[j].start(rule, sum.root(),
                         history == nullptr ? nullptr : history + j * (rule.max_iterations + 1));
    }
};

template <class T>
struct ClearWhereRhsIsZero {
    const Column* columns;
    Elements<T> x;

    KRYLITH_FUNCTION bool begin(Index j) const { return columns[j].has_zero_rhs(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const { x(i, j) = 0; }
};

struct Outcome {
    Status status;
    Index iterations;
    double residual;
};

/// The columns, and the mapped memory in which the host finds how each has ended.
struct Verdicts {
    Column* columns;
    Outcome* outcomes;

    KRYLITH_FUNCTION void publish(Index j) const {
        const Column& column = columns[j];
        if (column.done())
            outcomes[j] = {column.status(), column.iterations(), column.relative_residual()};
    }
};

/// r holds A x, and becomes b - A x.
template <class T>
struct JudgeResidual : Verdicts {
    Elements<const T> b;
    Elements<T> r;

    KRYLITH_FUNCTION bool begin(Index j) const { return !columns[j].done(); }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(r(i, j) = b(i, j) - r(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        columns[j].judge(sum.root());
        publish(j);
    }
};

template <class T>
struct ScrambleSigns {
    Elements<const T> x;
    Elements<T> probe;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        std::uint64_t bits = static_cast<std::uint64_t>(i) * 0x9E3779B97F4A7C15;
        bits = (bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9;
        probe(i, j) = bits >> 63 != 0 ? -x(i, j) : x(i, j);
    }
};

template <class T>
struct ConfirmResidual : Verdicts {
    Elements<const T> image;

    KRYLITH_FUNCTION bool begin(Index j) const { return columns[j].unconfirmed(); }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(image(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        columns[j].confirm(sum.root());
        publish(j);
    }
};

struct AnyColumn {
    enum class Wanted { unfinished, unconfirmed } wanted;
    const Column* columns;
    Index count;

    KRYLITH_FUNCTION bool operator()() const {
        for (Index j = 0; j < count; ++j) {
            const Column& column = columns[j];
            if (wanted == Wanted::unfinished ? !column.done() : column.unconfirmed()) return true;
        }
        return false;
    }
};

/// The test of a method's own loop, which also reports progress and heeds a request to stop.
struct AnyIterating {
    Column* columns;
    Index count;
    Signals* signals;

    KRYLITH_FUNCTION bool operator()() const {
        const bool stop = peek(signals->stop) != 0;
        for (Index j = 0; j < count; ++j) {
            if (stop) columns[j].end_cycle(Status::stopped);
            if (!columns[j].iterating()) continue;
            post(signals->progress.iterations, columns[j].iterations());
            post(signals->progress.residual, columns[j].relative_estimate());
            return true;
        }
        return false;
    }
};

template <Scalar T>
Column::Rule rule_for(const SolveOptions& options, Index rows) {
    const Column::Rule rule{
        options.rtol.value_or(std::same_as<Real<T>, float> ? 1e-5 : 1e-8), options.atol,
        options.max_iterations.value_or(10 * std::min<Index>(rows, 10'000)),
        std::numeric_limits<Real<T>>::epsilon(), std::clamp<Index>(2 * rows, 200, 50'000)};
    for (const auto& [name, value] : {std::pair("rtol", rule.rtol), std::pair("atol", rule.atol)}) {
        if (!(value >= 0) || !is_finite(value))
            refuse(name, " is ", value, "; expected a finite number, 0 or more");
    }
    if (rule.max_iterations < 0)
        refuse("max_iterations is ", rule.max_iterations, "; expected 0 or more");
    if (options.restart < 1) refuse("restart is ", options.restart, "; expected 1 or more");
    return rule;
}

/// A pass of a WHILE node costs as much as moving some 20 MB, so cheap iterations share one.
int unroll_for(std::size_t bytes_per_iteration) {
    constexpr std::size_t bytes_per_pass = std::size_t{1} << 30;
    return static_cast<int>(
        std::clamp<std::size_t>(bytes_per_pass / (bytes_per_iteration + 1), 1, 8));
}

}  // namespace

template <Scalar T>
void System<T>::iterate(const std::function<void()>& iteration, int length) const {
    int repeats = unroll;
    while (length % repeats != 0) --repeats;
    repeat_while(space.device(), AnyIterating{columns, count, signals}, [&] {
        for (int k = 0; k < repeats; ++k) iteration();
    });
}

template <Scalar T>
struct Driver<T>::Workspace {
    MultiVector<T> r, probe;
    Array<Column> columns;
    Array<double> history;
    std::shared_ptr<void> outcomes;
    std::optional<System<T>> system{};
    std::unique_ptr<Method<T>> method{};
};

template <Scalar T>
Driver<T>::Driver(MethodFactory<T> factory, Operator<T> A,
                  std::optional<Operator<T>> preconditioner, const SolveOptions& options)
    : factory_(factory),
      A_(std::move(A)),
      preconditioner_(std::move(preconditioner)),
      options_(options),
      rule_(rule_for<T>(options, A_.rows())),
      signals_(allocate_mapped(A_.device(), sizeof(Signals))) {
    if (A_.rows() != A_.cols())
        refuse("the operator is ", A_.rows(), " x ", A_.cols(), "; this solver needs a square one");
    if (!preconditioner_) return;
    require_device("solver", "the preconditioner", preconditioner_->device(), A_.device());
    if (preconditioner_->rows() != A_.cols() || preconditioner_->cols() != A_.cols()) {
        refuse("the preconditioner is ", preconditioner_->rows(), " x ", preconditioner_->cols(),
               "; expected ", A_.cols(), " x ", A_.cols());
    }
}

template <Scalar T>
bool Driver<T>::replayable() const {
    return A_.impl().replayable() && (!preconditioner_ || preconditioner_->impl().replayable());
}

template <Scalar T>
void Driver<T>::prepare(Index count) {
    A_.prepare(Op::none, count);
    if (preconditioner_) preconditioner_->prepare(Op::none, count);
    const auto diagonal = preconditioner_ ? preconditioner_->impl().as_diagonal() : std::nullopt;
    const Diagonal<T> folded = diagonal ? Diagonal<T>{*diagonal} : Diagonal<T>{};
    if (workspace_ && workspace_->r.cols() == count &&
        workspace_->system->diagonal.entries.data == folded.entries.data)
        return;

    graph_.reset();
    workspace_.reset();
    const Device& device = A_.device();
    auto fresh = std::make_shared<Workspace>(Workspace{
        {device, A_.rows(), count},
        {device, A_.cols(), count},
        Array<Column>(device, count),
        Array<double>(
            device,
            options_.history
                ? checked_product(count, std::min<Index>(rule_.max_iterations, INT64_MAX - 1) + 1)
                : 0),
        allocate_mapped(device, static_cast<std::size_t>(count) * sizeof(Outcome))});
    const std::size_t bytes = A_.stored_bytes() +
                              (preconditioner_ ? preconditioner_->stored_bytes() : 0) +
                              10 * static_cast<std::size_t>(A_.rows() * count) * sizeof(T);
    fresh->system = {A_,
                     diagonal ? std::nullopt : preconditioner_,
                     folded,
                     options_,
                     A_.range(),
                     count,
                     fresh->columns.data(),
                     fresh->r,
                     signals(),
                     device.is_cuda() && replayable() ? unroll_for(bytes) : 1};
    fresh->method = factory_(*fresh->system);
    workspace_ = std::move(fresh);
}

template <Scalar T>
void Driver<T>::queue(const View<const T>& b, const View<T>& x) {
    const System<T>& system = *workspace_->system;
    const Verdicts verdicts{system.columns, static_cast<Outcome*>(workspace_->outcomes.get())};
    const auto any = [&](AnyColumn::Wanted wanted) {
        return AnyColumn{wanted, system.columns, system.count};
    };

    reduce(system.space, system.count,
           MeasureRhs<T>{b, system.columns, rule_, workspace_->history.data()});
    for_each(A_.domain(), system.count, ClearWhereRhsIsZero<T>{system.columns, x});
    repeat_while(A_.device(), any(AnyColumn::Wanted::unfinished), [&] {
        A_.apply(x, system.r);
        reduce(system.space, system.count, JudgeResidual<T>{verdicts, b, system.r});
        workspace_->method->cycle(system, x);
        // At most one pass. It comes after the cycle, which needs r.
        repeat_while(A_.device(), any(AnyColumn::Wanted::unconfirmed), [&] {
            for_each(A_.domain(), system.count, ScrambleSigns<T>{x, workspace_->probe});
            A_.apply(workspace_->probe, system.r);
            reduce(system.space, system.count, ConfirmResidual<T>{verdicts, system.r});
        });
    });
}

template <Scalar T>
void Driver<T>::launch(const View<const T>& b, const View<T>& x) {
    if (!replayable()) return queue(b, x);
    const auto current = [&] {
        return Recorded{
            b.data(),
            x.data(),
            {b.row_stride(), b.col_stride()},
            {x.row_stride(), x.col_stride()},
            A_.impl().revision() + (preconditioner_ ? preconditioner_->impl().revision() : 0)};
    };
    if (!graph_ || recorded_ != current()) {
        graph_.reset();
        // An unusual layout may need scratch space, which a product cannot get inside the graph.
        if (x.row_stride() != 1 || reinterpret_cast<std::uintptr_t>(x.data()) % 16 != 0)
            A_.apply(x, workspace_->r);
        graph_.emplace(A_.device(), [this, b, x] { queue(b, x); });
        recorded_ = current();
    }
    graph_->launch();
}

template <Scalar T>
Report Driver<T>::solve(const View<const T>& b, const View<T>& x) {
    require_operand("solve", "b", b, A_.device(), A_.rows(), b.cols());
    require_operand("solve", "x", x, A_.device(), A_.cols(), b.cols());
    require_apart("solve", "b and x", b, x);
    if (b.cols() == 0) return {};
    post(signals()->stop, 0);
    post(signals()->progress.iterations, Index{0});
    post(signals()->progress.residual, 1.0);
    prepare(b.cols());
    launch(b, x);
    A_.device().synchronize();
    return report();
}

template <Scalar T>
Report Driver<T>::report() const {
    Report report;
    const auto* outcomes = static_cast<const Outcome*>(workspace_->outcomes.get());
    for (Index j = 0; j < workspace_->r.cols(); ++j) {
        const auto [status, iterations, residual] = outcomes[j];
        std::vector<double> history(options_.history ? static_cast<std::size_t>(iterations + 1)
                                                     : 0);
        if (options_.history) {
            download(A_.device(),
                     {history.data(), workspace_->history.data() + j * (rule_.max_iterations + 1),
                      history.size() * sizeof(double)});
        }
        report.columns.push_back({status, iterations, residual, std::move(history)});
        if (report.converged()) report.status = status;
        report.iterations = std::max(report.iterations, iterations);
        if (residual > report.residual || std::isnan(residual)) report.residual = residual;
    }
    return report;
}

template <Scalar T>
Progress Driver<T>::progress() const {
    return {peek(signals()->progress.iterations), peek(signals()->progress.residual)};
}

template <Scalar T>
void Driver<T>::request_stop() const noexcept {
    post(signals()->stop, 1);
}

KRYLITH_INSTANTIATE_CLASS(Driver);
#define KRYLITH_INSTANTIATE(T) template struct System<T>;
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
