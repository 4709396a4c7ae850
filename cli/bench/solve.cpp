#include <fmt/format.h>

#include <krylith/eigen/convert.hpp>

#include "bench/reference.hpp"
#include "bench/vendor.hpp"
#include "cli/bench/ranks.hpp"
#include "cli/bench/textbook.hpp"
#include "cli/bench/workload.hpp"
#include "cli/generate.hpp"
#include "cli/shares.hpp"
#include "cli/world.hpp"

namespace krylith::cli {
namespace {

/// Tight enough that the stop test, though it is on, rarely ends a solve before its limit.
constexpr double iteration_tolerance = 1e-12;
constexpr Budget solution_limit{20'000, 1e-8};

TimedSolve column_by_column(const TimedSolve& solve) {
    return [solve](const View<const double>& b, const View<double>& x) {
        Budget worst{0, 0};
        for (Index j = 0; j < b.cols(); ++j) {
            const Budget reached = solve(b.column(j), x.column(j));
            worst = {std::max(worst.iterations, reached.iterations),
                     std::max(worst.residual, reached.residual)};
        }
        return worst;
    };
}

/// All that `bench solve` does with one matrix and one count of right-hand sides.
class SolveBench {
public:
    SolveBench(const Settings& settings, Results& results, std::string name,
               const HostMatrix<double>& host, const CsrMatrix<double>& csr, Index columns)
        : settings_(settings),
          device_(csr.device()),
          results_(results),
          name_(std::move(name)),
          suffix_(columns == 1 ? "" : std::to_string(columns)),
          textbook_(device_.is_cuda() ? "textbook cusparse, cublas" : "textbook eigen"),
          host_(host),
          csr_(csr),
          host_b_(hashed_block<double>(host.rows(), columns)),
          b_(to_multivector(device_, host_b_)),
          x_(zeros_like(b_)) {}

    /// With several right-hand sides, an iteration is one of each.
    void compare_iterations(const std::string& method) {
        const Budget limit{method == "gmres" ? 4 * gmres_restart : 100, iteration_tolerance};
        const std::string task = method + suffix_;
        time_iteration({name_, task, "krylith", Role::ours}, [&] { return ours(method, limit); });
        time_iteration({name_, task, textbook_, Role::baseline}, [&] {
            return column_by_column(textbook_loop(method == "sr-cg" ? "cg" : method, csr_, limit));
        });
        if (b_.cols() > 1) {
            time_iteration({name_, task, "krylith, a column at a time", Role::other},
                           [&] { return column_by_column(ours(method, limit)); });
        } else if constexpr (with_cuda) {
            if (method != "cg" || !device_.is_cuda()) return;
            time_iteration({name_, task, "vendor calls in a graph", Role::other},
                           [&] { return vendor_graph_cg(csr_, limit); });
        }
    }

    /// From the CSR arrays on the device to the solution. A preconditioner runs under CG, or where
    /// that does not suit the matrix, under what `krylith solve` would choose, without rivals.
    void compare_solutions(const Input& matrix, const std::vector<std::string>& preconds) {
        if (preconds.empty() && settings_.configs.empty()) return;
        inputs_ = inputs_for<double>(settings_, matrix, csr_.range());
        const std::string method = choose(csr_, "auto(pc=jacobi)").configs[0].kind();
        std::vector<Result> rivals;
        if (method == "cg") {
            rivals = {time_solution({name_, "", textbook_ + ", jacobi", Role::baseline},
                                    [&] {
                                        return column_by_column(
                                            textbook_loop("jacobi-cg", csr_, solution_limit));
                                    }),
                      time_solution({name_, "", "krylith cg, jacobi", Role::other},
                                    [&] { return ours("cg(pc=jacobi)", solution_limit); })};
        }
        const auto compare = [&](const std::string& task, const SolverFlags& flags) {
            const Config config = config_for(flags.to_config(), settings_, matrix);
            const auto add = [&](Result result) {
                result.task = task + suffix_;
                results_.add(std::move(result));
            };
            const std::string name =
                flags.config.empty()
                    ? fmt::format("krylith {}, {}", method, to_string(config.child("pc")))
                    : "krylith " + to_string(config);
            // A table of times to one tolerance has no place for another.
            for (const char* key : {"rtol", "atol", "max_iterations"}) {
                if (config.value(key))
                    detail::refuse("--config: bench solve sets ", key, " itself");
            }
            const Result result = time_solution({name_, "", name, Role::ours},
                                                [&] { return ours(config, solution_limit); });
            add(result);
            for (const Result& rival : rivals) add(rival);
            if (settings_.setup && result.timing) compare_refresh(task, config);
        };
        for (const std::string& precond : preconds) {
            compare(precond, {.solver = method,
                              .precond = precond,
                              .mixed = settings_.solver.mixed,
                              .keys = settings_.solver.keys});
        }
        for (const std::string& text : settings_.configs)
            compare(to_string(Config(text)), {.config = text, .keys = settings_.solver.keys});
    }

private:
    TimedSolve ours(const Config& config, Budget limit) const {
        const Solver<double> solver = build(to_device(device_, csr_.arrays(), settings_.format),
                                            config.with_value("rtol", limit.residual)
                                                .with_value("max_iterations", limit.iterations),
                                            inputs_);
        return [solver](const View<const double>& b, const View<double>& x) {
            const Report report = solver.solve(b, x);
            return Budget{report.iterations, report.residual};
        };
    }

    /// On a new device, whose peak of memory is then that of A, b, x, the set-up and the solve.
    void compare_refresh(const std::string& task, const Config& config) {
        const Device fresh = device_.is_cuda() ? Device::cuda(device_.ordinal()) : Device::host();
        const auto timed = [&](const std::function<void()>& work) {
            return median_of_batches([&] { return 1e6 * wall_seconds(fresh, work); });
        };
        const auto peak = [&] {
            return fmt::format("peak memory {:.2f} x CSR",
                               static_cast<double>(fresh.memory_use().peak_bytes) /
                                   static_cast<double>(csr_.stored_bytes()));
        };
        const Matrix<double> A = to_device(fresh, host_, settings_.format);
        const MultiVector<double> b = to_multivector(fresh, host_b_);
        MultiVector<double> x = zeros_like(b);
        Result set_up{name_, task + "-refresh", "set-up", Role::baseline,
                      timed([&] { build(A, config, inputs_); })};
        const Solver<double> solver = build(A, config, inputs_);
        solver.solve(b, x);
        set_up.note = peak();
        Result refresh{name_, set_up.task, "refresh", Role::ours, timed([&] { solver.refresh(); })};
        refresh.note = peak();
        results_.add(std::move(refresh));
        results_.add(std::move(set_up));
    }

    double true_residual() const {
        const HostBlock<double> r =
            host_b_ - reference_product<double>(host_, Op::none, to_eigen(x_)).y;
        return r.colwise()
            .norm()
            .cwiseQuotient(host_b_.colwise().norm())
            .maxCoeff<Eigen::PropagateNaN>();
    }

    void time_iteration(Result result, const std::function<TimedSolve()>& set_up) {
        results_.announce(fmt::format("{}, {}: {}", name_, result.task, result.method));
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
        const double residual = true_residual();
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

    Result time_solution(Result result, const std::function<TimedSolve()>& set_up) {
        results_.announce(fmt::format("{}: solving by {}", name_, result.method));
        Budget reached{};
        Timing timing{};
        try {
            timing = median_of_batches([&] {
                TimedSolve solve;
                fill(x_, 0);
                result.setup_seconds = wall_seconds(device_, [&] { solve = set_up(); });
                return 1e6 * (*result.setup_seconds +
                              wall_seconds(device_, [&] { reached = solve(b_, x_); }));
            });
        } catch (const Error& error) {
            if (error.kind() != Error::Kind::bad_input) throw;
            result.note = error.what();
            return result;
        }
        // The textbook loop stops on its recurrence, which may be a little off.
        const double residual = true_residual(), slack = result.role == Role::baseline ? 1.1 : 1;
        result.iterations = reached.iterations;
        result.note = fmt::format("residual {:.3e} after {}", residual, reached.iterations);
        if (residual <= slack * solution_limit.residual) {
            result.timing = timing;
        } else if (result.role != Role::baseline && reached.residual <= solution_limit.residual) {
            result.note = wrong_result;
        }
        return result;
    }

    const Settings& settings_;
    const Device& device_;
    Results& results_;
    std::string name_, suffix_, textbook_;
    const HostMatrix<double>& host_;
    const CsrMatrix<double>& csr_;
    HostBlock<double> host_b_;
    MultiVector<double> b_, x_;
    Inputs inputs_;
};

}  // namespace

int run_bench_solve(const Settings& settings) {
    using Names = std::vector<std::string>;
    const Device device = open_device(settings.device);
    const Names defaults = device.is_cuda() ? Names{"grid7:32", "grid7:100", "grid7:256"}
                                            : Names{"grid7:32", "grid7:48"};
    const Names& names = settings.matrices.empty() ? defaults : settings.matrices;
    const bool chose =
        !settings.solvers.empty() || !settings.preconds.empty() || !settings.configs.empty();
    for (const std::string& text : settings.configs) Config::parse(text);
    if (settings.solver.mixed && !settings.configs.empty() && settings.preconds.empty())
        detail::refuse("--mixed is for --precond; in a --config, write single(inner=...)");
    std::vector<Input> inputs(names.begin(), names.end());
    Results results(settings.output(), device);
    for (Input& input : inputs) {
        results.announce("loading " + input.name());
        if constexpr (with_mpi) {
            if (World::has_mpi()) {
                bench_solvers_on_ranks(settings, input, results);
                continue;
            }
        }
        const HostMatrix<double> host = load_sparse<double>(input);
        if (host.rows() != host.cols() || host.nonZeros() == 0) {
            detail::refuse(input.name(), " is ", host.rows(), " x ", host.cols(), " with ",
                           host.nonZeros(), " entries; expected a square matrix with entries");
        }
        const CsrMatrix<double> csr(to_device(device, host, Format::csr));
        for (const Index columns : settings.columns) {
            SolveBench bench(settings, results, input.name(), host, csr, columns);
            for (const std::string& method :
                 chose ? settings.solvers : Names{"cg", "bicgstab", "gmres"})
                bench.compare_iterations(method);
            bench.compare_solutions(input, chose ? settings.preconds : Names{"amg"});
        }
    }
    return results.print("Solvers") ? done : device_fault;
}

}  // namespace krylith::cli
