#pragma once

#include <optional>
#include <string>
#include <vector>

#include <krylith/bench.hpp>

#include "cli/bench_names.hpp"
#include "cli/solver_flags.hpp"

namespace krylith::cli {

enum class ScalarName { float32, float64, complex64, complex128 };

enum ExitStatus { done = 0, not_converged = 1, bad_input = 2, device_fault = 3 };

/// The command line. An empty text is an option that was not given.
struct Settings {
    std::string matrix, device = "auto";
    std::vector<std::string> matrices;
    Format format = Format::automatic;
    std::optional<ScalarName> scalar;
    Op op = Op::none;
    std::string x, rhs, x0, near_null, out, plot, report, timeline;
    SolverFlags solver;
    std::vector<Index> columns{1}, systems{10'000, 100'000}, rows{32, 128, 1000};
    std::vector<std::string> solvers, preconds, configs, tasks;
    /// Pairs of an input's name and its file.
    std::vector<std::pair<std::string, std::string>> inputs;
    /// For eigenpairs.
    std::string mass, which;
    Index count = 6;
    std::optional<double> nearest_to;
    Tolerances pair_rule;
    std::size_t cap = 0;
    Index tile = 0;
    bool json = false, csv = false, setup = false;

    BenchOutput output() const { return {json, csv, plot}; }
};

Device open_device(const std::string& name);

/// Calls `action.template operator()<T>()` with the named type.
template <class Action>
auto with_scalar(ScalarName scalar, Action action) {
    if (scalar == ScalarName::float32) return action.template operator()<float>();
    if (scalar == ScalarName::float64) return action.template operator()<double>();
    if (scalar == ScalarName::complex64) return action.template operator()<std::complex<float>>();
    return action.template operator()<std::complex<double>>();
}

template <Scalar T>
constexpr const char* scalar_name() {
    constexpr bool single = std::same_as<Real<T>, float>;
    if (is_complex<T>) return single ? "complex-float" : "complex-double";
    return single ? "float" : "double";
}

int run_info(const Settings& settings);
int run_multiply(const Settings& settings);
int run_solve(const Settings& settings);
int run_eigenpairs(const Settings& settings);
int run_bench_spmv(const Settings& settings);
int run_bench_solve(const Settings& settings);
int run_bench_batch(const Settings& settings);
int run_bench_dense(const Settings& settings);
std::vector<std::string> dense_task_names();

}  // namespace krylith::cli
