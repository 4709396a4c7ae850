#include "cli/program.hpp"

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <map>

#include <krylith/kind.hpp>
#include <krylith/output_file.hpp>

#include "cli/host_runtime.hpp"
#include "cli/own_files.hpp"
#include "cli/world.hpp"

namespace krylith::cli {
namespace {

constexpr const char* matrix_help =
    "A file (Matrix Market, Harwell-Boeing, NumPy, SciPy or PETSc, also packed), or a generator "
    "such as grid7:64 (grid7, grid27, block3, "
    "mesh, cloud and rmat, which take :general, :permuted or :bordered; dense, aniso, jump, "
    "convdiff, "
    "elasticity)";

template <class Target, class Value>
void add_choice(CLI::App& command, const std::string& flag, Target& target,
                const std::map<std::string, Value>& choices, const std::string& help) {
    command
        .add_option_function<std::string>(
            flag, [&target, choices](const std::string& name) { target = choices.at(name); }, help)
        ->check(CLI::IsMember(choices));
}

/// Ends the program as the signal would have, but leaves no half-written file.
void end_cleanly(int signal) {
    detail::OutputFile::remove_unfinished();
    std::signal(signal, SIG_DFL);
    std::raise(signal);
}

/// Reads the command line, and runs what it names.
class Program {
public:
    Program() {
        app_.require_subcommand(1);
        app_.set_version_flag("--version", KRYLITH_VERSION_STRING);
        CLI::App& info = add_matrix_command(
            "info", "Describe a matrix, its format, and what solve would try", run_info);
        add_plot(info, "the sparsity pattern");
        info.add_option("--out", settings_.out, "Also write the matrix to this file");
        add_multiply();
        add_solve();
        add_eigenpairs();
        app_.add_subcommand("kinds", "List what a --config can name, with every key")
            ->callback([this] {
                action_ = [](const Settings& /*settings*/) -> int {
                    std::cout << describe_kinds();
                    return done;
                };
            });
        add_bench();
    }

    int run(int argc, char** argv) {
        try {
            app_.parse(argc, argv);
        } catch (const CLI::ParseError& error) {
            return app_.exit(error) == 0 ? done : bad_input;
        }
        if (World::rank() != 0) settings_.plot.clear();
        if (World::rank() == 0) require_safe_outputs(settings_, action_ == run_info);
        const HostRuntime runtime;
        return action_(settings_);
    }

private:
    using Action = int (*)(const Settings&);

    CLI::App& add_command(CLI::App& parent, const char* name, const char* help, Action action) {
        CLI::App& command = *parent.add_subcommand(name, help);
        command.callback([this, action] { action_ = action; });
        command.add_option("--device", settings_.device, "auto, host, cuda or cuda:N");
        command.add_flag("--json", settings_.json, "Print the result as JSON");
        add_choice<Format, Format>(command, "--format", settings_.format,
                                   {{"auto", Format::automatic},
                                    {"dense", Format::dense},
                                    {"ell", Format::ell},
                                    {"csr", Format::csr},
                                    {"sliced", Format::sliced},
                                    {"tiles", Format::tiles}},
                                   "The matrix's format on the device");
        return command;
    }
    CLI::App& add_matrix_command(const char* name, const char* help, Action action) {
        CLI::App& command = add_command(app_, name, help, action);
        command.add_option("MATRIX", settings_.matrix, matrix_help)->required();
        add_scalar(command);
        return command;
    }
    CLI::App& add_bench_command(CLI::App& bench, const char* name, const char* help,
                                Action action) {
        CLI::App& command = add_command(bench, name, help, action);
        command.add_option("MATRIX", settings_.matrices, matrix_help);
        command.add_flag("--csv", settings_.csv, "Print the table as CSV")->excludes("--json");
        add_plot(command, "a bar chart");
        return command;
    }
    void add_scalar(CLI::App& command) {
        add_choice<std::optional<ScalarName>, ScalarName>(
            command, "--scalar", settings_.scalar,
            {{"float", ScalarName::float32},
             {"double", ScalarName::float64},
             {"complex-float", ScalarName::complex64},
             {"complex-double", ScalarName::complex128}},
            "By default double, or complex-double where a file is complex");
    }
    void add_op(CLI::App& command) {
        add_choice<Op, Op>(command, "--op", settings_.op,
                           {{"n", Op::none}, {"t", Op::transpose}, {"c", Op::adjoint}},
                           "A, its transpose, or its conjugate transpose");
    }
    void add_plot(CLI::App& command, const std::string& what) {
        command.add_option("--plot", settings_.plot, "Draw " + what + " into this SVG file");
    }

