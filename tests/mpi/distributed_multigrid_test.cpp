#include "tests/mpi/shares.hpp"
#include "tests/support/coupled.hpp"
#include "tests/support/failing_allocator.hpp"
#include "tests/support/grids.hpp"
#include "tests/support/meshes.hpp"
#include "tests/support/problems.hpp"

namespace krylith::test {
namespace {

/// The levels are those of one process, so the cycle and its adjoint are too, also after new
/// values.
template <Scalar T>
void check_as_serial(const mpi::Communicator& ranks, const Sparse& host, const char* expected,
                     AmgOptions<T> options = {}, const Dense& modes = {}) {
    static int turn = 0;
    CAPTURE(expected);
    const Cuts cuts = uneven_cuts(host.rows(), turn++ % 4 - 1);
    const mpi::Matrix<T> A = distribute<T>(ranks, host, cuts);
    const Matrix<T> serial = put<T>(ranks.device(), host);
    std::optional<MultiVector<T>> vectors;
    if (modes.size() > 0)
        options.near_null_space = vectors.emplace(distribute<T>(A.range(), modes)).view();
    const Multigrid<T> M = amg(A, options);
    if (modes.size() > 0)
        options.near_null_space = vectors.emplace(put<T>(ranks.device(), modes)).view();
    const Multigrid<T> alone = amg(serial, options);
    CHECK(says(M, expected));
    const Dense b = Random(170, is_complex<T>).block(host.rows(), 1);
    const double tolerance = options.single_precision ? 1e-2 : 1e-7;
    const auto compare = [&](Op op) {
        const Dense x = product(alone, b, op);
        CHECK((distributed_product(M, b, op) - x).norm() <= tolerance * x.norm());
    };
    compare(Op::none);
    const Sparse later = 3 * host;
    A.set_values(values_of<T>(own_rows(later, cuts)));
    serial.set_values(values_of<T>(later));
    M.refresh();
    alone.refresh();
    compare(Op::adjoint);
}

TEST_CASE("multigrid on distributed rows is the serial one, in any numbering and with any shares",
          "[.mpi][levels]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Sparse mesh = get(Mesh<double>{30}.csr());
    Random random(171, false);
    check_as_serial<double>(ranks, mesh, "smoothed aggregation", {.coarsest_rows = 20});
    check_as_serial<double>(ranks, mesh, "single precision",
                            {.single_precision = true, .cycle = AmgCycle::w});
    check_as_serial<double>(ranks, -laplacian(9), "1 level");
    check_as_serial<double>(ranks, neumann(20), "a null space of dimension 1");
    check_as_serial<double>(ranks, rescaled(random_units(random, 900), mesh, Dense::Ones(900, 1)),
                            "rescaled");
    check_as_serial<double>(ranks, staggered_stress(40), "by affinity");
    // The shares cut through nodes, and on the host the second level stays on several ranks.
    const Sparse blocks = get(Mesh<Complex>{19, 3}.csr());
    check_as_serial<Complex>(ranks, blocks, "smoothed aggregation", {.coarsest_rows = 60},
                             Random(172, true).block(blocks.rows(), 4));
    check_as_serial<double>(ranks, vortex(40), "classical",
                            {.coarsest_rows = 50, .coarsening = AmgCoarsening::classical});
}

TEST_CASE("multigrid on distributed rows takes hubs, one-sided patterns and parts of yours",
          "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    Triplets ties;
    for (int i = 1; i < 2500; ++i) ties.insert(ties.end(), {{i, 0, -1e-3}, {i, i, 1e-3}});
    check_as_serial<double>(ranks, laplacian(50) + sparse(2500, 2500, ties), "aggregation");
    AmgOptions<double> options{.coarsest_rows = 200};
    options.coarse = [](const Matrix<double>& level) { return Lu(level); };
    options.smoother = [](const Matrix<double>& level) { return jacobi(level); };
    check_as_serial<double>(ranks, laplacian(25), "1 step of", options);
    if (ranks.size() == 1) return;
    const mpi::Matrix<double> A = distribute<double>(ranks, laplacian(20), uneven_cuts(400));
    CHECK_REFUSED("checksum of the options", amg(A, {.strength = is_last_rank() ? 0.5 : 0.25}));
    options.transfer = [](const Matrix<double>&, int) { return std::nullopt; };
    CHECK_REFUSED("one process", amg(A, options));
}

Report solved_on_ranks(const mpi::Matrix<double>& A, const Sparse& host, const Config& config,
                       const Inputs& inputs = {}) {
    const Dense b = times(host, Random(173, false).block(host.rows(), 1));
    const Solved solved = distributed_solve(build(A, config, inputs), b);
    CAPTURE(to_string(config));
    CHECK((solved.report.converged() && relative_residual(host, b, solved.x) <= 1e-8));
    return solved.report;
}

bool warns(const Report& report, const char* part) {
    return std::ranges::any_of(report.warnings,
                               [&](const std::string& own) { return own.find(part) != own.npos; });
}

TEST_CASE("splits and Hiptmair-Xu on distributed rows take the serial iterations", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const SquareMesh mesh{9};
    const auto compare = [&](const Sparse& host, const Cuts& cuts, const char* config,
                             const Inputs& own, const Inputs& whole) {
        const Report report =
            solved_on_ranks(distribute<double>(ranks, host, cuts), host, config, own);
        const Dense b = times(host, Random(173, false).block(host.rows(), 1));
        CHECK(std::abs(report.iterations - solve(build(put<double>(device, host), config, whole), b)
                                               .report.iterations) <= 1);
        CHECK(report.warnings.empty());
    };
    const Cuts cuts = uneven_cuts(mesh.edges + 81, 1);
    std::vector<Index> fields(cuts.back(), 4), dual_cuts;
    std::fill(fields.begin() + mesh.edges, fields.end(), 2);
    for (const Index cut : cuts) dual_cuts.push_back(std::max<Index>(cut - mesh.edges, 0));
    compare(mesh.stokes(), cuts, "gmres(pc=split(primal=amg(coarsest_rows=30)), restart=60)",
            Inputs()
                .set("fields", std::span(fields).subspan(cuts[ranks.rank()], own_count(cuts)))
                .set("pressure_mass", distribute<double>(ranks, identity(81), dual_cuts)),
            Inputs().set("fields", fields).set("pressure_mass", put<double>(device, identity(81))));
    compare(mesh.stokes(), cuts, "gmres(pc=split(schur=commutator), restart=90)", {}, {});

    const Cuts edge_cuts = uneven_cuts(mesh.edges);
    const mpi::Matrix<double> gradient = distribute<double>(ranks, mesh.gradient(), edge_cuts);
    compare(mesh.maxwell(), edge_cuts, "cg(pc=hiptmair-xu(smoother=jacobi))",
            Inputs()
                .set("gradient", gradient)
                .set("coordinates", distribute<double>(gradient.domain(), mesh.points())),
            Inputs()
                .set("gradient", put<double>(device, mesh.gradient()))
                .set("coordinates", put<double>(device, mesh.points())));
}

TEST_CASE("a kind that is not distributed is gathered or acts on blocks, and the report says which",
          "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Sparse host = laplacian(18);
    const mpi::Matrix<double> A = distribute<double>(ranks, host, uneven_cuts(324));
    const bool is_distributed = ranks.size() > 1;
    const Report gathered = solved_on_ranks(A, host, "gmres(pc=lu)");
    CHECK((gathered.iterations == 1 && warns(gathered, "gathered on rank 0") == is_distributed));
    CHECK(warns(solved_on_ranks(A, host, "cg(pc=ic0)"), "each rank's block") == is_distributed);
    const Report whole = solved_on_ranks(A, host, "cg(pc=amg(coarsest_rows=20))"),
                 blockwise = solved_on_ranks(A, host, "cg(pc=on-blocks(amg(coarsest_rows=20)))");
    CHECK(((blockwise.iterations > whole.iterations) == is_distributed &&
           blockwise.warnings.empty()));
}

Index ghosts_in(const std::string& description) {
    return std::stol(description.substr(description.find("with up to ") + 11));
}

TEST_CASE("a repartition leaves few ghosts, and the caller sees nothing of it", "[.mpi][levels]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Mesh<double> mesh{20, 2};
    Sparse host = get(mesh.csr());
    const Cuts cuts = uneven_cuts(800, 2);
    const mpi::Matrix<double> A = distribute<double>(ranks, host, cuts);
    const Inputs inputs =
        Inputs().set("near_null_space", distribute<double>(A.range(), Dense::Ones(800, 1)));
    const Solver<double> solver = build(A, "cg(pc=amg, repartition=true)", inputs);
    if (ranks.size() > 1) CHECK(3 * ghosts_in(solver.describe()) < ghosts_in(A.describe()));
    CHECK(solver.config() == "cg(pc=amg, repartition=true)");
    const Dense b = Random(174, false).block(800, 2);
    for (const bool refreshes : {false, true}) {
        host = get(mesh.csr(refreshes ? 2 : 1));
        A.set_values(values_of<double>(own_rows(host, cuts)));
        if (refreshes) solver.refresh();
        const Solved solved = distributed_solve(solver, b);
        CHECK((solved.report.converged() && relative_residual(host, b, solved.x) <= 1e-8));
    }
    CHECK(solved_on_ranks(A, host, "gmres(pc=repartition(block-jacobi), restart=200)").iterations >
          0);
}

TEST_CASE("memory that runs out on one rank during a set-up is an error on all", "[.mpi]") {
    if (World::size() != 2) SKIP("two ranks show it");
    const auto allocator = std::make_shared<FailingAllocator>(Device::host());
    const mpi::Communicator ranks(MPI_COMM_WORLD, Device::host(allocator));
    const Sparse host = laplacian(7);
    const auto work = [&] {
        const mpi::Matrix<double> A = distribute<double>(ranks, host, uneven_cuts(49));
        build(A, "cg(pc=single(amg(coarsest_rows=12)), repartition=true)").refresh();
    };
    int failures = 0;
    for (Index turn = 0;; turn += 1 + turn / 16) {
        allocator->calls_left = is_last_rank() ? turn : -1;
        const std::string message = error_of(work);
        if (message.empty()) break;
        ++failures;
        CHECK(message.starts_with("on rank 1: out of memory"));
        CHECK(allocator->held.empty());
    }
    CHECK(failures > 30);
}

}  // namespace
}  // namespace krylith::test
