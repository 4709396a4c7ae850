#include <csignal>

#include "tests/mpi/shares.hpp"
#include "tests/support/coupled.hpp"
#include "tests/support/methods.hpp"
#include "tests/support/nasty.hpp"
#include "tests/support/sequences.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("every method runs on distributed rows as it does in one process", "[.mpi]",
                   double, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE_OF_THE_RANKS;
    int turn = 0;
    for (const auto& method : methods<T>()) {
        CAPTURE(method.name);
        const Sparse host = model_problem(7, is_complex<T>, method.needs_hermitian ? 0 : 0.2);
        const Dense b = Random(5, is_complex<T>).block(49, 2);
        const mpi::Matrix<T> A = distribute<T>(ranks, host, uneven_cuts(49, turn++ % 3));
        const Matrix<T> serial = put<T>(device, host);
        const Solved solved = distributed_solve(method.make(A, jacobi(A), {}), b);
        CHECK((solved.report.converged() && relative_residual(host, b, solved.x) <= 1e-8));
        // One GPU's graph looks at the error only between passes of several iterations.
        const SolveOptions rule{.etol = device.is_cuda() ? std::optional(0.0) : std::nullopt};
        CHECK(std::abs(distributed_solve(method.make(A, jacobi(A), rule), b).report.iterations -
                       solve(method.make(serial, jacobi(serial), rule), b).report.iterations) <= 2);
    }
}

