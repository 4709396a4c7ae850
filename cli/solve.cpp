#include <fmt/format.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <iostream>
#include <thread>

#include "cli/choice.hpp"
#include "cli/input.hpp"
#include "cli/output.hpp"
#include "cli/plot/plots.hpp"
#include "cli/shares.hpp"
#include "cli/world.hpp"

namespace krylith::cli {
namespace {

std::atomic<bool> interrupted = false;

/// Solves, while a second thread shows the progress and passes Ctrl-C on.
template <Scalar T>
Report solve_watched(const Solver<T>& solver, const View<const T>& b, const View<T>& x) {
    const auto before = std::signal(SIGINT, [](int /*signal*/) { interrupted = true; });
    const std::jthread watcher([&](const std::stop_token& finished) {
        StatusLine status;
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any wake;
        while (!wake.wait_for(lock, finished, std::chrono::milliseconds(100),
                              [&] { return finished.stop_requested(); })) {
            if (interrupted) solver.request_stop();
            const Progress progress = solver.progress();
            status.show(fmt::format("iteration {}, residual {:.2e}", progress.iterations,
                                    progress.residual));
        }
    });
    Report report = solver.solve(b, x);
    std::signal(SIGINT, before);
    return report;
}

struct Inputs {
    Input matrix;
    std::optional<Input> rhs, guess;

    bool any_complex() const {
        return matrix.is_complex() || (rhs && rhs->is_complex()) || (guess && guess->is_complex());
    }
};

template <Scalar T>
MultiVector<T> right_hand_side(Inputs& inputs, const Operator<T>& A) {
    if (inputs.rhs) return inputs.rhs->vectors<T>(A.range(), "one for each row of the matrix");
    // A generator's row sums are nearly an eigenvector, and far too easy.
    if (inputs.matrix.generator()) return hashed_vectors<T>(A.range(), 1);
    MultiVector<T> ones(A.domain()), b(A.range());
    fill(ones, 1);
    A.apply(ones, b);
    return b;
}

template <Scalar T>
MultiVector<T> first_guess(Inputs& inputs, const Operator<T>& A, Index columns) {
    if (!inputs.guess) return MultiVector<T>(A.domain(), columns);
    MultiVector<T> guess =
        inputs.guess->vectors<T>(A.domain(), "one for each column of the matrix");
    if (guess.cols() != columns) {
        detail::refuse(inputs.guess->name(), " has ", guess.cols(), " columns; expected ", columns,
                       ", as the right-hand side has");
    }
    return guess;
}

Value floor_if_any(double floor) { return floor > 0 ? Value(floor) : Value(); }

void print_report(const Settings& settings, const Record& record, const Report& report) {
    std::vector<Record> columns;
    for (const ColumnReport& column : report.columns) {
        columns.push_back({{"status", to_string(column.status)},
                           {"iterations", column.iterations},
                           {"residual", column.residual},
                           {"residual_floor", floor_if_any(column.residual_floor)}});
    }
    if (settings.json) return print_json(record, "columns", columns);
    print_text(record);
    if (columns.size() > 1) print_table(columns);
}

template <Scalar T>
int solve(const Settings& settings, const Device& device, Inputs& inputs) {
    auto move_to_device = load_share<T>(inputs.matrix, device, settings);
    const Stopwatch conversion;
    const recipes::AnyMatrix<T> A = move_to_device();
    const Choice choice = choose_recipes(recipe_for(settings, inputs.matrix, A.whole.range()), A);
    double setup_seconds = conversion.seconds(), solve_seconds = 0;
    move_to_device = nullptr;

    const MultiVector<T> b = right_hand_side(inputs, A.whole);
    const MultiVector<T> guess = first_guess(inputs, A.whole, b.cols());
    SolveOptions options = settings.options;
    options.history = !settings.plot.empty();

    MultiVector<T> x(device, 0);
    Report report;
    const Recipe* used = nullptr;
    for (const Recipe& recipe : choice.recipes) {
        const Stopwatch setup;
        std::optional<Solver<T>> solver;
        try {
            solver = build_solver(recipe, A, options);
        } catch (const Error& error) {
            // A later choice of our own may not suit the matrix; the result so far then stands.
            if (used == nullptr || error.kind() != Error::Kind::bad_input) throw;
            std::cerr << "krylith: " << error.what() << '\n';
            continue;
        }
        MultiVector<T> attempt = clone(guess);
        device.synchronize();
        setup_seconds += setup.seconds();
        const Stopwatch solving;
        Report outcome = solve_watched<T>(*solver, b, attempt);
        solve_seconds += solving.seconds();

        const bool is_best = used == nullptr || outcome.converged() ||
                             outcome.status == Status::stopped ||
                             outcome.residual < report.residual || std::isnan(report.residual);
        // A limit that the caller set is on all the work, and rounding is the same for every
        // method.
        const bool last = outcome.converged() || outcome.status == Status::stopped ||
                          (is_best && outcome.residual_floor > 0) ||
                          &recipe == &choice.recipes.back() ||
                          (outcome.status == Status::iteration_limit && options.max_iterations);
        if (!last) {
            std::cerr << fmt::format(
                "krylith: {} with {} ended with {} at a residual of {:.2e}; trying another\n",
                recipe.solver, recipe.describe_precond(), to_string(outcome.status),
                outcome.residual);
        }
        if (is_best) {
            report = std::move(outcome);
            x = std::move(attempt);
            used = &recipe;
        }
        if (last) break;
    }

    if (!settings.out.empty()) write_gathered(settings.out, x);
    if (options.history) {
        plot_history(settings.plot,
                     fmt::format("{}: {}, preconditioner {}", inputs.matrix.name(), used->solver,
                                 used->describe_precond()),
                     report);
    }
    Record record{{"matrix", inputs.matrix.name()},  {"device", device.name()},
                  {"scalar", scalar_name<T>()},      {"format", to_string(A.block.format())},
                  {"solver", used->solver},          {"precond", used->describe_precond()},
                  {"reason", choice.reason},         {"status", to_string(report.status)},
                  {"iterations", report.iterations}, {"residual", report.residual},
                  {"setup_seconds", setup_seconds},  {"solve_seconds", solve_seconds}};
    if (settings.json || report.residual_floor > 0)
        record.emplace(record.end() - 2, "residual_floor", floor_if_any(report.residual_floor));
    if (report.residual_floor > 0)
        std::cerr << "krylith: " << recipes::describe_outcome(report) << '\n';
    if (A.is_spread()) record.insert(record.begin() + 2, {"ranks", Index{World::size()}});
    if (used->precond == "amg")
        record.emplace_back("hierarchy", used->hierarchy->substr(0, used->hierarchy->size() - 1));
    print_report(settings, record, report);
    const bool fitted =
        report.status == Status::least_squares && A.global_rows() != A.global_cols();
    return report.converged() || fitted ? done : not_converged;
}

}  // namespace

int run_solve(const Settings& settings) {
    const Device device = open_device(settings.device);
    const auto open = [](const std::string& name) {
        return name.empty() ? std::nullopt
                            : std::optional(Input(name, MarketReader::Content::vectors));
    };
    Inputs inputs{Input(settings.matrix), open(settings.rhs), open(settings.x0)};
    return with_scalar(choose_scalar(settings, inputs.any_complex()),
                       [&]<Scalar T>() { return solve<T>(settings, device, inputs); });
}

}  // namespace krylith::cli