    void add_columns(CLI::App& command, const std::string& what) {
        command
            .add_option("--columns", settings_.columns,
                        "Column counts of " + what + ", such as 1,8")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(CLI::Range(1, 4096));
    }
    /// The table of kinds gives the flag its type and its help.
    void add_key(CLI::App& command, const std::string& flag, const std::string& name) {
        const detail::KeyInfo& key = *detail::kind_named("auto").find(name);
        const auto keep = [this, flag, name](auto value) {
            settings_.solver.keys.push_back({flag, name, value});
        };
        const std::string help = "The key " + name + ": " + key.help;
        key.type == detail::KeyInfo::Type::whole
            ? command.add_option_function<Index>(flag, keep, help)
            : command.add_option_function<double>(flag, keep, help);
    }
    void add_precond_options(CLI::App& command) {
        for (const auto& [flag, key] : {std::pair("--block-size", "block_size"),
                                        {"--degree", "degree"},
                                        {"--sweeps", "sweeps"},
                                        {"--shift", "shift"},
                                        {"--unknowns", "unknowns_per_node"},
                                        {"--strength", "strength"},
                                        {"--smoothing", "smoothing_steps"}})
            add_key(command, flag, key);
        add_input_options(command);
        command.add_flag("--mixed", settings_.solver.mixed, "Precondition in single precision");
    }
    void add_input_options(CLI::App& command) {
        command.add_option("--near-null", settings_.near_null,
                           "For amg: a file of vectors that A nearly annihilates");
        command
            .add_option_function<std::vector<std::string>>(
                "--input",
                [this](const std::vector<std::string>& texts) {
                    for (const std::string& text : texts) {
                        const std::size_t sign = text.find('=');
                        if (sign == 0 || sign == std::string::npos)
                            throw CLI::ValidationError("--input",
                                                       "expected NAME=FILE, not " + text);
                        settings_.inputs.emplace_back(text.substr(0, sign), text.substr(sign + 1));
                    }
                },
                "NAME=FILE: what you know of the problem, such as coordinates=points.mtx; may be "
                "repeated")
            ->allow_extra_args(false);
    }

    void add_multiply() {
        CLI::App& command = add_matrix_command("multiply", "Y = op(A) X", run_multiply);
        command.add_option("--x", settings_.x, "The file that holds X")->required();
        command.add_option("--out", settings_.out, "The file to write Y to")->required();
        add_op(command);
    }

    void add_solve() {
        CLI::App& command = add_matrix_command("solve", "Solve A X = B", run_solve);
        command.add_option("--rhs", settings_.rhs,
                           "B; by default the matrix file's own, else A times ones, or a hashed "
                           "vector for a generator");
        command.add_option("--x0", settings_.x0,
                           "The first guess; by default zero, or the matrix file's own with its B");
        command.add_option("--out", settings_.out, "The file to write X to");
        SolverFlags& flags = settings_.solver;
        command.add_option("--solver", flags.solver, "By default chosen from the matrix")
            ->check(CLI::IsMember(solver_names(true)));
        command.add_option("--precond", flags.precond, "By default chosen from the matrix")
            ->check(CLI::IsMember(preconditioner_names()));
        for (const auto& [flag, key] : {std::pair("--rtol", "rtol"),
                                        {"--atol", "atol"},
                                        {"--etol", "etol"},
                                        {"--max-iters", "max_iterations"},
                                        {"--restart", "restart"},
                                        {"--shadow-vectors", "shadow_vectors"}})
            add_key(command, flag, key);
        add_precond_options(command);
        command
            .add_option("--inner", flags.inner,
                        "A solver that preconditions --solver, and takes --precond")
            ->check(CLI::IsMember(solver_names(false)));
        command.add_option("--inner-rtol", flags.inner_rtol, "By default 1e-2");
        command.add_option("--inner-iters", flags.inner_iterations, "By default 100");
        command
            .add_option_function<std::string>(
                "--config",
                [&](const std::string& text) { flags.config = to_string(Config(text)); },
                "The whole solver, such as 'cg(pc=amg(smoothing_steps=3), rtol=1e-10)'; "
                "`krylith kinds` lists the names")
            ->excludes("--solver", "--precond", "--inner", "--inner-rtol", "--inner-iters",
                       "--mixed");
        add_plot(command, "the residual history");
        command.add_option("--report", settings_.report,
                           "Write a page with pictures of the solve into this HTML file");
    }

    void add_eigenpairs() {
        CLI::App& command = add_matrix_command(
            "eigenpairs", "Find some eigenpairs of a Hermitian A x = lambda M x", run_eigenpairs);
        command.add_option("--mass", settings_.mass,
                           "The file that holds M; by default the identity");
        command.add_option("-k,--count", settings_.count, "How many; by default 6")
            ->check(CLI::PositiveNumber);
        command
            .add_option("--which", settings_.which, "By default lowest; largest is by magnitude")
            ->check(CLI::IsMember({"lowest", "highest", "largest"}));
        command.add_option("--nearest", settings_.nearest_to, "Find those nearest to this number")
            ->excludes("--which");
        command.add_option("--x0", settings_.x0, "First guesses, for as many pairs or fewer");
        command.add_option("--out", settings_.out, "The file to write the eigenvectors to");
        command.add_option(
            "--rtol", settings_.pair_rule.rtol,
            "For |Ax - lambda M x| / |lambda M x|; by default 1e-6, or 1e-4 for floats");
        command.add_option("--atol", settings_.pair_rule.atol, "For |Ax - lambda M x| itself");
        command.add_option("--max-iters", settings_.pair_rule.max_iterations);
        command.add_option("--config", settings_.solver.config,
                           "The preconditioner, or with --nearest the solver; by default chosen");
        add_input_options(command);
        add_plot(command, "the spectrum");
        command.add_option("--report", settings_.report,
                           "Write a page with pictures into this HTML file");
    }

