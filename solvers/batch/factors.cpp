#include "solvers/batch/factors.hpp"

#include "blas/batched_lu.hpp"
#include "solvers/batch/judge.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr Index most_factor_bytes = Index{1} << 30;
constexpr int most_refinements = 5;

/// Each system has its matrix, the residual that LU turns into a step, and its x so far.
template <class T>
struct DenseCopies {
    BatchJob<T> job;
    const Index* systems;
    Number<T>* numbers;

    KRYLITH_FUNCTION int rows() const { return job.layout.rows; }
    KRYLITH_FUNCTION Number<T>* matrix(Index k) const {
        return numbers + k * rows() * (rows() + 2);
    }
    KRYLITH_FUNCTION Number<T>* step(Index k) const { return matrix(k) + rows() * rows(); }
    KRYLITH_FUNCTION Number<T> value(Index k, int slot) const {
        return conj_if(job.conjugate, job.values(job.layout.sources[slot], systems[k]));
    }
};

/// Into memory that is zero.
template <class T>
struct ExpandRow : DenseCopies<T> {
    T** addresses;
    Index count;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const int rows = this->rows(), i = static_cast<int>(thread % rows);
        const Index k = thread / rows;
        const BatchView& layout = this->job.layout;
        layout.visit_row(i, [&](int slot) {
            this->matrix(k)[layout.columns[slot] * rows + i] += this->value(k, slot);
        });
        this->step(k)[i] = this->job.b(i, this->systems[k]);
        if (i > 0) return;
        addresses[k] = reinterpret_cast<T*>(this->matrix(k));
        addresses[count + k] = reinterpret_cast<T*>(this->step(k));
    }
};

/// Adds the step, and leaves the residual in its place.
template <class T>
struct JudgeStep : DenseCopies<T> {
    bool has_report;
    int round;

    KRYLITH_FUNCTION void operator()(Index k) const {
        SystemThreads threads;
        const BatchJob<T>& job = this->job;
        const Index system = this->systems[k];
        const int rows = this->rows();
        Number<T>*step = this->step(k), *candidate = step + rows;
        batch::SystemReport report{NAN, Status::breakdown, 0, false, false, HUGE_VAL};
        if (has_report) report = job.reports[system];
        // All have read the report before one writes it.
        threads.meet();
        if (is_right(report)) return;
        const SystemJudge<T> judge(threads, job, system);
        const auto value = [&](int slot) { return this->value(k, slot); };
        const bool is_trivial = judge.b_norm() == 0;
        threads.each(rows, [&](int i) {
            candidate[i] = is_trivial ? Number<T>(0) : candidate[i] + step[i];
        });
        threads.meet();
        batch::SystemReport own{0, Status::converged, report.iterations, true, false, 0};
        if (!is_trivial) weigh(threads, judge, value, candidate, step, own);
        if (!has_report && !is_finite(own.residual)) {
            // The guess stays, and its residual tells a singular matrix from bad input.
            report.residual =
                judge.residual(threads, value, &job.x(0, system), step) / judge.b_norm();
            if (!is_finite(report.residual)) report.status = Status::non_finite;
        } else if (!has_report ||
                   (own.status == Status::converged
                        ? report.status != Status::converged ||
                              own.error_estimate < report.error_estimate
                        : report.status != Status::converged && own.residual < report.residual)) {
            threads.each(rows, [&](int i) { job.x(i, system) = candidate[i]; });
            report = own;
        }
        threads.each(rows,
                     [&](int i) { step[i] = Number<T>(widen(step[i]) * (1 / judge.scale())); });
        if (threads.rank() == 0) job.reports[system] = report;
    }

