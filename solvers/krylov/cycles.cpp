#include "solvers/krylov/cycles.hpp"

#include <algorithm>

#include <krylith/algebra.hpp>

#include "device/build.hpp"
#include "solvers/krylov/referee.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct Outcome {
    Status status;
    Index iterations;
    double residual;
};

struct Columns {
    Column* columns;
    Index count;

    KRYLITH_FUNCTION Referee referee(Index j) const { return Referee(columns[j]); }
};

template <class T>
struct MeasureRhs : Columns {
    Elements<const T> b;
    StopRule rule;
    double* history;
    bool from_zero;

    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(b(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        referee(j).start(rule, sum.root(),
                         history == nullptr ? nullptr : history + j * (rule.max_iterations + 1));
        if (from_zero) referee(j).judge(sum.root());
    }
};

/// Also gives a zero column of b its zero column of x.
template <class T>
struct InspectIterate : Columns {
    Elements<T> x;
    bool clears = false;

    KRYLITH_FUNCTION bool begin(Index j) {
        clears = referee(j).has_zero_rhs();
        return !referee(j).done();
    }
    KRYLITH_FUNCTION Largest<int> operator()(Index i, Index j) const {
        if (clears) x(i, j) = 0;
        return {is_finite(x(i, j)) ? 0 : 1};
    }
    KRYLITH_FUNCTION void finish(Index j, Largest<int> faults) const {
        referee(j).note_iterate(faults.value == 0);
    }
};

/// r holds A x, and becomes b - A x.
template <class T>
struct JudgeResidual : Columns {
    Elements<const T> b;
    Elements<T> r;

    KRYLITH_FUNCTION bool begin(Index j) const { return !referee(j).done(); }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(r(i, j) = b(i, j) - r(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        referee(j).judge(sum.root());
    }
};

template <class T>
struct SaveOrRestore : Columns {
    Elements<T> x, saved;
    bool restores = false;

    KRYLITH_FUNCTION bool begin(Index j) {
        restores = referee(j).restores_x();
        return restores || referee(j).saves_x();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        (restores ? x : saved)(i, j) = (restores ? saved : x)(i, j);
    }
};

/// x times random weights between -1 and 1.
template <class T>
struct MakeProbe : Columns {
    Elements<const T> x;
    Elements<T> probe;
    Index first_row, seed = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        seed = (Index{referee(j).probes()} << 40) + first_row;
        return referee(j).unconfirmed();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        probe(i, j) = times(x(i, j), static_cast<double>(scramble(i + seed) >> 40) * 0x1p-23 - 1);
    }
};

template <class T>
struct ConfirmResidual : Columns {
    Elements<const T> image;

