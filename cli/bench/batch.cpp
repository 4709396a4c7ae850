#include <fmt/format.h>

#include <algorithm>

#include "bench/results.hpp"
#include "cli/bench/batch_data.hpp"
#include "cli/bench/dense_vendor.hpp"
#include "cli/settings.hpp"
#include "cli/world.hpp"

namespace krylith::cli {
namespace {

class BatchBench {
public:
    BatchBench(const Device& device, Results& results, Index rows, Index systems)
        : device_(device),
          results_(results),
          name_(fmt::format("{} systems of {} rows", systems, rows)),
          data_(device, rows, systems),
          all_x_(device, rows * systems),
          x_(device, all_x_.data(), rows, systems) {}

    void time_ours(const std::string& config, Role role) {
        const batch::Solver<double> solver(device_, data_.pattern(), config);
        batch::Report report;
        Result result = timed(
            "krylith " + config, role, [&] { fill(x_, 0); },
            [&] { report = solver.solve(data_.values(), data_.b(), x_); });
        const auto [least, most] =
            std::ranges::minmax(report.systems, {}, &batch::SystemReport::iterations);
        result.iterations = most.iterations;
        result.note = most.iterations == 0
                          ? "by LU"
                          : fmt::format("{} to {} iterations", least.iterations, most.iterations);
        add(result, report.converged() && data_.worst_residual(x_) <= 1.001e-8);
    }

    /// Its conversion and set-up are not timed, and only the residual of the whole must meet the
    /// tolerance.
    void time_as_one_system() {
        unless_too_large("one block-diagonal system", [&](const std::string& method) {
            const Solver<double> solver = build(data_.block_diagonal(), "bicgstab(pc=jacobi)");
            const View<const double> b(device_, data_.b().data(), all_x_.rows());
            Report report;
            Result result = timed(
                method, Role::baseline, [&] { fill(x_, 0); },
                [&] { report = solver.solve(b, all_x_); });
            result.iterations = report.iterations;
            result.note = fmt::format("{} iterations", report.iterations);
            add(result, report.converged());
        });
    }

    /// Making the dense matrices is not timed.
    void time_cublas() {
        if constexpr (with_cuda) {
            unless_too_large("cublas batched lu", [&](const std::string& method) {
                MultiVector<double> dense(device_, data_.rows() * data_.rows(), x_.cols());
                const auto prepare = [&] {
                    data_.write_dense(dense);
                    copy(data_.b(), x_);
                };
                const Result result =
                    timed(method, Role::baseline, prepare, cublas_batched_lu(dense, x_));
                add(result, data_.worst_residual(x_) <= 1e-8);
            });
        }
    }

private:
    /// What takes seconds runs once.
    Result timed(const std::string& method, Role role, const std::function<void()>& prepare,
                 const std::function<void()>& solve) {
        results_.announce(name_ + ": " + method);
        const auto once = [&] {
            prepare();
            return 1e6 * wall_seconds(device_, solve);
        };
        const double first = once();
        return {name_, "batch", method, role,
                first > 2e6 ? Timing{first, NAN} : median_of_batches(once)};
    }
    void add(Result result, bool is_right) {
        if (!is_right) {
            result.timing.reset();
            result.note = wrong_result;
        }
        results_.add(std::move(result));
    }
    void unless_too_large(const std::string& method,
                          const std::function<void(const std::string&)>& work) {
        try {
            work(method);
        } catch (const Error& error) {
            if (error.kind() == Error::Kind::device) throw;
            results_.add({.matrix = name_,
                          .task = "batch",
                          .method = method,
                          .role = Role::baseline,
                          .note = error.what()});
        }
        device_.trim();
    }

    const Device& device_;
    Results& results_;
    std::string name_;
    BatchData data_;
    MultiVector<double> all_x_;
    View<double> x_;
};

}  // namespace

int run_bench_batch(const Settings& settings) {
    require_one_rank("bench batch");
    const Device device = open_device(settings.device);
    Results results(settings.output(), device);
    for (const Index rows : settings.rows) {
        for (const Index systems : settings.systems) {
            BatchBench bench(device, results, rows, systems);
            bench.time_ours("auto", Role::ours);
            for (const std::string& config : settings.configs) bench.time_ours(config, Role::other);
            bench.time_as_one_system();
            if (device.is_cuda()) bench.time_cublas();
        }
    }
    return results.print("Batches") ? done : device_fault;
}

}  // namespace krylith::cli
