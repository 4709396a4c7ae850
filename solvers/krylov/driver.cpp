#include "solvers/krylov/driver.hpp"

#include <algorithm>
#include <limits>

#include <krylith/interruption.hpp>

#include "device/build.hpp"
#include "vectors/applying.hpp"
#include "vectors/blend.hpp"
#include "vectors/residual.hpp"

namespace krylith::detail {
namespace {

constexpr std::size_t graphs_kept = 4;

template <Scalar T>
StopRule rule_for(const SolveOptions& options, const Operator<T>& A) {
    const Index order = std::max(A.range().global_rows(), A.domain().global_rows());
    using Limits = std::numeric_limits<Real<T>>;
    return {.rtol = options.rtol.value_or(default_rtol<T>),
            .atol = options.atol,
            .max_iterations = options.max_iterations.value_or(default_iteration_limit(order)),
            .epsilon = Limits::epsilon(),
            .least_normal = Limits::min(),
            .underflow = 4 * std::sqrt(static_cast<double>(order)) * Limits::denorm_min(),
            .patience = std::clamp<Index>(2 * order, 200, 20'000),
            .has_entries = AccurateResiduals<T>::of(A, Op::none) != nullptr};
}

void check_options(const StopRule& rule, const SolveOptions& options) {
    for (const auto& [name, value] : {std::pair("rtol", rule.rtol), std::pair("atol", rule.atol)}) {
        if (!(value >= 0) || !std::isfinite(value))
            refuse(name, " is ", value, "; expected a finite number, 0 or more");
    }
    if (rule.max_iterations < 0)
        refuse("max_iterations is ", rule.max_iterations, "; expected 0 or more");
    if (options.restart < 1) refuse("restart is ", options.restart, "; expected 1 or more");
    if (options.shadow_vectors < 1 || options.shadow_vectors > 8)
        refuse("shadow_vectors is ", options.shadow_vectors, "; expected 1 to 8");
}

template <Scalar T>
void check_preconditioner(const Operator<T>& M, const Operator<T>& A) {
    require_device("solver", "the preconditioner", M.device(), A.device());
    require_same_spread("solver", "the preconditioner", M.range(), A.domain());
    if (M.rows() != A.cols() || M.cols() != A.cols()) {
        refuse("the preconditioner is ", M.rows(), " x ", M.cols(), "; expected ", A.cols(), " x ",
               A.cols());
    }
}

}  // namespace

template <Scalar T>
Driver<T>::Driver(MethodRecipe<T> method, Operator<T> A, std::optional<Operator<T>> preconditioner,
                  const SolveOptions& options)
    : OperatorImpl<T>(A.domain(), A.range()),
      method_(method),
      A_(std::move(A)),
      preconditioner_(std::move(preconditioner)),
      options_(options),
      rule_(rule_for(options, A_)),
      signals_(kernels::allocate_mapped(A_.device(), sizeof(Signals))),
      end_(Backend::of(A_.device()).make_marker()) {
    const Collective checked(A_.range(), "solver",
                             {{"rtol", rule_.rtol},
                              {"atol", rule_.atol},
                              {"max_iterations", static_cast<double>(rule_.max_iterations)},
                              {"restart", static_cast<double>(options.restart)},
                              {"shadow_vectors", static_cast<double>(options.shadow_vectors)},
                              {"whether there is a preconditioner", preconditioner_ ? 1.0 : 0.0}},
                             [&] {
                                 check_options(rule_, options);
                                 const Index rows = A_.range().global_rows(),
                                             cols = A_.domain().global_rows();
                                 if (rows != cols && !method.takes_rectangular) {
                                     refuse("the operator is ", rows, " x ", cols,
                                            "; this solver needs a square one, and LSMR takes any");
                                 }
                                 if (!method.takes_rectangular)
                                     require_square("solver", A_.range(), A_.domain());
                                 if (preconditioner_) check_preconditioner(*preconditioner_, A_);
                             });
    // Where one rank has a monitor, all must wait for its answer.
    if (is_spread() && A_.range().spread()->peers->any(static_cast<bool>(options.monitor)) &&
        !options.monitor)
        options_.monitor = [](const Progress& /*progress*/) { return true; };
}

template <Scalar T>
Driver<T>::~Driver() {
    // Work in flight still writes to the mapped memory. A fault is the next caller's to report.
    try {
        if (pending_) end_->wait();
    } catch (...) {
    }
}

template <Scalar T>
bool Driver<T>::replayable() const {
    return !options_.monitor && !is_spread() && A_.impl().replayable() &&
           (!preconditioner_ || preconditioner_->impl().replayable());
}

template <Scalar T>
void Driver<T>::require_idle(const char* call) const {
    if (is_busy_) {
        refuse(call, ": this solver is in the middle of a solve, so its monitor and its operators ",
               "cannot use it; make a second solver");
    }
}

template <Scalar T>
std::size_t Driver<T>::stored_bytes() const {
    return workspace_bytes_ + (preconditioner_ ? preconditioner_->stored_bytes() : 0);
}

template <Scalar T>
void Driver<T>::refresh() {
    require_idle("refresh");
    A_.refresh();
    if (preconditioner_) preconditioner_->refresh();
}

template <Scalar T>
void Driver<T>::prepare(Op op, Index columns) {
    if (op != Op::none) refuse("apply: a solver has no transposed product");
    require_idle("apply");
    collect();
    A_.prepare(Op::none, columns);
    if (rule_.has_entries)
        AccurateResiduals<T>::of(A_, Op::none)->prepare_residual(Op::none, columns);
    if (preconditioner_) preconditioner_->prepare(Op::none, columns);
    const auto diagonal = preconditioner_ ? preconditioner_->impl().as_diagonal() : std::nullopt;
    const auto folded = diagonal ? kernels::Diagonal<T>{*diagonal} : kernels::Diagonal<T>{};
    if (cycles_ && cycles_->system().count == columns &&
        cycles_->system().diagonal.entries.data == folded.entries.data)
        return;

    graphs_.clear();
    cycles_.reset();
    const std::size_t before = A_.device().memory_use().bytes;
    cycles_ = std::make_unique<Cycles<T>>(
        method_, Problem<T>{A_, diagonal ? std::nullopt : preconditioner_, folded, options_, rule_},
        columns, signals(), replayable());
    workspace_bytes_ = A_.device().memory_use().bytes - before;
}

template <Scalar T>
void Driver<T>::launch(const View<const T>& b, const View<T>& x, Purpose purpose) {
    is_busy_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> leave(&is_busy_,
                                                       [](bool* busy) { *busy = false; });
    if (Interruption* interruption = Interruption::active())
        interruption->watch({signals_, &signals()->stop});

    const auto work = [this, b, x, purpose] {
        const Recording::Part data_dependent;
        // A diagonal preconditioner is never applied: the passes read its entries.
        if (preconditioner_) const Applying<T> noted(*preconditioner_, Op::none, b.cols());
        cycles_->queue(b, x, purpose);
    };
    if (!replayable() || Backend::of(A_.device()).in_graph()) return work();
    const Operands current{b.data(),
                           x.data(),
                           {b.row_stride(), b.col_stride()},
                           {x.row_stride(), x.col_stride()},
                           purpose};
    for (const auto& [operands, graph] : graphs_) {
        if (operands == current) return graph.launch();
    }
    // An unusual layout may need scratch space, which a product cannot get inside the graph.
    if (x.row_stride() != 1 || reinterpret_cast<std::uintptr_t>(x.data()) % 16 != 0)
        A_.apply(x, cycles_->system().r);
    if (graphs_.size() == graphs_kept) graphs_.pop_back();
    graphs_.emplace_front(current, kernels::Graph(A_.device(), work)).second.launch();
}

template <Scalar T>
auto Driver<T>::start(const View<const T>& b, const View<T>& x) -> FutureReport {
    const Collective checked(A_.range(), "solve", {columns_alike(b.cols())}, [&] {
        require_operand("solve", "b", b, A_.device(), A_.rows(), b.cols());
        require_operand("solve", "x", x, A_.device(), A_.cols(), b.cols());
        require_apart("solve", "b and x", b, x);
        Backend::of(A_.device()).forbid_in_graph("start a solve that reports");
        require_idle("solve");
        collect();
        // From here on a request to stop is meant for this solve, however long it takes to prepare.
        signals()->reset();
        if (b.cols() > 0) prepare(Op::none, b.cols());
    });
    auto report = std::make_shared<std::optional<Report>>();
    if (b.cols() == 0) {
        report->emplace();
        return report;
    }
    launch(b, x, Purpose::solve);
    end_->place();
    return pending_ = report;
}

template <Scalar T>
void Driver<T>::collect() {
    if (!pending_) return;
    Backend::of(A_.device()).forbid_in_graph("wait for a solve");
    end_->wait();
    *pending_ = cycles_->report();
    pending_.reset();
}

template <Scalar T>
void Driver<T>::apply(const Product<T>& product) {
    if (options_.monitor) signals()->reset();
    if (overwrites(product) && product.y.row_stride() == 1)
        return launch(product.x, product.y, Purpose::product);
    launch(product.x, cycles_->spare(), Purpose::product);
    Blending<T>::blend(product.alpha, cycles_->spare(), product.beta, product.y);
}

template <Scalar T>
Progress Driver<T>::progress() const {
    return {peek(signals()->progress.iterations), peek(signals()->progress.residual)};
}

KRYLITH_INSTANTIATE_CLASS(Driver);

}  // namespace krylith::detail
