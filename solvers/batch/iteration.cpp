#include "solvers/batch/iteration.hpp"

#include "device/backend.hpp"
#include "solvers/batch/methods.hpp"
#include "solvers/batch/refiner.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Restarts of the method, each from the true residual, for as long as that falls or the error
/// does.
template <class T>
KRYLITH_FUNCTION batch::SystemReport solve_system(const BatchJob<T>& job, Index system,
                                                  Number<T>* values, Number<T>* work) {
    using N = Number<T>;
    SystemThreads threads;
    const BatchView& layout = job.layout;
    const int rows = layout.rows;
    N* x = &job.x(0, system);
    const N* given = &job.values(0, system);
    // Several loads are under way before the first is needed.
    constexpr int at_once = 4;
    for (int first = threads.rank(); first < layout.entries; first += at_once * threads.size()) {
        N loaded[at_once];
        for (int b = 0, k = first; b < at_once; ++b, k += threads.size())
            loaded[b] = k < layout.entries ? stream(given + k) : N(0);
        for (int b = 0, k = first; b < at_once; ++b, k += threads.size()) {
            if (k < layout.entries) values[layout.slots[k]] = conj_if(job.conjugate, loaded[b]);
        }
    }
    const SystemJudge<T> judge(threads, job, system);
    if (judge.b_norm() == 0) {
        threads.each(rows, [&](int i) { x[i] = 0; });
        return {0, Status::converged, 0, false, false, 0};
    }
    SystemMethods<T> methods(threads, job, values, work);
    methods.invert_blocks();
    threads.meet();

    N* candidate = methods.correction();
    threads.each(rows, [&](int i) { candidate[i] = x[i]; });
    const auto value = [&](int slot) { return values[slot]; };
    batch::SystemReport report{NAN, Status::non_finite, 0, false, false, HUGE_VAL};
    SystemRefiner<T> refiner;
    double best = HUGE_VAL;
    Status ending = Status::non_finite;
    while (true) {
        double norm = judge.residual(threads, value, candidate, methods.residual());
        // A little below the goal, so that the true residual seldom asks for another cycle.
        double goal = 0.95 * judge.goal(), unit = judge.scale();
        const bool refines = refiner.has_begun() || (norm <= judge.goal() && judge.surveys());
        const int limit = refines ? job.rule.max_refining_iterations : job.rule.max_iterations;
        if (refines && !refiner.has_begun()) {
            const double error =
                judge.dominance_bound(threads, value, candidate, methods.residual());
            if (error < 1 && error <= judge.target()) {
                threads.each(rows, [&](int i) { x[i] = candidate[i]; });
                return {norm / judge.b_norm(),
                        Status::converged,
                        report.iterations,
                        false,
                        false,
                        error};
            }
        }
        if (refines) {
            if (!refiner.take(threads, judge, value, candidate, x, methods.residual(), rows, norm,
                              ending, report.iterations < limit, report))
                return report;
            norm = refiner.norm;
            goal = refiner.goal;
            unit = refiner.unit;
        } else {
            if (!(norm < best)) break;
            report.residual = (best = norm) / judge.b_norm();
            threads.each(rows, [&](int i) { x[i] = candidate[i]; });
            if (norm <= judge.goal()) {
                report.status = Status::converged;
                return report;
            }
            if (ending == Status::indefinite_operator ||
                ending == Status::indefinite_preconditioner)
                break;
        }
        methods.set_count(refiner.measures() ? 0 : report.iterations,
                          refiner.measures() ? rows + 20 : limit);
        ending = methods.cycle(static_cast<Real<T>>(norm), static_cast<Real<T>>(goal));
        if (!refiner.measures()) report.iterations = methods.iterations();
        threads.each(rows,
                     [&](int i) { candidate[i] = x[i] + N(widen(candidate[i]) * (1 / unit)); });
    }
    const bool has_stalled =
        ending == Status::converged ||
        (ending == Status::iteration_limit && report.iterations < job.rule.max_iterations);
    report.status = has_stalled ? Status::stagnation : ending;
    return report;
}

#ifdef __CUDACC__
template <class T>
struct BatchRoom {
    Number<T>* work;
    Index own_count;
    bool shares_vectors;
    unsigned* ticket;
};

