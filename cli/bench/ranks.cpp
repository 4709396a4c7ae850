#include "cli/bench/ranks.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <krylith/eigen/convert.hpp>

#include "bench/reference.hpp"
#include "cli/bench/workload.hpp"
#include "cli/generate.hpp"
#include "cli/shares.hpp"
#include "cli/world.hpp"

#include <krylith/mpi.hpp>

namespace krylith::cli {
namespace {

using Names = std::vector<std::string>;

double slowest_seconds(const Device& device, const std::function<void()>& work) {
    device.synchronize();
    World::largest(0);
    return World::largest(wall_seconds(device, work));
}

/// One way to hold the matrix, and its row of a table.
template <Scalar T>
struct Holder {
    Share<T> A;
    std::string name;
    Role role;
    double setup_seconds;
};

template <Scalar T>
std::vector<Holder<T>> holders_of(const Settings& settings, const HostMatrix<T>& own) {
    if (settings.setup) detail::refuse("--setup is not timed under mpirun");
    // A new one, whose peak of memory is that of this matrix.
    const Device device = open_device(settings.device);
    std::vector<Holder<T>> holders;
    const auto add = [&](const std::string& name, Role role,
                         const std::function<Share<T>()>& make) {
        std::optional<Share<T>> A;
        const double seconds = slowest_seconds(device, [&] { A = make(); });
        holders.push_back({A.value(), name, role, seconds});
    };
    add(fmt::format("{} rank{}", World::size(), World::size() > 1 ? "s" : ""), Role::ours,
        [&] { return distributed_rows(device, own, settings.format); });
    if (World::size() == 1)
        add("without MPI", Role::baseline, [&] { return to_device(device, own, settings.format); });
    return holders;
}

std::string peak_memory(const Device& device) {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return fmt::format("a rank's peak: {:.0f} MB on the device, {:.0f} MB resident",
                       World::largest(static_cast<double>(device.memory_use().peak_bytes)) * 1e-6,
                       World::largest(static_cast<double>(usage.ru_maxrss)) * 1024e-6);
}

template <Scalar T>
void time_products(const Settings& settings, Input& input, Results& results) {
    const HostMatrix<T> own = load_own_rows<T>(input, 1);
    for (const auto& [A, name, role, setup_seconds] : holders_of(settings, own)) {
        const Operator<T> whole = A.whole;
        for (const Index columns : settings.columns) {
            const MultiVector<T> x = hashed_vectors<T>(whole.domain(), columns);
            MultiVector<T> y(whole.range(), columns);
            constexpr int calls = 20;
            Result result{input.name(), columns == 1 ? "spmv" : fmt::format("spmm{}", columns),
                          "krylith, " + name, role};
            result.timing = median_of_batches([&] {
                return 1e6 / calls * slowest_seconds(whole.device(), [&] {
                           for (int k = 0; k < calls; ++k) whole.apply(x, y);
                       });
            });
            result.setup_seconds = setup_seconds;
            result.bytes =
                static_cast<Index>(World::largest(static_cast<double>(whole.stored_bytes())));
            const auto [expected, weights] =
                reference_product<T>(own, Op::none, hashed_block<T>(own.cols(), columns));
            const bool right =
                ((to_eigen(y) - expected).cwiseProduct(weights).array().abs() <= 1).all();
            if (World::largest(right ? 0 : 1) > 0) {
                result.timing.reset();
                result.note = wrong_result;
            }
            results.add(std::move(result));
        }
    }
}

/// By plain loops on the host, from all of x and the rank's own rows.
double true_residual(const HostMatrix<double>& own, const MultiVector<double>& b,
                     const MultiVector<double>& x) {
    HostBlock<double> whole = gather_rows(x);
    whole.resize(own.cols(), x.cols());
    const HostBlock<double> own_b = to_eigen(b);
    double largest = 0;
    for (Index j = 0; j < x.cols(); ++j) {
        MPI_Bcast(whole.col(j).data(), static_cast<int>(whole.rows()), MPI_DOUBLE, 0,
                  MPI_COMM_WORLD);
        double squares[] = {(own_b.col(j) - own * whole.col(j)).squaredNorm(),
                            own_b.col(j).squaredNorm()};
        MPI_Allreduce(MPI_IN_PLACE, squares, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (const double ratio = std::sqrt(squares[0] / squares[1]); !(ratio <= largest))
            largest = ratio;
    }
    return largest;
}

/// With an iteration limit, times an iteration; without, the set-up and a solve to 1e-8.
Result time_solver(Result result, const Config& config, const Inputs& inputs,
                   const HostMatrix<double>& own, const Share<double>& A, Index columns) {
    const Device& device = A.whole.device();
    const MultiVector<double> b = hashed_vectors<double>(A.whole.range(), columns);
    MultiVector<double> x = zeros_like(b);
    const bool has_limit = config.value("max_iterations").has_value();
    std::optional<Solver<double>> solver;
    Report report;
    const Timing timing = median_of_batches([&] {
        if (!solver || !has_limit) {
            solver.reset();
            result.setup_seconds =
                slowest_seconds(device, [&] { solver = build(A.whole, config, inputs); });
        }
        fill(x, 0);
        const double seconds = slowest_seconds(device, [&] { report = solver->solve(b, x); });
        return 1e6 * (has_limit
                          ? seconds / static_cast<double>(std::max<Index>(report.iterations, 1))
                          : seconds + result.setup_seconds.value_or(0));
    });
    const double residual = true_residual(own, b, x);
    result.note = fmt::format("residual {:.3e} after {}; {}", residual, report.iterations,
                              peak_memory(device));
    if (!has_limit) result.iterations = report.iterations;
    if (std::abs(residual - report.residual) > 1e-3 * residual + 1e-10) {
        result.note = wrong_result;
    } else if (report.converged() || (has_limit && report.iterations > 0)) {
        result.timing = timing;
    }
    return result;
}

}  // namespace

void bench_products_on_ranks(const Settings& settings, Input& input, Results& results) {
    if (settings.op != Op::none) detail::refuse("--op is not timed under mpirun");
    with_scalar(choose_scalar(settings, input.is_complex()),
                [&]<Scalar T>() { time_products<T>(settings, input, results); });
}

void bench_solvers_on_ranks(const Settings& settings, Input& input, Results& results) {
    const HostMatrix<double> own = load_own_rows<double>(input, unknowns_per_node(settings));
    const std::vector<Holder<double>> holders = holders_of(settings, own);
    const bool chose =
        !settings.solvers.empty() || !settings.preconds.empty() || !settings.configs.empty();
    const Operator<double>& A = holders[0].A.whole;
    const Inputs given = inputs_for<double>(settings, input, A.range());
    const auto config_of = [&](const std::string& method, const std::string& precond) {
        return SolverFlags{.solver = method,
                           .precond = precond,
                           .mixed = settings.solver.mixed,
                           .keys = settings.solver.keys}
            .to_config();
    };
    for (const Index columns : settings.columns) {
        const auto compare = [&](const std::string& task, const Config& asked) {
            const Config config = config_for(asked, settings, input);
            Inputs inputs = given;
            const auto add = [&](const Holder<double>& holder, const std::string& name, Role role) {
                results.add(time_solver(
                    {input.name(), task + (columns == 1 ? "" : std::to_string(columns)),
                     fmt::format("{}, {}, {}", config.kind(), to_string(config.child("pc")), name),
                     role},
                    config, inputs, own, holder.A, columns));
            };
            for (const Holder<double>& holder : holders) add(holder, holder.name, holder.role);
            if (World::size() > 1 || !A.device().is_cuda() || !config.value("max_iterations"))
                return;
            // What several ranks pay even before they communicate: no graph, and waits.
            inputs.set_monitor([](const Progress& /*progress*/) { return true; });
            add(holders[0], "the host waits twice an iteration", Role::other);
        };
        for (const std::string& method : chose ? settings.solvers : Names{"cg", "sr-cg"}) {
            compare(method, config_of(method, "jacobi")
                                .with_value("rtol", 1e-12)
                                .with_value("max_iterations", method == "gmres" ? 120 : 100));
        }
        for (const std::string& precond : chose ? settings.preconds : Names{"jacobi"})
            compare(precond, config_of(choose(A, "auto(pc=jacobi)").configs[0].kind(), precond));
        for (const std::string& text : settings.configs)
            compare(to_string(Config(text)),
                    SolverFlags{.config = text, .keys = settings.solver.keys}.to_config());
    }
}

}  // namespace krylith::cli
