#include <fmt/format.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <iostream>
#include <thread>

#include "bench/output.hpp"
#include "cli/input.hpp"
#include "cli/own_files.hpp"
#include "cli/plots.hpp"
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
        int ticks_since_signal = 0;
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any wake;
        while (!wake.wait_for(lock, finished, std::chrono::milliseconds(100),
                              [&] { return finished.stop_requested(); })) {
            if (interrupted) solver.request_stop();
            // A factorization does not look at that request, so the signal then ends the program.
            if (interrupted && ++ticks_since_signal == 7) {
                std::signal(SIGINT, before);
                std::raise(SIGINT);
            }
            const Progress progress = solver.progress();
            status.show(fmt::format("iteration {}, residual {:.2e}", progress.iterations,
                                    progress.residual));
        }
    });
    Report report = solver.solve(b, x);
    std::signal(SIGINT, before);
    return report;
}

struct Files {
    Input matrix;
    std::optional<Input> rhs, guess;

    bool any_complex() const {
        return matrix.is_complex() || (rhs && rhs->is_complex()) || (guess && guess->is_complex());
    }
};

/// With where it came from, in words.
template <Scalar T>
std::pair<MultiVector<T>, std::string> right_hand_side(Files& files, const Operator<T>& A,
                                                       std::vector<std::string>& warnings) {
    if (files.rhs)
        return {files.rhs->vectors<T>(A.range(), "one for each row of the matrix"),
                files.rhs->name()};
    // A generator's row sums are nearly an eigenvector, and far too easy.
    if (files.matrix.generator()) return {hashed_vectors<T>(A.range(), 1), "a hashed vector"};
    const MarketHeader& header = files.matrix.header();
    if (!header.unread_rhs.empty())
        detail::refuse(files.matrix.name(),
                       ": the right-hand side is not read: ", header.unread_rhs,
                       "; give it with --rhs");
    if (auto own = files.matrix.own_rhs<T>(A.range())) {
        warnings.push_back("the right-hand side is the one in " + files.matrix.name());
        return {std::move(*own), (header.rhs_member.empty() ? "the one" : header.rhs_member) +
                                     " in " + files.matrix.name()};
    }
    MultiVector<T> ones(A.domain()), b(A.range()), other(A.range());
    fill(ones, 1);
    A.apply(ones, b);
    A.apply(hashed_vectors<T>(A.domain(), 1), other);
    // Files often keep fewer digits than the scalar type has.
    const double noise = std::max(1e-11, 100.0 * std::numeric_limits<Real<T>>::epsilon());
    if (!(norm(b)[0] < noise * norm(other)[0])) return {std::move(b), "A times ones"};
    warnings.emplace_back("A times ones is only rounding noise, so b is A times a hashed vector");
    return {std::move(other), "A times a hashed vector"};
}

template <Scalar T>
MultiVector<T> first_guess(Files& files, const Operator<T>& A, Index columns,
                           std::vector<std::string>& warnings) {
    if (auto own = files.rhs || files.guess ? std::nullopt : files.matrix.own_guess<T>(A.domain());
        own && own->cols() == columns) {
        warnings.push_back("the first guess is the one in " + files.matrix.name());
        return std::move(*own);
    }
    if (!files.guess) return MultiVector<T>(A.domain(), columns);
    MultiVector<T> guess = files.guess->vectors<T>(A.domain(), "one for each column of the matrix");
    if (guess.cols() != columns) {
        detail::refuse(files.guess->name(), " has ", guess.cols(), " columns; expected ", columns,
                       ", as the right-hand side has");
    }
    return guess;
}

Value floor_if_any(double floor) { return floor > 0 ? Value(floor) : Value(); }
Value estimate_if_any(double error) { return std::isfinite(error) ? Value(error) : Value(); }