    /// A step of refinement is the error of the x before it. The residual then replaces the step.
    template <class Value>
    KRYLITH_FUNCTION void weigh(SystemThreads& threads, const SystemJudge<T>& judge, Value value,
                                const Number<T>* x, Number<T>* step,
                                batch::SystemReport& report) const {
        constexpr double epsilon = SystemJudge<T>::epsilon;
        SystemSurvey now{};
        report.error_estimate = HUGE_VAL;
        if (judge.surveys()) {
            now = judge.survey(
                threads, value, x, round > 0, [&](int i) { return step[i]; }, Coverage::all_modes);
            const double error = now.level.value == 0
                                     ? 0
                                     : std::fmin(now.hidden.bound * now.level.value,
                                                 round > 0 ? now.step : HUGE_VAL);
            report.error_estimate = error == 0 ? 0 : std::fmax(error, epsilon);
            if (judge.target() == HUGE_VAL)
                report.error_estimate = std::fmin(report.error_estimate, 1.0);
        }
        const double norm = judge.residual(threads, value, x, step);
        report.residual = norm / judge.b_norm();
        report.misses_target = !(report.error_estimate <= judge.target());
        if (!(norm <= judge.goal()) || now.scaled_excess > 1 ||
            (report.misses_target && !(round > 0 && now.backward_error <= 16 * epsilon))) {
            report.status = Status::stagnation;
            report.misses_target = false;
        }
    }
};

#ifdef __CUDACC__
template <class T>
__global__ void judge_kernel(const __grid_constant__ JudgeStep<T> judge) {
    await_earlier_kernels();
    judge(blockIdx.x);
}
#endif

template <class T>
void judge_steps(const Device& device, Index count, const JudgeStep<T>& judge) {
    if (!device.is_cuda()) return run_on_host(count, judge, length_of_dense_task(judge.rows()));
#ifdef __CUDACC__
    launch(device, judge_kernel<T>, {count, 1, judge.rows() > 64 ? 128 : warp_lanes}, judge);
#endif
}

}  // namespace

template <Scalar T>
void BatchFactors<T>::run(const BatchJob<T>& job, std::span<const Index> systems, bool is_first) {
    const Device& device = numbers_.device();
    const int rows = job.layout.rows;
    const Index each = Index{rows} * (rows + 2), bytes = each * Index{sizeof(T)};
    // The host takes what its caches hold, but enough systems for its threads.
    const Index budget =
        device.is_cuda() ? most_factor_bytes
                         : std::clamp(32 * bytes, most_factor_bytes / 256, most_factor_bytes / 8);
    const Index together = std::clamp<Index>(budget / bytes, 1, std::ssize(systems));
    if (systems_.size() < together) {
        numbers_ = Values<T>(device, together * each);
        pivots_ = Array<int>(device, together * (rows + 1));
        addresses_ = Array<T*>(device, 2 * together);
        systems_ = Array<Index>(device, together);
    }
    const DenseCopies<T> copies{job, systems_.data(), numbers_.data()};
    for (Index first = 0; first < std::ssize(systems); first += together) {
        Interruption::poll_active();
        const Index count = std::min(together, std::ssize(systems) - first);
        const std::span<const Index> own = systems.subspan(first, count);
        upload(device, {systems_.data(), own.data(), own.size_bytes()});
        clear(device, numbers_.data(), count * each * sizeof(T));
        for_each(device, count * rows, ExpandRow<T>{copies, addresses_.data(), count});
        const BatchedLu<T> lu(device, rows, static_cast<int>(count), addresses_.data(),
                              pivots_.data());
        for (int round = 0; round <= most_refinements; ++round) {
            lu.solve(addresses_.data() + count);
            judge_steps(device, count, JudgeStep<T>{copies, !is_first || round > 0, round});
            device.synchronize();
            if (std::ranges::none_of(own, [&](Index k) {
                    const batch::SystemReport& report = job.reports[k];
                    return report.status != Status::non_finite && !is_right(report) &&
                           (report.factored || (round == 0 && !is_first));
                }))
                break;
        }
    }
}

KRYLITH_INSTANTIATE_CLASS(BatchFactors);

}  // namespace krylith::detail