TEST_CASE("all ranks keep, renew and guess alike through a sequence", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Cuts cuts = uneven_cuts(400, 1);
    const Dense three = Random(6, false).block(400, 3);
    for (const char* config : {"cg(pc=amg(coarsest_rows=20), guess_from=4)", "auto(guess_from=4)",
                               "gmres(pc=amg(coarsest_rows=20), guess_from=4, repartition=true)"}) {
        const mpi::Matrix<double> A = distribute<double>(ranks, moving_wave(20, 5, 0), cuts);
        const Solver<double> solver = build(A, config);
        int kept = 0;
        for (int step = 0; step < 14; ++step) {
            const Sparse host = moving_wave(20, 5, step == 13 ? 3 : 1e-7 * step);
            A.set_values(values_of<double>(own_rows(host, cuts)));
            const Dense b = turning(three, step);
            const Solved solved = distributed_solve(solver, b);
            const Report& report = solved.report;
            CAPTURE(config, step, to_string(report));
            CHECK((report.converged() && error_in(solved.x, host, b) < 1e-6));
            if (step > 2 && step < 13) CHECK(report.columns[0].first_residual < 0.01);
            if (step == 13) CHECK(report.upkeep != Upkeep::kept);
            kept += report.upkeep == Upkeep::kept ? 1 : 0;
            int own = static_cast<int>(report.upkeep), most = 0;
            MPI_Allreduce(&own, &most, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
            CHECK(own == most);
        }
        if (Config(config).kind() != "auto") CHECK(kept >= 4);
    }
}

TEST_CASE("penalty rows on one rank leave no wrong x on the others", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    Sparse host = laplacian(10);
    for (Index i = 0; i < 10; ++i) host.coeffRef(i, i) = 1e30;
    const Dense exact = Random(7, false).block(100, 1), b = times(host, exact);
    const mpi::Matrix<double> A = distribute<double>(ranks, host, uneven_cuts(100, 1));
    for (const Solver<double>& solver :
         {build(A), build(A, "cg(pc=none)"), build(A, "gmres(pc=jacobi)"), build(A + 0.0 * A)}) {
        const Solved solved = distributed_solve(solver, b);
        CHECK((solved.report.converged() && solved.report.error_estimate <= 1e-6));
        CHECK(distance(solved.x, exact) <= 1e-5);
        CHECK(distance(distributed_product(solver, b, Op::adjoint), exact) <= 1e-5);
    }
}

TEST_CASE("coupled systems are seen and solved where nodes lie on two ranks", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    for (const auto& [host, kind] : {std::pair(two_phase_flow(61), "cpr"),
                                     {sound_in_a_stream(19), "block-ilu"},
                                     {driven_diffusion(61), "amg"},
                                     {reacting_species(19), "block-ilu"},
                                     {phase_separation(61), "amg"},
                                     {tied_membranes(25), "split"},
                                     {flow_with_turned_signs(25), "split"}}) {
        CAPTURE(kind);
        const mpi::Matrix<double> A = distribute<double>(ranks, host, uneven_cuts(host.rows(), 2));
        const Dense wanted = Random(8, false).block(host.rows(), 1);
        const Solver<double> solver =
            build(A, kind == std::string("split") ? "gmres(pc=split, restart=90)"
                                                  : "gmres(pc=auto, restart=90)");
        CHECK(Config(solver.config()).child("pc").kind() == kind);
        A.set_values(values_of<double>(own_rows(Sparse(2 * host), uneven_cuts(host.rows(), 2))));
        solver.refresh();
        const Solved solved = distributed_solve(solver, times(2 * host, wanted));
        CHECK((distance(solved.x, wanted) < 1e-5 && solved.report.iterations <= 90));
    }
}

TEST_CASE("waves are seen and damped on all ranks", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Sparse host = wave_in_a_cube(20, -1);
    const Dense wanted = Random(8, true).block(host.rows(), 1);
    const Solver<Complex> solver =
        build(distribute<Complex>(ranks, host, uneven_cuts(host.rows(), 2)), "bicgstab(pc=auto)");
    CHECK(Config(solver.config()).child("pc").kind() == "damped");
    const Solved solved = distributed_solve(solver, times(host, wanted));
    CHECK((distance(solved.x, wanted) < 1e-5 && solved.report.iterations <= 60));
}

TEST_CASE("Jacobi and Chebyshev act globally, and the others on each block", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Cuts cuts = uneven_cuts(100, 1);
    Sparse host = model_problem(10, false);
    const Dense b = Random(6, false).block(100, 1);
    const mpi::Matrix<double> A = distribute<double>(ranks, host, cuts);
    const Operator<double> polynomial = chebyshev(A), scaling = jacobi(A);
    std::vector<Operator<double>> blockwise;
    for (const auto& kind : preconditioners<double>()) blockwise.push_back(on_blocks(A, kind.make));

    host.diagonal().array() += 2;
    A.set_values(values_of<double>(own_rows(host, cuts)));
    polynomial.refresh();
    scaling.refresh();
    const Matrix<double> serial = put<double>(device, host);
    CHECK(distance(distributed_product(polynomial, b), product(chebyshev(serial), b)) < 1e-10);
    CHECK(distance(distributed_product(scaling, b), product(jacobi(serial), b)) == 0);
    const Index first = cuts[ranks.rank()], count = own_count(cuts);
    const Matrix<double> block =
        put<double>(device, Sparse(host.block(first, first, count, count)));
    for (std::size_t k = 0; k < blockwise.size(); ++k) {
        const auto kind = preconditioners<double>()[k];
        CAPTURE(kind.name);
        blockwise[k].refresh();
        const Dense own = distributed_product(blockwise[k], b).middleRows(first, count);
        // A refreshed multigrid keeps its aggregates, and a new one need not find the same.
        if (count > 0 && kind.name != "amg")
            CHECK(distance(own, product(kind.make(block), b.middleRows(first, count))) < 1e-10);
        const Solved solved = distributed_solve(Gmres(A, blockwise[k]), b);
        CHECK((solved.report.converged() && relative_residual(host, b, solved.x) <= 1e-8));
    }
}

TEST_CASE("solve and its config work on distributed rows", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Dense b = Random(8, false).block(64, 1);
    const Sparse indefinite = tridiagonal(64, -1, 0.5, -1), host = model_problem(8, false, 0.3);
    const Solved chosen =
        distributed_solve(build(distribute<double>(ranks, indefinite, uneven_cuts(64, 2))), b);
    CHECK((chosen.report.converged() && relative_residual(indefinite, b, chosen.x) <= 1e-8));
    CHECK(chosen.report.attempts.at(0).config == "cg(pc=jacobi)");
    CHECK(Config(chosen.report.config).child("pc").kind() == "direct");

    const mpi::Matrix<double> A = distribute<double>(ranks, host, uneven_cuts(64, 2));
    MultiVector<double> ones(A.range());
    fill(ones, 1);
    const Solver<double> solver =
        build(A, "fgmres(pc=gmres(pc=single(amg(coarsest_rows=4)), max_iterations=3))",
              Inputs().set("near_null_space", ones));
    const Solved solved = distributed_solve(solver, b);
    CHECK((relative_residual(host, b, solved.x) <= 1e-8 && solved.report.warnings.empty()));
    CHECK(relative_residual(oriented(host, Op::adjoint), b,
                            distributed_product(adjoint_view(solver), b)) < 1e-7);
    if (ranks.size() == 1) return;
    CHECK_REFUSED("a checksum of the config", build(A, ranks.rank() == 1 ? "cg" : "gmres"));
    MultiVector<double> x(A.domain());
    CHECK_REFUSED("rtol", solver.solve(ones, x, {.rtol = ranks.rank() == 1 ? 1e-3 : 1e-4}));
}

TEST_CASE("distributed operators combine, nest and fit by least squares", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Sparse host = model_problem(6, false);
    const Dense b = Random(7, false).block(36, 1);
    const mpi::Matrix<double> A = distribute<double>(ranks, host, uneven_cuts(36, 0));
    const Operator<double> wrapped = make_operator<double>(
        A.range(), A.domain(), [A](const auto& x, const auto& y) { A.apply(x, y); });
    const Sparse combined = Sparse(host * host) + tridiagonal(36, 0, 3, 0);
    const Operator<double> B = shifted(A * wrapped, 3);
    const Solved nested = distributed_solve(FlexibleCg(B, Cg(B, {.rtol = 0.1})), b);
    CHECK((nested.report.converged() && relative_residual(combined, b, nested.x) <= 1e-8));

    const Sparse tall = host.leftCols(20);
    const Solved fitted =
        distributed_solve(Lsmr(distribute<double>(ranks, tall, uneven_cuts(36, 1))), b);
    CHECK(fitted.report.status == Status::least_squares);
    CHECK(distance(fitted.x, solution(tall, b)) < 1e-6);
}

TEST_CASE("one rank's monitor, request or NaN ends the solve on all", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const mpi::Matrix<double> A =
        distribute<double>(ranks, tridiagonal(400, -1, 2, -1), uneven_cuts(400));
    Dense b = Random(8, false).block(400, 1);
    SolveOptions watched;
    if (is_last_rank()) watched.monitor = [](const Progress& now) { return now.iterations < 3; };
    const Report stopped = distributed_solve(Cg(A, watched), b).report;
    CHECK((stopped.status == Status::stopped && stopped.iterations == 3));

    std::optional<Solver<double>> solver;
    solver = Cg(make_operator<double>(A.range(), A.domain(), [&](const auto& x, const auto& y) {
        if (is_last_rank()) solver->request_stop();
        A.apply(x, y);
    }));
    const Report asked = distributed_solve(*solver, b).report;
    CHECK((asked.status == Status::stopped && asked.iterations <= 32));

    b(399) = not_a_number;
    CHECK(distributed_solve(Cg(A), b).report.status == Status::non_finite);
}

/// Counts the reductions that reach MPI, through its profiling interface.
Index reductions = 0;

TEST_CASE("the sums of one step share one reduction, whatever the count of columns", "[.mpi]") {
    if (World::size() == 1) SKIP("one rank does not communicate");
    const mpi::Communicator ranks(MPI_COMM_WORLD, Device::host());
    const mpi::Matrix<double> A = distribute<double>(ranks, laplacian(20), uneven_cuts(400));
    const Dense b = Random(9, false).block(400, 3);
    const auto each_iteration = [&](auto make) {
        const auto count = [&](Index iterations) {
            reductions = 0;
            distributed_solve<double>(make(A, jacobi(A), {.max_iterations = iterations}), b);
            return reductions;
        };
        return (count(20) - count(10)) / 10;
    };
    CHECK(each_iteration(make_method<Cg, double>) == 2);
    CHECK(each_iteration(make_method<SingleReductionCg, double>) == 1);
    CHECK(each_iteration(make_method<Gmres, double>) == 2);
    CHECK(each_iteration(make_method<Bicgstab, double>) == 3);
}

TEMPLATE_TEST_CASE("the verdict is accurate on long rows that cross the ranks", "[.mpi]", float,
                   Complex) {
    using T = TestType;
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const double rtol = is_complex<T> ? 2e-14 : 1e-5;
    const Sparse host = rounded_to<T>(pagerank(4000, is_complex<T>));
    const Dense b = Dense::Ones(4000, 1) * dense({{1, 3}});
    const mpi::Matrix<T> A = distribute<T>(ranks, host, uneven_cuts(4000, 1));
    const Solved solved = distributed_solve(Gmres(A, {.rtol = rtol}), b);
    const double truth = relative_residual(host, b, solved.x);
    CHECK((solved.report.converged() && truth <= rtol));
    CHECK(std::abs(solved.report.residual - truth) <= 0.01 * truth);
}

TEST_CASE("an exception of any type on one rank is thrown on all", "[.mpi]") {
    if (World::size() == 1) return;
    const mpi::Communicator ranks(MPI_COMM_WORLD, Device::host());
    CHECK_REFUSED("no std::exception", ranks.together([] {
        if (is_last_rank()) throw 7;
    }));
}

TEST_CASE("Chebyshev takes a negative definite matrix on distributed rows", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Sparse host = -model_problem(6, false);
    const Dense b = Random(9, false).block(36, 1);
    const Solver<double> solver =
        build(distribute<double>(ranks, host, uneven_cuts(36)), "cg(pc=chebyshev)");
    CHECK(relative_residual(host, b, distributed_solve(solver, b).x) <= 1e-8);
}

TEST_CASE("one entry makes a distributed matrix unsymmetric, within a rank or across two",
          "[.mpi][halo]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Sparse symmetric = model_problem(6, true);
    for (Index row = 0; row + 6 < 36; row += 5) {
        for (const double gap : {0.0, 1e-9, 1e-5, 1.0}) {
            CAPTURE(row, gap);
            Sparse host = symmetric;
            host.coeffRef(row, row + 6) += gap;
            CHECK(detail::is_hermitian<Complex>(
                      distribute<Complex>(ranks, host, uneven_cuts(36, 1))) == (gap < 1e-8));
        }
    }
}

TEST_CASE("a repartition leaves the program's random numbers and signals alone", "[.mpi]") {
    const mpi::Communicator ranks(MPI_COMM_WORLD, Device::host());
    const auto A = distribute<double>(ranks, model_problem(60, false), uneven_cuts(3600));
    struct sigaction own {
    }, before{}, after{};
    own.sa_sigaction = [](int, siginfo_t*, void*) {};
    own.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(SIGTERM, &own, &before);
    std::srand(7);
    const int expected = std::rand();
    std::srand(7);
    build(A, "cg(pc=jacobi, repartition=true)");
    CHECK(std::rand() == expected);
    sigaction(SIGTERM, &before, &after);
    CHECK((after.sa_flags & own.sa_flags) == own.sa_flags);
    CHECK((after.sa_flags & SA_RESETHAND) == 0);
}

}  // namespace
}  // namespace krylith::test

// NOLINTNEXTLINE(readability-*)
int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
    ++krylith::test::reductions;
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}