void print_report(const Settings& settings, const Record& record, const Report& report) {
    std::vector<Record> columns;
    for (const ColumnReport& column : report.columns) {
        columns.push_back({{"status", to_string(column.status)},
                           {"iterations", column.iterations},
                           {"residual", column.residual},
                           {"error_estimate", estimate_if_any(column.error_estimate)},
                           {"residual_floor", floor_if_any(column.residual_floor)}});
    }
    std::vector<Record> attempts;
    for (const Attempt& attempt : report.attempts)
        attempts.push_back({{"config", attempt.config}, {"reason", attempt.reason}});
    if (settings.json)
        return print_json(record, {{"columns", columns}, {"attempts", attempts}},
                          {{"warnings", report.warnings}});
    print_text(record);
    if (columns.size() > 1) print_table(columns);
}

template <Scalar T>
void require_served(const SolverFlags& flags, const Operator<T>& A) {
    if (flags.mixed && !std::same_as<T, Double<T>>)
        detail::refuse("--mixed needs a --scalar of double precision");
    if (flags.solver == "cholesky" && A.rows() == A.cols() && !detail::is_hermitian(A))
        detail::refuse("--solver cholesky: the matrix is not ",
                       is_complex<T> ? "Hermitian" : "symmetric", "; --solver lu takes it");
}

/// Adds the flags that had no effect to the warnings, and says all that went wrong on the way.
void warn(const Settings& settings, const Input& matrix, Report& report) {
    const SolverFlags& flags = settings.solver;
    const auto drop = [&](const std::string& name) {
        if (const auto unused = report.unused.extract(name))
            std::erase(report.warnings, unused.mapped());
    };
    const auto add = [&](const std::string& flag) {
        report.warnings.push_back(flag + " had no effect on " + report.config);
    };
    // The user did not give what a generator knows of itself.
    if (matrix.generator() && settings.near_null.empty() && settings.inputs.empty()) {
        drop("near_null_space");
        if (!detail::find_key_throughout(flags.to_config(), "unknowns_per_node"))
            drop("unknowns_per_node");
    }
    for (const SolverFlags::Key& key : flags.keys) {
        drop(key.name);
        if (!detail::find_key_throughout(report.config, key.name)) add(key.flag);
    }
    const auto is_single = [](const Config& node) { return node.kind() == "single"; };
    if (flags.mixed && !detail::any_node(report.config, is_single)) add("--mixed");
    if (flags.inner.empty() && flags.inner_rtol) add("--inner-rtol");
    if (flags.inner.empty() && flags.inner_iterations) add("--inner-iters");
    for (const Attempt& attempt : report.attempts)
        std::cerr << "krylith: also tried " << attempt.config << ": " << attempt.reason << '\n';
    for (const std::string& warning : report.warnings) std::cerr << "krylith: " << warning << '\n';
    const bool is_solved = report.converged() || report.status == Status::least_squares;
    if (report.residual_floor > 0 || (report.residual_is_met && !is_solved))
        std::cerr << "krylith: " << to_string(report) << '\n';
}

template <Scalar T>
detail::Page page_of(const Solver<T>& solver, const std::optional<Matrix<T>>& A,
                     const Report& report) {
    detail::Page page{.facts = {{"outcome", to_string(report)},
                                {"solver", report.config},
                                {"reason", report.reason},
                                {"device", solver.device().name() + ", in " + scalar_name<T>()}},
                      .tree = solver.describe()};
    for (const std::string& warning : report.warnings) page.facts.emplace_back("note", warning);
    if (!A) {
        page.facts.emplace_back(
            "ranks",
            fmt::format("{}; the memory is rank 0's, and none has the whole pattern to draw",
                        World::size()));
    } else {
        page.pattern = pattern_of("A", *A);
    }
    page.attempts.push_back(curves_of(report.config, report));
    for (const Attempt& attempt : report.attempts)
        page.attempts.push_back(
            {"also tried " + attempt.config, attempt.reason, {attempt.history}});
    return page;
}