    KRYLITH_FUNCTION bool begin(Index j) const { return referee(j).unconfirmed(); }
    KRYLITH_FUNCTION SumOfSquares operator()(Index i, Index j) const {
        return SumOfSquares::of(image(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, const SumOfSquares& sum) const {
        referee(j).confirm(sum.root());
    }
};

/// The test of a solve's outermost loop, which leaves the outcomes for the host when it ends.
struct AnyUnfinished : Columns {
    Outcome* outcomes;
    Signals* signals;

    KRYLITH_FUNCTION bool operator()() const {
        for (Index j = 0; j < count; ++j) {
            if (!referee(j).done()) return true;
        }
        for (Index j = 0; j < count; ++j) {
            outcomes[j] = {referee(j).status(), columns[j].iterations(),
                           referee(j).relative_residual()};
        }
        post(signals->ended, 1);
        return false;
    }
};

struct AnyUnconfirmed : Columns {
    KRYLITH_FUNCTION bool operator()() const {
        bool any = false;
        for (Index j = 0; j < count; ++j) any = any || referee(j).unconfirmed();
        return any;
    }
};

/// The tests of a product's loops: does any column that cannot be taken on trust go on, or restart?
struct AnyUntrusted : Columns {
    bool restarting;

    KRYLITH_FUNCTION bool operator()() const {
        bool any = false;
        for (Index j = 0; j < count; ++j) {
            referee(j).trust();
            any = any || (restarting ? referee(j).awaits_judgement() : !referee(j).done());
        }
        return any;
    }
};

struct PostProgress : Columns {
    Signals* signals;

    KRYLITH_FUNCTION void operator()(Index /*only*/) const {
        Progress largest{-1, 0};
        for (Index j = 0; j < count; ++j) {
            if (!columns[j].in_cycle()) continue;
            if (columns[j].iterations() > largest.iterations)
                largest.iterations = columns[j].iterations();
            largest.residual = std::fmax(largest.residual, referee(j).relative_estimate());
        }
        if (largest.iterations < 0) return;
        post(signals->progress.iterations, largest.iterations);
        post(signals->progress.residual, largest.residual);
    }
};

/// The test of a method's own loop. With signals, it reports progress and heeds a request to stop.
struct AnyIterating : PostProgress {
    KRYLITH_FUNCTION bool operator()() const {
        const bool stop = signals != nullptr && peek(signals->stop) != 0;
        bool any = false;
        for (Index j = 0; j < count; ++j) {
            if (stop) columns[j].end_cycle(Status::stopped);
            any = any || columns[j].iterating();
        }
        if (signals != nullptr) PostProgress::operator()(0);
        return any;
    }
};

/// A pass of a WHILE node costs as much as moving some 20 MB, so cheap iterations share one. Those
/// that follow the last are wasted, so they are not risked on a preconditioner of unknown cost.
template <Scalar T>
int unroll_for(const Problem<T>& problem, Index count, bool recorded) {
    constexpr std::size_t bytes_per_pass = std::size_t{1} << 30;
    if (!recorded || problem.preconditioner || !problem.A.device().is_cuda()) return 1;
    const std::size_t bytes = problem.A.stored_bytes() +
                              10 * static_cast<std::size_t>(problem.A.rows() * count) * sizeof(T);
    const auto cheap = static_cast<Index>(bytes_per_pass / (bytes + 1));
    return static_cast<int>(std::clamp<Index>(std::min(cheap, problem.rule.max_iterations), 1, 8));
}

Index history_size(const StopRule& rule, Index count) {
    return checked_product(count, std::min<Index>(rule.max_iterations, INT64_MAX - 1) + 1);
}

}  // namespace

template <Scalar T>
Cycles<T>::Cycles(MethodRecipe<T> method, const Problem<T>& problem, Index count, Signals* signals,
                  bool recorded)
    : rule_(problem.rule),
      signals_(signals),
      unroll_(unroll_for(problem, count, recorded)),
      r_(problem.A.range(), count),
      spare_(problem.A.domain(), count),
      columns_(r_.device(), count),
      history_(r_.device(), problem.options.history ? history_size(rule_, count) : 0),
      outcomes_(allocate_mapped(r_.device(), static_cast<std::size_t>(count) * sizeof(Outcome))),
      system_{problem.A,
              problem.preconditioner,
              problem.diagonal,
              problem.options,
              problem.A.range(),
              count,
              columns_.data(),
              r_,
              [this](const std::function<void()>& iteration, int length) {
                  iterate(iteration, length);
              }},
      method_(method.make(system_)) {}

template <Scalar T>
Cycles<T>::~Cycles() = default;

template <Scalar T>
void Cycles<T>::iterate(const std::function<void()>& iteration, int length) {
    const auto& monitor = system_.options.monitor;
    const PostProgress progress{{columns_.data(), columns_.size()},
                                purpose_ == Purpose::solve || monitor ? signals_ : nullptr};
    int repeats = unroll_;
    while (length % repeats != 0) --repeats;
    repeat_while(r_.device(), AnyIterating{progress}, [&] {
        for (int k = 0; k < repeats; ++k) iteration();
        if (monitor) {
            for_each(r_.device(), 1, progress);
            r_.device().synchronize();
            together(system_.space, [&] {
                if (!monitor(Progress(signals_->progress)))
                    post(system_.space.spread() ? signals_->own_wish_to_stop : signals_->stop, 1);
            });
        }
        if (system_.space.spread() && progress.signals != nullptr) agree_on_stop();
    });
}

/// It costs a reduction, so without a monitor the ranks ask each other only now and then.
template <Scalar T>
void Cycles<T>::agree_on_stop() {
    if (!system_.options.monitor && ++passes_ % 32 != 0) return;
    if (system_.space.spread()->peers->any(peek(signals_->own_wish_to_stop) != 0))
        post(signals_->stop, 1);
}

template <Scalar T>
void Cycles<T>::judge(const View<const T>& b, const View<const T>& x) {
    system_.A.apply(x, r_);
    reduce(system_.space, system_.count,
           JudgeResidual<T>{{columns_.data(), columns_.size()}, b, r_});
}

template <Scalar T>
void Cycles<T>::queue_solve(const View<const T>& b, const View<T>& x) {
    const Columns columns{columns_.data(), columns_.size()};
    const Operator<T>& A = system_.A;
    repeat_while(A.device(),
                 AnyUnfinished{columns, static_cast<Outcome*>(outcomes_.get()), signals_}, [&] {
                     reduce(A.domain(), columns.count, InspectIterate<T>{columns, x});
                     judge(b, x);
                     for_each(A.domain(), columns.count, SaveOrRestore<T>{columns, x, spare_});
                     method_->cycle(system_, x);
                     // This comes after the cycle, which needs r.
                     repeat_while(A.device(), AnyUnconfirmed{columns}, [&] {
                         for_each(A.domain(), columns.count,
                                  MakeProbe<T>{columns, x, spare_, A.domain().first_row()});
                         A.apply(spare_, r_);
                         reduce(A.range(), columns.count, ConfirmResidual<T>{columns, r_});
                     });
                 });
}

template <Scalar T>
void Cycles<T>::queue_product(const View<const T>& b, const View<T>& x) {
    const Columns columns{columns_.data(), columns_.size()};
    fill(x, 0);
    copy(b, r_);
    repeat_while(r_.device(), AnyUntrusted{columns, false}, [&] {
        method_->cycle(system_, x);
        repeat_while(r_.device(), AnyUntrusted{columns, true}, [&] { judge(b, x); });
    });
}

template <Scalar T>
void Cycles<T>::queue(const View<const T>& b, const View<T>& x, Purpose purpose) {
    purpose_ = purpose;
    reduce(system_.space, system_.count,
           MeasureRhs<T>{{columns_.data(), columns_.size()},
                         b,
                         rule_,
                         history_.data(),
                         purpose == Purpose::product});
    purpose == Purpose::solve ? queue_solve(b, x) : queue_product(b, x);
}

template <Scalar T>
Report Cycles<T>::report() const {
    Report report;
    for (Index j = 0; j < system_.count; ++j) {
        const auto [status, iterations, residual] = static_cast<const Outcome*>(outcomes_.get())[j];
        std::vector<double> history;
        if (system_.options.history) {
            history.resize(static_cast<std::size_t>(iterations + 1));
            download(r_.device(), {history.data(), history_.data() + j * (rule_.max_iterations + 1),
                                   history.size() * sizeof(double)});
        }
        report.columns.push_back({status, iterations, residual, std::move(history)});
        // A least-squares solution must not hide another column's failure.
        const bool replaces = report.converged() || (report.status == Status::least_squares &&
                                                     status != Status::converged);
        if (replaces) report.status = status;
        report.iterations = std::max(report.iterations, iterations);
        if (residual > report.residual || std::isnan(residual)) report.residual = residual;
    }
    return report;
}

KRYLITH_INSTANTIATE_CLASS(Cycles);

}  // namespace krylith::detail