    void add_bench() {
        CLI::App& bench = *app_.add_subcommand("bench", "Time Krylith against the vendor's best");
        bench.require_subcommand(1);
        CLI::App& spmv =
            add_bench_command(bench, "spmv", "Time products in each format", run_bench_spmv);
        add_columns(spmv, "X");
        spmv.add_flag("--setup", settings_.setup,
                      "Also time conversion, new values and the way from Eigen");
        add_scalar(spmv);
        add_op(spmv);
        CLI::App& solve = add_bench_command(
            bench, "solve", "Time solvers against the textbook loop", run_bench_solve);
        solve
            .add_option("--solver", settings_.solvers,
                        "Time an iteration of these, such as cg,gmres")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(CLI::IsMember({"cg", "sr-cg", "bicgstab", "gmres"}));
        solve
            .add_option(
                "--precond", settings_.preconds,
                "Time set-up and a solve to 1e-8 with these, such as ic0,amg; by default amg")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(CLI::IsMember(preconditioner_names()));
        solve
            .add_option("--config", settings_.configs,
                        "Time set-up and a solve to 1e-8 with this solver; may be repeated")
            ->allow_extra_args(false);
        solve.add_flag("--setup", settings_.setup,
                       "Also time a refresh against a set-up, and give the peak of memory");
        add_columns(solve, "B");
        add_precond_options(solve);
        add_bench_dense(bench);
        add_bench_batch(bench);
    }

    void add_bench_batch(CLI::App& bench) {
        CLI::App& batch = add_bench_command(
            bench, "batch",
            "Time many small systems against batched LU, and against one large system",
            run_bench_batch);
        batch.remove_option(batch.get_option("MATRIX"));
        batch.remove_option(batch.get_option("--format"));
        batch
            .add_option("--systems", settings_.systems,
                        "Counts of systems; by default 10000,100000")
            ->delimiter(',')
            ->check(CLI::Range(1, 10'000'000));
        batch.add_option("--rows", settings_.rows, "Their sizes; by default 32,128,1000")
            ->delimiter(',')
            ->check(CLI::Range(1, 100'000));
        batch
            .add_option("--config", settings_.configs,
                        "Also time this batch solver; may be repeated")
            ->allow_extra_args(false);
    }

    void add_bench_dense(CLI::App& bench) {
        CLI::App& dense = add_bench_command(
            bench, "dense", "Time BLAS, LU and Cholesky against cublasXt and cuSOLVER",
            run_bench_dense);
        dense.get_option("MATRIX")->description("dense:N; by default each task has its own size");
        dense.remove_option(dense.get_option("--format"));
        dense.add_option("--task", settings_.tasks, "Such as symm,getrf; by default all")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(CLI::IsMember(dense_task_names()));
        dense
            .add_option("--cap", settings_.cap,
                        "The most device memory for host arrays, such as 2GiB; by default a "
                        "quarter of a large matrix that is factored")
            ->transform(CLI::AsSizeValue(true));
        dense.add_option("--tile", settings_.tile, "The tile size; by default automatic");
        dense.add_option("--timeline", settings_.timeline,
                         "Write a Chrome trace of the last tiled call into this file");
        add_scalar(dense);
    }

    CLI::App app_{"Sparse and dense matrices and Krylov solvers on the GPU", "krylith"};
    Settings settings_;
    Action action_ = nullptr;
};

}  // namespace

int run_program(int argc, char** argv) {
    const World world;
    // Rank 0 speaks for all.
    struct Silence : std::streambuf {
        int overflow(int /*character*/) override { return 0; }
    };
    // The streams are flushed after statics have gone, so it is never freed.
    static auto* const silence = new Silence;
    if (World::rank() != 0) {
        std::cout.rdbuf(silence);
        std::cerr.rdbuf(silence);
    }
    const auto fail = [](const char* message, ExitStatus status) {
        World::report_failure(message, status);
        return status;
    };
    // A closed pipe or a size limit then fails a write, as a full disk does, and gets a message.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU}) {
        // Whatever the caller or MPI has set stays, as under nohup.
        if (const auto before = std::signal(signal, end_cleanly); before != SIG_DFL)
            std::signal(signal, before);
    }
    try {
        const int status = Program().run(argc, argv);
        return std::cout.flush() ? status : fail("cannot write to standard output", bad_input);
    } catch (const Error& error) {
        return fail(error.what(),
                    error.kind() == Error::Kind::bad_input ? bad_input : device_fault);
    } catch (const std::bad_alloc&) {
        return fail("out of memory on the host", device_fault);
    } catch (const std::exception& error) {
        return fail(error.what(), device_fault);
    }
}

}  // namespace krylith::cli
