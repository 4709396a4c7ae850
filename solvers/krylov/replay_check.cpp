#include "solvers/krylov/replay_check.hpp"

#include <limits>

#include <krylith/algebra.hpp>
#include <krylith/kernels/loop.hpp>
#include <krylith/solver.hpp>

#include "device/backend.hpp"

namespace krylith::detail {
namespace {

template <Scalar T>
class ReplayTrial {
public:
    ReplayTrial(const Operator<T>& A, Index columns)
        : A_(A),
          x_(A.domain(), columns),
          direct_(A.range(), columns),
          replayed_(A.range(), columns) {
        // This call also lets a framework do what it does only at a kernel's first launch.
        Algebra<T>::fill_randomly(x_);
        A.apply(x_, direct_);
        A.apply(x_, replayed_);
        axpby(-1, direct_, 1, replayed_);
        // Atomic sums in a lower precision differ from call to call by more than our own rounding.
        const auto sizes = norm(direct_), spreads = norm(replayed_);
        for (std::size_t j = 0; j < sizes.size(); ++j)
            allowed_.push_back(std::sqrt(std::numeric_limits<Real<T>>::epsilon()) * sizes[j] +
                               10 * std::min<double>(spreads[j], 1e-4 * sizes[j]));
    }

    /// Empty if there is none.
    std::string fault() {
        // Work that escapes the recording runs at once, and so on another x than the replay's.
        fill(x_, 0);
        std::optional<kernels::Graph> graph;
        try {
            graph.emplace(A_.device(), [&] { A_.apply(x_, replayed_); });
        } catch (const std::exception& failure) {
            if (!Backend::of(A_.device()).has_spoilt_recording()) throw;
            return text("it cannot be recorded, as when it waits or allocates: ", failure.what());
        }
        if (Backend::of(A_.device()).has_recorded_nothing())
            return "it queued no work on the device's stream while that recorded";
        Algebra<T>::fill_randomly(x_);
        fill(replayed_, std::numeric_limits<Real<T>>::quiet_NaN());
        graph->launch();
        axpby(-1, direct_, 1, replayed_);
        const auto differences = norm(replayed_);
        for (std::size_t j = 0; j < allowed_.size(); ++j) {
            if (std::isfinite(allowed_[j]) && !(differences[j] <= allowed_[j]))
                return "its replay differs from a direct call, as when some of its work goes to "
                       "another stream or changes from call to call";
        }
        return "";
    }

private:
    const Operator<T>& A_;
    MultiVector<T> x_, direct_, replayed_;
    std::vector<double> allowed_;
};

template <Scalar T>
void check_replay(const Operator<T>& A, Index columns) {
    bool& has_replayed = Handles::inversion(A.impl()).has_replayed;
    if (has_replayed || !A.device().is_cuda() || !A.impl().replayable() || A.rows() == 0) return;
    Backend& backend = Backend::of(A.device());
    const ProductScope scope;
    ReplayTrial<T> trial(A, columns);
    std::string fault = trial.fault();
    if (!fault.empty() && !backend.records_own_stream() && backend.record_own_stream(true)) {
        fault = trial.fault();
        backend.record_own_stream(fault.empty());
    }
    has_replayed = fault.empty();
    if (has_replayed) return;
    backend.await_all_streams();
    refuse(name_of(A), " is said to be replayable, but ", fault,
           "; queue all its work on the device's stream, which must not be CUDA's default one, or "
           "do not call it replayable");
}

}  // namespace

void check_replays(const AnyOperator& root, Index columns) {
    for (const AnyOperator& part : Tree::all(root, &Inversion::calls_user))
        std::visit([&](const auto& op) { check_replay(op, columns); }, part);
}

}  // namespace krylith::detail
