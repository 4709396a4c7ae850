#include <fmt/core.h>

#include <krylith/eigen.hpp>

#include "cli/bench/textbook.hpp"
#include "cli/bench/vendor.hpp"
#include "cli/bench/workload.hpp"
#include "cli/generate.hpp"
#include "cli/solvers.hpp"

namespace krylith::cli {
namespace {

/// Tight enough that the stop test, though it is on, rarely ends a solve before its limit.
constexpr double tolerance = 1e-12;

class SolveBench {
public:
    SolveBench(const Settings& settings, const Device& device, Results& results, Input& input)
        : settings_(settings),
          device_(device),
          results_(results),
          name_(input.name()),
          host_(load_sparse<double>(input)),
          csr_(to_device(device, host_, Format::csr)),
          host_b_(hashed_block<double>(host_.rows(), 1)),
          b_(to_multivector(device, host_b_)),
          x_(zeros_like(b_)) {
        if (host_.rows() != host_.cols() || host_.nonZeros() == 0) {
            detail::refuse(name_, " is ", host_.rows(), " x ", host_.cols(), " with ",
                           host_.nonZeros(), " entries; expected a square matrix with entries");
        }
    }

    void run(const std::string& method) {
        const Budget limit{method == "gmres" ? 4 * gmres_restart : 100, tolerance};
        time(method, "krylith", Role::ours, [&]() -> TimedSolve {
            const Solver<double> solver =
                make_solver({method, "none"}, to_device(device_, csr_.arrays(), settings_.format),
                            {.rtol = limit.residual, .max_iterations = limit.iterations});
            return [solver](const View<const double>& b, const View<double>& x) {
                const Report report = solver.solve(b, x);
                return Budget{report.iterations, report.residual};
            };
        });
        time(method, device_.is_cuda() ? "textbook cusparse, cublas" : "textbook eigen",
             Role::baseline, [&] { return textbook_loop(method, csr_, limit); });
        if constexpr (with_cuda) {
            if (method == "cg" && device_.is_cuda()) {
                time(method, "vendor calls in a graph", Role::other,
                     [&] { return vendor_graph_cg(csr_, limit); });
            }
        }
    }

private:
    void time(const std::string& task, const std::string& method, Role role,
              const std::function<TimedSolve()>& set_up) {
        results_.announce(fmt::format("{}, {}: {}", name_, task, method));
        Result result{name_, task, method, role};
        TimedSolve solve;
        // The first round also loads the kernels and grows the memory pool.
        for (int round = 0; round < 2; ++round) {
            solve = nullptr;
            result.setup_seconds = wall_seconds(device_, [&] { solve = set_up(); });
        }
        Budget reached{};
        const Timing timing = median_of_batches([&] {
            fill(x_, 0);
            const double seconds = wall_seconds(device_, [&] { reached = solve(b_, x_); });
            return 1e6 * seconds / static_cast<double>(std::max<Index>(reached.iterations, 1));
        });
        const double residual =
            (host_b_ - reference_product<double>(host_, Op::none, to_eigen(x_)).y).norm() /
            host_b_.norm();
        if (reached.iterations == 0 || !std::isfinite(reached.residual)) {
            result.note = "the method does not suit this matrix";
        } else if (std::abs(residual - reached.residual) <= 1e-3 * residual + 1e-7) {
            result.timing = timing;
            result.note = fmt::format("residual {:.3e} after {}", residual, reached.iterations);
        } else {
            result.note = wrong_result;
        }
        results_.add(std::move(result));
    }

    const Settings& settings_;
    const Device& device_;
    Results& results_;
    std::string name_;
    HostMatrix<double> host_;
    CsrMatrix<double> csr_;
    HostBlock<double> host_b_;
    MultiVector<double> b_, x_;
};

}  // namespace

int run_bench_solve(const Settings& settings) {
    using Names = std::vector<std::string>;
    const Device device = open_device(settings.device);
    const Names defaults = device.is_cuda() ? Names{"grid7:32", "grid7:100", "grid7:256"}
                                            : Names{"grid7:32", "grid7:48"};
    const Names& names = settings.matrices.empty() ? defaults : settings.matrices;
    std::vector<Input> inputs(names.begin(), names.end());
    Results results(settings, device);
    for (Input& input : inputs) {
        results.announce("loading " + input.name());
        SolveBench bench(settings, device, results, input);
        for (const std::string& method :
             settings.solvers.empty() ? Names{"cg", "bicgstab", "gmres"} : settings.solvers)
            bench.run(method);
    }
    return results.print("One iteration");
}

}  // namespace krylith::cli
