#include "solvers/batch/factors.hpp"

#include "blas/batched_lu.hpp"
#include "device/build.hpp"
#include "solvers/batch/system.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr Index most_factor_bytes = Index{1} << 30;
constexpr int most_refinements = 3;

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

    KRYLITH_FUNCTION void operator()(Index k) const {
        SystemThreads threads;
        const BatchJob<T>& job = this->job;
        const Index system = this->systems[k];
        const int rows = this->rows();
        Number<T>*step = this->step(k), *candidate = step + rows;
        batch::SystemReport report{NAN, Status::breakdown, 0, false};
        if (has_report) report = job.reports[system];
        if (report.status == Status::converged) return;
        const SystemJudge<T> judge(threads, job, system);
        const auto value = [&](int slot) { return this->value(k, slot); };
        const bool is_trivial = judge.b_norm() == 0;
        threads.each(rows, [&](int i) {
            candidate[i] = is_trivial ? Number<T>(0) : candidate[i] + step[i];
        });
        const double norm = is_trivial ? 0 : judge.residual(threads, value, candidate, step);
        if (!has_report && !is_finite(norm)) {
            // The guess stays, and its residual tells a singular matrix from bad input.
            report.residual =
                judge.residual(threads, value, &job.x(0, system), step) / judge.b_norm();
            if (!is_finite(report.residual)) report.status = Status::non_finite;
        } else if (!has_report || norm / judge.b_norm() < report.residual) {
            threads.each(rows, [&](int i) { job.x(i, system) = candidate[i]; });
            report = {is_trivial ? 0 : norm / judge.b_norm(),
                      norm <= judge.goal() ? Status::converged : Status::stagnation,
                      report.iterations, true};
        }
        threads.each(rows,
                     [&](int i) { step[i] = Number<T>(widen(step[i]) * (1 / judge.scale())); });
        if (threads.rank() == 0) job.reports[system] = report;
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
    if (!device.is_cuda()) return run_on_host(count, std::cref(judge));
#ifdef __CUDACC__
    launch(device, judge_kernel<T>, {count, 1, judge.rows() > 64 ? 128 : warp_lanes}, judge);
#endif
}

}  // namespace

template <Scalar T>
void BatchFactors<T>::run(const BatchJob<T>& job, std::span<const Index> systems, bool is_first) {
    const Device& device = numbers_.device();
    const int rows = job.layout.rows;
    const Index each = Index{rows} * (rows + 2),
                budget = device.is_cuda() ? most_factor_bytes : most_factor_bytes / 256;
    const Index together =
        std::clamp<Index>(budget / (each * Index{sizeof(T)}), 1, std::ssize(systems));
    if (systems_.size() < together) {
        numbers_ = Values<T>(device, together * each);
        pivots_ = Array<int>(device, together * (rows + 1));
        addresses_ = Array<T*>(device, 2 * together);
        systems_ = Array<Index>(device, together);
    }
    const DenseCopies<T> copies{job, systems_.data(), numbers_.data()};
    for (Index first = 0; first < std::ssize(systems); first += together) {
        const Index count = std::min(together, std::ssize(systems) - first);
        const std::span<const Index> own = systems.subspan(first, count);
        upload(device, {systems_.data(), own.data(), own.size_bytes()});
        clear(device, numbers_.data(), count * each * sizeof(T));
        for_each(device, count * rows, ExpandRow<T>{copies, addresses_.data(), count});
        const BatchedLu<T> lu(device, rows, static_cast<int>(count), addresses_.data(),
                              pivots_.data());
        for (int round = 0; round <= most_refinements; ++round) {
            lu.solve(addresses_.data() + count);
            judge_steps(device, count, JudgeStep<T>{copies, !is_first || round > 0});
            device.synchronize();
            if (std::ranges::none_of(
                    own, [&](Index k) { return job.reports[k].status == Status::stagnation; }))
                break;
        }
    }
}

KRYLITH_INSTANTIATE_CLASS(BatchFactors);

}  // namespace krylith::detail