/// Each block takes the next system whenever it has ended one, since they differ in how hard they
/// are. With `AllShared`, the compiler knows where every address lies.
template <class T, bool AllShared>
__global__ __launch_bounds__(most_system_threads) void batch_kernel(
    const __grid_constant__ BatchJob<T> job, const BatchRoom<T> room) {
    extern __shared__ __align__(16) char batch_memory[];
    __shared__ unsigned next;
    await_earlier_kernels();
    auto *shared = reinterpret_cast<Number<T>*>(batch_memory),
         *values = AllShared ? shared : room.work + blockIdx.x * room.own_count;
    auto* work = !AllShared && room.shares_vectors ? shared : values + job.layout.slot_count;
    for (Index system = blockIdx.x; system < job.systems; system = Index{next} + gridDim.x) {
        const batch::SystemReport report = solve_system(job, system, values, work);
        __syncthreads();
        if (threadIdx.x == 0) {
            if (system % 64 == 0 && is_abandoned(job.stop))
                atomicMax(room.ticket, static_cast<unsigned>(job.systems));
            next = atomicAdd(room.ticket, 1);
            job.reports[system] = report;
        }
        __syncthreads();
    }
}
#endif

}  // namespace

template <Scalar T>
BatchIteration<T>::BatchIteration(const Device& device, const BatchView& layout,
                                  const BatchRule& rule)
    : own_count_(layout.slot_count + rule.work_count(layout.rows)),
      work_(device),
      ticket_(device, 1) {
    if (own_count_ > INT32_MAX)
        refuse("batch: a system would need ", own_count_, " numbers of work space; the limit is ",
               INT32_MAX);
    constexpr Index most_work_bytes = Index{1} << 30, host_tasks = 64, own_shared_bytes = 4608;
    blocks_ = host_tasks;
    if constexpr (built_with_cuda) {
        if (device.is_cuda()) {
            const GpuSizes sizes = gpu_sizes(device);
            const Index room = (sizes.shared_bytes - own_shared_bytes) / Index{sizeof(T)};
            shares_values_ = own_count_ <= room;
            shares_vectors_ = rule.work_count(layout.rows) <= room;
            shared_count_ = shares_values_    ? own_count_
                            : shares_vectors_ ? rule.work_count(layout.rows)
                                              : 0;
            own_count_ -= shared_count_;
            // With two rows for each thread, the sums over the block cost no more than the
            // products.
            threads_ = std::clamp<int>(std::bit_ceil<unsigned>((layout.rows + 1) / 2), warp_lanes,
                                       most_system_threads);
            const Index by_memory =
                (sizes.shared_bytes + 1024) / (shared_count_ * Index{sizeof(T)} + own_shared_bytes);
            blocks_ = sizes.multiprocessors * std::clamp<Index>(by_memory, 1, 1024 / threads_);
        }
    }
    blocks_ = std::clamp<Index>(most_work_bytes / (own_count_ * Index{sizeof(T)} + 1), 1, blocks_);
}

template <Scalar T>
void BatchIteration<T>::run(const BatchJob<T>& job) {
    const Device& device = work_.device();
    const Index blocks = std::min(blocks_, job.systems);
    if (work_.size() < blocks * own_count_) work_ = Values<T>(device, blocks * own_count_);
    Number<T>* work = work_.data();
    ticket_.clear();
    if (device.is_cuda()) {
#ifdef __CUDACC__
        launch(device, shares_values_ ? batch_kernel<T, true> : batch_kernel<T, false>,
               {blocks, 1, threads_, static_cast<int>(shared_count_ * sizeof(T))}, job,
               BatchRoom<T>{work, own_count_, shares_vectors_, ticket_.data()});
#endif
        return;
    }
    const auto task = [&](Index k) {
        Number<T>* values = work + k * own_count_;
        for (Index system = k; system < job.systems && !is_abandoned(job.stop); system += blocks)
            job.reports[system] = solve_system(job, system, values, values + job.layout.slot_count);
    };
    run_on_host(blocks, task,
                job.systems > 2 * blocks ? TaskLength::long_ones : TaskLength::unknown);
}

template <Scalar T>
std::string BatchIteration<T>::describe() const {
    if (!work_.device().is_cuda()) return "a thread takes a system";
    return text(threads_, " threads take a system, with ",
                shares_values_    ? "its values and vectors"
                : shares_vectors_ ? "its vectors"
                                  : "nothing",
                " in shared memory");
}

KRYLITH_INSTANTIATE_CLASS(BatchIteration);

}  // namespace krylith::detail
