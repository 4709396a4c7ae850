#include <fmt/format.h>

#include <iostream>

#include "bench/output.hpp"
#include "cli/input.hpp"
#include "cli/own_files.hpp"
#include "cli/plots.hpp"
#include "cli/shares.hpp"
#include "cli/world.hpp"

namespace krylith::cli {
namespace {

struct PencilFiles {
    Input matrix;
    std::optional<Input> mass, guess;
};

template <Scalar T>
MultiVector<T> first_guesses(const Settings& settings, PencilFiles& files, const Space& rows) {
    if (settings.count > rows.global_rows())
        detail::refuse("--count is ", settings.count, "; expected at most the ", rows.global_rows(),
                       " rows of ", files.matrix.name());
    MultiVector<T> x(rows, settings.count);
    if (!files.guess) return x;
    files.guess->match(files.matrix);
    const MultiVector<T> given = files.guess->vectors<T>(rows, "one for each row of the matrix");
    if (given.cols() > x.cols())
        detail::refuse(files.guess->name(), " has ", given.cols(), " columns; expected at most ",
                       x.cols(), ", as --count says");
    if (files.guess->has_more() && is_same_file(settings.x0, settings.out))
        detail::refuse(
            "--out ", settings.out,
            " would replace a file that holds more than first guesses; expected another");
    copy(given, x.columns(0, given.cols()));
    return x;
}

void print_pairs(const Settings& settings, const Record& record, const EigenReport& report) {
    std::vector<Record> pairs;
    for (std::size_t j = 0; j < report.pairs.size(); ++j) {
        // A table would round a number to a few digits.
        const Value value = settings.json ? Value(report.values[j])
                                          : Value(fmt::format("{:.12g}", report.values[j]));
        pairs.push_back({{"value", value},
                         {"residual", report.pairs[j].residual},
                         {"status", to_string(report.pairs[j].status)}});
    }
    for (const std::string& warning : report.warnings) std::cerr << "krylith: " << warning << '\n';
    if (report.residual_floor > 0) std::cerr << "krylith: " << to_string(report) << '\n';
    if (settings.json)
        return print_json(record, {{"pairs", pairs}}, {{"warnings", report.warnings}});
    print_text(record);
    print_table(pairs);
}

template <Scalar T>
int find_pairs(const Settings& settings, const Device& device, PencilFiles& files) {
    const Tolerances& rule = settings.pair_rule;
    const EigenOptions options{
        settings.nearest_to
            ? Spectrum::nearest
            : detail::spectrum_named(settings.which.empty() ? "lowest" : settings.which),
        settings.nearest_to.value_or(0),
        rule.rtol,
        rule.atol.value_or(0),
        rule.max_iterations,
        settings.solver.config.empty() ? Config() : Config(settings.solver.config)};
    const Stopwatch reading;
    const Share<T> A = load_share<T>(files.matrix, device, settings)();
    const auto M = files.mass ? std::optional(load_like(*files.mass, A, settings)) : std::nullopt;
    const Inputs inputs = inputs_for<T>(settings, files.matrix, A.whole.range());
    MultiVector<T> x = first_guesses<T>(settings, files, A.whole.range());
    const double reading_seconds = reading.seconds();

    const Stopwatch working;
    StatusLine status;
    Inputs watched = inputs;
    watched.set_monitor([&](const Progress& now) {
        status.show(fmt::format("iteration {}, residual {:.2e}", now.iterations, now.residual));
        return true;
    });
    const EigenReport report = detail::find_eigenpairs<T>(A.whole, M, x, options, watched);
    const double solve_seconds = working.seconds() - report.setup_seconds;
    status.show("");

    if (!settings.out.empty()) write_gathered(settings.out, x);
    detail::Page page = detail::page_of(report);
    if (!settings.plot.empty()) save_picture(settings.plot, page.spectrum);
    if (!settings.report.empty() && World::rank() == 0) {
        page.facts.emplace_back("device", device.name() + ", in " + scalar_name<T>());
        if (A.collected) page.pattern = pattern_of("A", *A.collected);
        page.seconds = {{"reading and conversion", reading_seconds},
                        {"set-up", report.setup_seconds},
                        {"iterating", solve_seconds}};
        save_page(settings.report, files.matrix.name(), page);
    }
    print_pairs(settings,
                {{"matrix", files.matrix.name()},
                 {"device", device.name()},
                 {"ranks", Index{World::size()}},
                 {"scalar", scalar_name<T>()},
                 {"which", to_string(options.which)},
                 {"config", report.config},
                 {"reason", report.reason},
                 {"status", to_string(report.status)},
                 {"iterations", report.iterations},
                 {"residual", report.residual},
                 {"setup_seconds", report.setup_seconds},
                 {"solve_seconds", solve_seconds}},
                report);
    return report.converged() ? done : not_converged;
}

}  // namespace

int run_eigenpairs(const Settings& settings) {
    const Device device = open_device(settings.device);
    PencilFiles files{Input(settings.matrix), {}, {}};
    if (!settings.mass.empty()) files.mass.emplace(settings.mass);
    if (!settings.x0.empty()) files.guess.emplace(settings.x0, MarketReader::Content::vectors);
    const bool any_complex = files.matrix.is_complex() ||
                             (files.mass && files.mass->is_complex()) ||
                             (files.guess && files.guess->is_complex());
    return with_scalar(choose_scalar(settings, any_complex),
                       [&]<Scalar T>() { return find_pairs<T>(settings, device, files); });
}

}  // namespace krylith::cli
