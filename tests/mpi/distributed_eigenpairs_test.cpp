#include "tests/mpi/shares.hpp"
#include "tests/support/spectra.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("eigenpairs are found on distributed rows", "[.mpi]", double, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const KnownPencil known = membrane(10, is_complex<T>);
    int turn = 0;
    for (const EigenOptions& options :
         std::vector<EigenOptions>{{},
                                   {.config = "amg(coarsest_rows=20)"},
                                   {.which = Spectrum::highest},
                                   {.which = Spectrum::nearest, .shift = 0.7}}) {
        CAPTURE(to_string(options.which));
        // Ranks that share a GPU wait for each other's turn at every sum.
        if (device.is_cuda() && (is_complex<T> || options.config == Config())) continue;
        const Cuts cuts = uneven_cuts(100, turn++ % 3);
        const mpi::Matrix<T> A = distribute<T>(ranks, known.A, cuts),
                             M = distribute<T>(ranks, known.M, cuts);
        MultiVector<T> x(A.range(), 4);
        const EigenReport report = eigenpairs(A, M, x, options);
        check_pairs(report, known.A, &known.M, joined(x), in_order(known.of_both, options), 1e-6);
    }
}

TEST_CASE("all ranks refuse an eigenproblem that one of them shows to be wrong", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Cuts cuts = uneven_cuts(64);
    Sparse lopsided = laplacian(8), mass = tridiagonal(64, 0, 1, 0);
    lopsided.coeffRef(63, 62) = -2;
    mass.coeffRef(63, 63) = -1;
    const mpi::Matrix<double> A = distribute<double>(ranks, laplacian(8), cuts);
    MultiVector<double> x(A.range(), 2);
    CHECK_REFUSED("symmetric", eigenpairs(distribute<double>(ranks, lopsided, cuts), x));
    CHECK_REFUSED("not positive definite", eigenpairs(A, distribute<double>(ranks, mass, cuts), x));
    CHECK_REFUSED("rtol", eigenpairs(A, x, {.rtol = is_last_rank() ? -2 : 1e-6}));
}

TEST_CASE("all ranks take many right-hand sides in the same panels", "[.mpi]") {
    const mpi::Communicator ranks(MPI_COMM_WORLD, Device::host());
    const Sparse host = laplacian(30) + tridiagonal(900, 0, 4, 0);
    const Dense wanted = Random(4, false).block(900, 150);
    const Solved solved = distributed_solve(
        build(distribute<double>(ranks, host, uneven_cuts(900, 1))), times(host, wanted));
    CHECK((solved.report.converged() && distance(solved.x, wanted) < 1e-6));
}

}  // namespace
}  // namespace krylith::test
