#include "tests/support/grids.hpp"
#include "tests/support/sequences.hpp"

namespace krylith::test {
namespace {

TEST_CASE("a refresh keeps the interpolation while the values have hardly moved against each other",
          "[multigrid][kernels]") {
    ON_EVERY_DEVICE;
    const bool rounds = GENERATE(false, true);
    const AmgCoarsening coarsening = GENERATE(AmgCoarsening::aggregation, AmgCoarsening::classical);
    const AmgOptions<double> options{
        .coarsest_rows = 300, .coarsening = coarsening, .round_levels = rounds};
    const auto wave = [](double phase) { return moving_wave(24, 3, phase); };
    const Matrix<double> A = put<double>(device, wave(0));
    const Multigrid<double> M = amg(A, options);
    const Solver<double> solver = Cg(A, M, {.etol = 0});
    const Dense b = Random(170, false).block(576, 1), first = product(M, b);
    const Index fresh = iterations(solver, wave(0), b);

    // Every level takes the new values.
    A.set_values(values_of<double>(Sparse(4 * wave(0))));
    M.refresh();
    CHECK(says(M, "kept 1 of 1"));
    CHECK(distance(4 * product(M, b), first) <=
          (rounds ? 1e-5 : 1e-12) * first.cwiseAbs().maxCoeff());

    // Small steps add up.
    int kept = 0;
    for (int step = 1; step <= 12; ++step) {
        A.set_values(values_of<double>(wave(0.05 * step)));
        M.refresh();
        kept += int{says(M, "the last refresh kept")};
        CHECK(iterations(solver, wave(0.05 * step), b) <= fresh + 2);
    }
    CHECK((kept >= 6 && kept < 12));
}

TEST_CASE("the adjoint of a classical cycle follows a refresh that keeps its coarse points",
          "[multigrid]") {
    ON_EVERY_DEVICE;
    const Sparse first = model_problem(18, true, 0.3);
    const Matrix<Complex> A = put<Complex>(device, first);
    const Multigrid<Complex> M =
        amg(A, {.coarsest_rows = 10, .coarsening = AmgCoarsening::classical});
    const Dense x = Random(171, true).block(324, 1), before = product(M, x, Op::adjoint);
    A.set_values(values_of<Complex>(Sparse(3 * first)));
    M.refresh();
    CHECK(says(M, "the last refresh kept"));
    CHECK(distance(3 * product(M, x, Op::adjoint), before) < 1e-10 * before.cwiseAbs().maxCoeff());
}

TEST_CASE("a multigrid of the user's is not trusted once its aggregates may hide a cut",
          "[multigrid]") {
    ON_EVERY_DEVICE;
    constexpr Index side = 40;
    const auto reach = [](double x, double y) {
        return std::max(std::abs(x - 20), std::abs(y - 20));
    };
    const auto with_moat = [&](double moat) {
        return conduction(side, [=](double x, double y) {
            return std::abs(reach(side * x, side * y) - 4.5) < 0.25 ? moat : 1;
        });
    };
    const Matrix<double> A = put<double>(device, with_moat(1));
    const Multigrid<double> M = amg(A, {.coarsest_rows = 20});
    const Solver<double> solver = Cg(A, M);
    const Dense exact = Random(172, false).block(side * side, 1);
    const Index fresh = solve(solver, exact).report.iterations;
    A.set_values(values_of<double>(Sparse(2 * with_moat(1))));
    M.refresh();
    CHECK(solve(solver, exact).report.iterations == fresh);

    // A wrong level on the island leaves next to no residual.
    const Sparse cut = with_moat(1e-9);
    A.set_values(values_of<double>(cut));
    M.refresh();
    const Dense points = SquareMesh{side}.points();
    Dense guess = exact;
    for (Index i = 0; i < guess.rows(); ++i)
        guess(i) += reach(points(i, 0).real(), points(i, 1).real()) < 4.5 ? 0.1 : 1e-4 * exact(i);
    const Solved solved = solve(solver, times(cut, exact), guess);
    CHECK((solved.report.converged() && distance(solved.x, exact) < 1e-4));
}

}  // namespace
}  // namespace krylith::test