template <Scalar T>
int solve(const Settings& settings, const Device& device, Files& files) {
    Config config = config_for(settings.solver.to_config(), settings, files.matrix);
    // Only rank 0 plots, but all need the same config.
    if (World::largest(settings.plot.empty() ? 0 : 1) > 0 || !settings.report.empty())
        config = config.with_value("history", true);
    const Stopwatch reading;
    auto move_to_device = load_share<T>(files.matrix, device, settings);
    const double reading_seconds = reading.seconds();
    const Stopwatch conversion;
    const auto [A, format, collected, on_same_ranks] = move_to_device();
    const double conversion_seconds = conversion.seconds();
    move_to_device = nullptr;

    require_served(settings.solver, A);
    const Inputs inputs = inputs_for<T>(settings, files.matrix, A.range());
    std::vector<std::string> warnings;
    if (files.rhs) files.rhs->match(files.matrix);
    if (files.guess) files.guess->match(files.matrix);
    const auto [b, origin_of_b] = right_hand_side(files, A, warnings);
    MultiVector<T> x = first_guess(files, A, b.cols(), warnings);
    if (files.guess && files.guess->has_more() && is_same_file(settings.x0, settings.out))
        detail::refuse("--out ", settings.out,
                       " would replace a file that holds more than a first guess; expected another "
                       "file");
    const Stopwatch setup;
    const Solver<T> solver = build(A, config, inputs);
    device.synchronize();
    const double setup_seconds = setup.seconds();
    const Stopwatch solving;
    Report report = solve_watched<T>(solver, b, x);
    const double solve_seconds = solving.seconds() - report.setup_seconds;
    report.warnings.insert(report.warnings.begin(), warnings.begin(), warnings.end());
    warn(settings, files.matrix, report);

    const Config used(report.config);
    const bool is_direct = settings.solver.is_direct();
    const std::string method = is_direct ? settings.solver.solver : used.kind();
    const std::string precond = is_direct ? "none" : used.child("pc").kind();
    if (!settings.out.empty()) write_gathered(settings.out, x);
    if (!settings.plot.empty()) {
        const std::string title =
            fmt::format("{}: {}, preconditioner {}", files.matrix.name(), method, precond);
        save_picture(settings.plot, history_picture(curves_of(title, report)));
    }
    Record record{{"matrix", files.matrix.name()},
                  {"device", device.name()},
                  {"scalar", scalar_name<T>()},
                  {"format", to_string(format)},
                  {"rhs", origin_of_b},
                  {"solver", method},
                  {"precond", precond},
                  {"config", report.config},
                  {"reason", report.reason},
                  {"status", to_string(report.status)},
                  {"iterations", report.iterations},
                  {"residual", report.residual},
                  {"error_estimate", estimate_if_any(report.error_estimate)},
                  {"setup_seconds", conversion_seconds + setup_seconds + report.setup_seconds},
                  {"solve_seconds", solve_seconds}};
    if (!settings.report.empty() && World::rank() == 0) {
        detail::Page page = page_of(solver, collected, report);
        page.facts.emplace_back("right-hand side", origin_of_b);
        page.seconds = {{files.matrix.generator() ? "generating" : "reading", reading_seconds},
                        {"conversion", conversion_seconds},
                        {"set-up", setup_seconds + report.setup_seconds},
                        {"solving", solve_seconds}};
        save_page(settings.report, files.matrix.name(), page);
    }
    if (settings.json || report.residual_floor > 0)
        record.emplace(record.end() - 2, "residual_floor", floor_if_any(report.residual_floor));
    if (A.range().distribution())
        record.insert(record.begin() + 2, {"ranks", Index{World::size()}});
    if (const std::string levels = detail::Tree::levels(solver); !levels.empty())
        record.emplace_back("hierarchy", levels.substr(0, levels.size() - 1));
    print_report(settings, record, report);
    const bool fitted = report.status == Status::least_squares &&
                        A.range().global_rows() != A.domain().global_rows();
    return report.converged() || fitted ? done : not_converged;
}

}  // namespace

int run_solve(const Settings& settings) {
    const Device device = open_device(settings.device);
    const auto open = [](const std::string& name) {
        return name.empty() ? std::nullopt
                            : std::optional(Input(name, MarketReader::Content::vectors));
    };
    Files files{Input(settings.matrix), open(settings.rhs), open(settings.x0)};
    return with_scalar(choose_scalar(settings, files.any_complex()),
                       [&]<Scalar T>() { return solve<T>(settings, device, files); });
}

}  // namespace krylith::cli
