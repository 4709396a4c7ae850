#include "solvers/krylov/restarts.hpp"

#include <algorithm>

#include <krylith/algebra.hpp>
#include <krylith/interruption.hpp>

#include "device/backend.hpp"
#include "solvers/krylov/loop_tests.hpp"
#include "solvers/krylov/surveys.hpp"
#include "solvers/krylov/whole_products.hpp"
#include "vectors/residual.hpp"

namespace krylith::detail {

using namespace kernels;
using namespace verdicts;

namespace {

struct StoreRule {
    StopRule rule;
    StopRule* place;

    KRYLITH_FUNCTION void operator()(Index /*only*/) const { *place = rule; }
};

/// A pass of a WHILE node costs as much as moving some 20 MB, so cheap iterations share one. Those
/// that follow the last are wasted, so they are not risked on a preconditioner of unknown cost.
template <Scalar T>
int unroll_for(const Problem<T>& problem, Index count) {
    constexpr std::size_t bytes_per_pass = std::size_t{1} << 30;
    if (problem.applied_preconditioner() || problem.A.range().distribution() ||
        !problem.A.device().is_cuda())
        return 1;
    const std::size_t bytes = problem.A.stored_bytes() +
                              10 * static_cast<std::size_t>(problem.A.rows() * count) * sizeof(T);
    const auto cheap = static_cast<Index>(bytes_per_pass / (bytes + 1));
    return static_cast<int>(std::clamp<Index>(std::min(cheap, problem.rule.max_iterations), 1, 8));
}

/// The solvers in one graph all heed its first one's flag, which lives as long as the graph is
/// good.
int* abandon_flag(Signals* own) {
    Recording* recording = Recording::active();
    if (recording == nullptr) return &own->stop;
    if (recording->abandon_flag == nullptr) recording->abandon_flag = &own->stop;
    return recording->abandon_flag;
}

Index history_size(Index limit, Index count) {
    return checked_product(count, std::min<Index>(limit, INT64_MAX - 1) + 1);
}

}  // namespace

template <Scalar T>
Restarts<T>::Restarts(MethodRecipe<T> method, const Problem<T>& problem, Index count,
                      Signals* signals, bool recorded)
    : A_(problem.A),
      has_entries_(problem.rule.has_entries),
      fits_(problem.rule.fits),
      preconditioner_(problem.preconditioner),
      longest_history_(problem.longest_history),
      rules_(problem.A.device(), 2),
      signals_(signals),
      unroll_(recorded ? unroll_for(problem, count) : 1),
      stride_(unroll_for(problem, count)),
      r_(problem.A.range(), count),
      spare_(problem.A.domain(), count),
      anchor_(problem.A.domain(), count),
      like_r_(problem.A.range(), fits_ || !has_entries_ ? count : 0),
      like_x_(problem.A.domain(), fits_ || !has_entries_ ? count : 0),
      preconditioned_normal_(problem.A.domain(), fits_ && preconditioner_ ? count : 0),
      columns_(r_.device(), count),
      assessments_(r_.device(), count),
      profiles_(r_.device(), checked_product(std::max(r_.rows(), spare_.rows()), count)),
      history_(r_.device(), problem.options.history ? history_size(longest_history_, count) : 0),
      history_link_(problem.options.history ? Backend::of(r_.device()).open_link() : nullptr),
      boosts_(r_.device(), count),
      unit_norms_(r_.device(), count),
      outcomes_(allocate_mapped(r_.device(), static_cast<std::size_t>(count) * sizeof(Outcome))),
      tallies_(r_.device(), method.name == nullptr ? count : 0),
      miscounted_(method.name == nullptr ? allocate_mapped(r_.device(), sizeof(int)) : nullptr),
      recipe_(method),
      system_{problem.may_hold_solver
                  ? Operator<T>(std::make_shared<WholeProducts<T>>(
                        problem.A, [this] { return purpose_ == Purpose::solve; }))
                  : problem.A,
              problem.applied_preconditioner(),
              problem.diagonal,
              problem.options,
              problem.A.range(),
              count,
              columns_.data(),
              r_,
              [this](const std::function<void()>& iteration, int length) {
                  iterate(iteration, length);
              },
              [this](Index j) { note_question(j); }},
      method_(method.make(system_)) {
    set_rule(Purpose::product, problem.rule);
}

template <Scalar T>
void Restarts<T>::set_rule(Purpose purpose, StopRule rule) {
    const auto place = static_cast<int>(purpose);
    if (purpose == Purpose::product) {
        rule.has_entries = rule.scaled = false;
        rule.etol = 0;
    }
    if (sent_[place] == rule) return;
    for_each(r_.device(), 1, StoreRule{rule, rules_.data() + place});
    sent_[place] = rule;
}

template <Scalar T>
Restarts<T>::~Restarts() = default;

template <Scalar T>
auto Restarts<T>::columns() const {
    return Columns{columns_.data(), assessments_.data(), columns_.size()};
}

template <Scalar T>
bool Restarts<T>::needs_host() {
    kernels::System<T> rehearsal = system_;
    rehearsal.loop = [](const std::function<void()>& iteration, int /*length*/) { iteration(); };
    columns_.clear();
    purpose_ = Purpose::product;
    bool needs = false;
    try {
        Recording recording;
        const Recording::Scope scope(&recording, &Backend::of(r_.device()));
        const ProductScope inner;
        method_->cycle(rehearsal, spare_);
    } catch (const Error& error) {
        if (error.cause() != Error::Cause::in_graph) throw;
        needs = true;
        unroll_ = 1;
    }
    // The method may count on work vectors that are still zero.
    method_.reset();
    method_ = recipe_.make(system_);
    return needs;
}

template <Scalar T>
void Restarts<T>::note_question(Index j) {
    for_each(r_.device(), 1, NoteQuestion{columns(), {tallies_.data(), miscounted()}, j});
}

template <Scalar T>
void Restarts<T>::cycle(const View<T>& x) {
    if (!miscounted_) return method_->cycle(system_, x);
    const Tallies tallies{tallies_.data(), miscounted()};
    for_each(r_.device(), system_.count, OpenTally{columns(), tallies});
    method_->cycle(system_, x);
    for_each(r_.device(), system_.count, CloseTally{columns(), tallies});
}

template <Scalar T>
void Restarts<T>::iterate(const std::function<void()>& iteration, int length) {
    const auto& monitor = system_.options.monitor;
    const PostProgress progress{columns(),
                                purpose_ == Purpose::solve || monitor ? signals_ : nullptr,
                                static_cast<bool>(monitor)};
    int repeats = unroll_;
    while (length % repeats != 0) --repeats;
    const auto pass = [&] {
        for (int k = 0; k < repeats; ++k) iteration();
        if (Interruption::active() != nullptr && !Backend::of(r_.device()).is_capturing())
            Interruption::active()->poll();
        if (monitor) {
            for_each(r_.device(), 1, progress);
            r_.device().synchronize();
            together(system_.space, [&] {
                if (peek(signals_->has_news) != 0 && !monitor(Progress(signals_->progress)))
                    post(system_.space.distribution() ? signals_->own_wish_to_stop : signals_->stop,
                         1);
            });
        }
        if (system_.space.distribution() && progress.signals != nullptr) agree_on_stop();
    };
    const auto any_iterating = [&](int stride) {
        return AnyIterating{progress,
                            abandon_flag_,
                            repeats,
                            stride,
                            {miscounted_ ? tallies_.data() : nullptr, miscounted()}};
    };
    // A restarted method leaves x alone until its cycle ends.
    if (purpose_ == Purpose::product || length > 0)
        return repeat_while(r_.device(), any_iterating(0), pass);
    repeat_while(r_.device(), AnyResumes{columns()}, [&] {
        repeat_while(r_.device(), any_iterating(stride_), pass);
        pass_waypoints(x_.value());
    });
}

template <Scalar T>
void Restarts<T>::pass_waypoints(const View<const T>& x) {
    reduce(system_.A.domain(), system_.count, PassWaypoint<T>{columns(), x, anchor_, stride_});
}

/// It costs a reduction, so without a monitor the ranks ask each other only now and then.
template <Scalar T>
void Restarts<T>::agree_on_stop() {
    if (!system_.options.monitor && ++passes_ % 32 != 0) return;
    if (system_.space.distribution()->communicator->any(peek(signals_->own_wish_to_stop) != 0))
        post(signals_->stop, 1);
}

template <Scalar T>
void Restarts<T>::judge(const View<const T>& b, const View<const T>& x) {
    system_.A.apply(x, r_);
    reduce(system_.space, system_.count, JudgeResidual<T>{columns(), b, r_});
}

template <Scalar T>
void Restarts<T>::probe_profile(const std::function<View<const T>()>& product, const View<T>& probe,
                                double power) {
    for_each(r_.device(), system_.count, StartProfile{columns()});
    repeat_while(r_.device(), AnyAwaitsProfile{columns()}, [&] {
        for_each(probe.space(), system_.count,
                 MakeProfileProbe<T>{columns(), probe, probe.space().first_row()});
        const View<const T> image = product();
        reduce(image.space(), system_.count,
               TakeProfileProbe<T>{columns(), image, {profiles_.data(), image.rows()}, power});
    });
}

/// In each solve, since an operator may change without a word. A least-squares method also needs
/// the sizes of the rows and columns of the operator that it works on, A M.
template <Scalar T>
void Restarts<T>::probe_profiles() {
    const Operator<T>& A = A_;
    const auto& M = preconditioner_;
    const auto rows = [&](bool is_preconditioned) {
        probe_profile(
            [&] {
                if (is_preconditioned) M->apply(anchor_, spare_);
                A.apply(is_preconditioned ? spare_ : anchor_, r_);
                return r_.view();
            },
            anchor_, is_preconditioned || !M || !fits_ ? 1 : 0);
    };
    if (fits_) {
        probe_profile(
            [&] {
                A.apply(r_, anchor_, Op::adjoint);
                if (M) M->apply(anchor_, spare_, Op::adjoint);
                return M ? spare_.view() : anchor_.view();
            },
            r_, 1);
        // M magnifies an error once, where the normal equations do so twice.
        if (M) {
            probe_profile(
                [&] {
                    M->apply(anchor_, spare_);
                    return spare_.view();
                },
                anchor_, 0.5);
        }
        rows(M.has_value());
    }
    if (!has_entries_ && (M || !fits_)) rows(false);
}

template <Scalar T>
void Restarts<T>::measure_normal_residual() {
    reduce(system_.space, system_.count,
           NormaliseResidual<T>{columns(), r_, like_r_, unit_norms_.data()});
    system_.A.apply(like_r_, like_x_, Op::adjoint);
    if (preconditioner_) preconditioner_->apply(like_x_, preconditioned_normal_, Op::adjoint);
    reduce(system_.A.domain(), system_.count,
           MeasureNormalResidual<T>{columns(), preconditioner_ ? preconditioned_normal_ : like_x_,
                                    unit_norms_.data()});
}

/// The loop runs once or not at all.
template <Scalar T>
void Restarts<T>::judge_accurately(const View<const T>& b, const View<const T>& x) {
    const Operator<T>& A = A_;
    const Profiles profiles{profiles_.data(), r_.rows()};
    const bool is_square = same_rows(A.range(), A.domain()) && A.rows() == A.cols();
    const double least_share = std::sqrt(std::numeric_limits<Real<T>>::epsilon()) /
                               std::sqrt(std::max<Index>(A.domain().global_rows(), 1));
    repeat_while(r_.device(), AnyDoubtful{columns(), boosts_.data()}, [&] {
        if (has_entries_) {
            AccurateResiduals<T>::of(A, Op::none)
                ->accurate_residual(
                    {b, x, r_, r_.rows(), system_.count, boosts_.data(), profiles.data, is_square});
        } else {
            for_each(A.domain(), system_.count,
                     MakeTermsProbe<T>{columns(), x, like_x_, A.domain().first_row()});
            A.apply(like_x_, like_r_);
            for_each(A.range(), system_.count, TakeTermsProbe<T>{columns(), like_r_, profiles});
        }
        reduce(A.domain(), system_.count,
               MeasureStep<T>{columns(), x, anchor_, is_square ? profiles : Profiles{}});
        if (fits_) measure_normal_residual();
        reduce(A.range(), system_.count,
               JudgeAccurateResidual<T>{columns(), b, r_, profiles, least_share});
        reduce(A.range(), system_.count,
               DropSolvedRows<T>{columns(), r_, profiles,
                                 static_cast<double>(A.range().global_rows())});
    });
}

template <Scalar T>
void Restarts<T>::compare_halves(const View<const T>& b, const View<const T>& x) {
    const Columns columns = this->columns();
    const Operator<T>& A = A_;
    repeat_while(A.device(), AnyAwaitsHalves{columns}, [&] {
        copy(b, r_);
        for (const bool first : {true, false}) {
            for_each(A.domain(), columns.count,
                     TakeHalf<T>{columns, x, spare_, A.domain().first_row(), first});
            A.apply(-1, spare_, 1, r_);
        }
        reduce(A.range(), columns.count, MeasureHalves<T>{columns, r_});
    });
}

template <Scalar T>
void Restarts<T>::probe(const View<const T>& x, bool for_floor) {
    const Probed probed{columns(), for_floor};
    const Operator<T>& A = A_;
    repeat_while(A.device(), AnyAwaitsProbe{probed, static_cast<Outcome*>(outcomes_.get())}, [&] {
        for_each(A.domain(), probed.count, MakeProbe<T>{probed, x, spare_, A.domain().first_row()});
        A.apply(spare_, r_);
        reduce(A.range(), probed.count, MeasureProbe<T>{probed, r_});
    });
}

template <Scalar T>
void Restarts<T>::queue_solve(const View<const T>& b, const View<T>& x) {
    const Columns columns = this->columns();
    const Space& domain = system_.A.domain();
    x_ = x;
    probe_profiles();
    repeat_while(r_.device(), AnyUnfinished{columns}, [&] {
        reduce(domain, columns.count, InspectIterate<T>{columns, x});
        judge(b, x);
        judge_accurately(b, x);
        for_each(domain, columns.count, KeepIterates<T>{columns, x, spare_, anchor_});
        pass_waypoints(x);
        cycle(x);
        if (has_entries_) return;
        // These come after the cycle, which needs r.
        compare_halves(b, x);
        probe(x, false);
    });
    probe(x, true);
}

template <Scalar T>
void Restarts<T>::queue_product(const View<const T>& b, const View<T>& x) {
    const Columns columns = this->columns();
    for_each(system_.A.domain(), columns.count, StartProduct<T>{columns, x});
    copy(b, r_);
    repeat_while(r_.device(), AnyUntrusted{columns, false}, [&] {
        cycle(x);
        repeat_while(r_.device(), AnyUntrusted{columns, true}, [&] { judge(b, x); });
    });
}

template <Scalar T>
void Restarts<T>::queue(const View<const T>& b, const View<T>& x, Purpose purpose) {
    purpose_ = purpose;
    abandon_flag_ = abandon_flag(signals_);
    reduce(system_.space, system_.count,
           MeasureRhs<T>{columns(), b, rules_.data() + static_cast<int>(purpose), history_.data(),
                         history_.size() / system_.count, purpose == Purpose::product});
    purpose == Purpose::solve ? queue_solve(b, x) : queue_product(b, x);
}

template <Scalar T>
std::vector<Outcome> Restarts<T>::outcomes() const {
    const auto* first = static_cast<const Outcome*>(outcomes_.get());
    return {first, first + system_.count};
}

template <Scalar T>
std::vector<double> Restarts<T>::history(Index column, Index iterations) const {
    if (!system_.options.history) return {};
    std::vector<double> history(static_cast<std::size_t>(iterations + 1));
    history_link_->copy(Direction::to_host,
                        {history.data(), history_.data() + column * (longest_history_ + 1),
                         history.size() * sizeof(double)});
    return history;
}

KRYLITH_INSTANTIATE_CLASS(Restarts);

}  // namespace krylith::detail
