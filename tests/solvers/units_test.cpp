#include "tests/support/coupled.hpp"

// Systems whose fields are in very different units.
namespace krylith::test {
namespace {

/// A stabilised flow whose pressure, and its equations, are in other units by that factor.
Sparse flow_in_units(Index m, double factor) {
    const Sparse flow = flow_with_turned_signs(m),
                 units = diagonal_matrix(
                     flow.rows(), [&](Index i) { return i < flow.rows() - m * m ? 1 : factor; });
    return units * flow * units;
}

TEST_CASE("GMRES around a split takes as long in any units", "[coupled]") {
    ON_EVERY_DEVICE;
    const auto iterations = [&](double factor) {
        const Sparse host = flow_in_units(40, factor);
        const Dense units = (host.diagonal().cwiseQuotient(flow_in_units(40, 1).diagonal()))
                                .cwiseSqrt(),
                    wanted = Random(1, false).block(host.rows(), 1);
        const Solved solved = solve(build(put<double>(device, host), "gmres(split, restart=100)"),
                                    times(host, wanted.cwiseQuotient(units)));
        CHECK(distance(solved.x.cwiseProduct(units), wanted) < 1e-6);
        return solved.report.iterations;
    };
    const Index usual = iterations(1);
    for (const double factor : {1e-8, 1e8}) CHECK(2 * iterations(factor) <= 3 * usual);
}

TEMPLATE_TEST_CASE("GMRES in a split's units still reports the plain residual",
                   "[coupled][kernels]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(2, is_complex<T>);
    const Sparse host = flow_in_units(12, 30);
    const Dense b = random.block(host.rows(), 2);
    for (const char* method : {"gmres", "fgmres"}) {
        const Solved solved =
            solve(build(put<T>(device, host),
                        detail::text(method, "(split, restart=4, max_iterations=7, history=true)")),
                  b);
        for (Index j = 0; j < 2; ++j) {
            const double residual = (b - times(host, solved.x)).col(j).norm() / b.col(j).norm();
            CHECK(std::abs(solved.report.columns[j].history.back() / residual - 1) <
                  1e5 * epsilon<T>);
        }
    }
}

TEST_CASE("a right x is taken, though rounding in one field's rows outweighs all of b",
          "[coupled]") {
    ON_EVERY_DEVICE;
    const Index m = 14, n = 2 * m * m;
    const Sparse plain = by_nodes(laplacian(m), {{1, 0}, {0.3, 1}}) +
                         by_nodes(identity(m * m), {{0, -0.01}, {0, 0}}),
                 units = diagonal_matrix(n, [](Index i) { return i % 2 == 0 ? 1 : 0x1p62; }),
                 inverse = diagonal_matrix(n, [](Index i) { return i % 2 == 0 ? 1 : 0x1p-62; });
    const Dense b =
        times(diagonal_matrix(n, [](Index i) { return i % 2 == 0 ? 1 : 0; }), Dense::Ones(n, 1));
    const Solved solved = solve(build(put<double>(device, Sparse(units * plain * inverse))), b);
    const Dense exact = solution(plain, b);
    CAPTURE(to_string(solved.report));
    CHECK(solved.report.residual_floor > 1);
    CHECK(solved.report.columns[0].scaled_residual < 1e-8);
    CHECK((times(inverse, solved.x) - exact).norm() < 1e-6 * exact.norm());
}

TEST_CASE("a weak link to ground is not taken for a null vector in any units", "[coupled]") {
    ON_EVERY_DEVICE;
    const Index m = 21, n = m * m;
    Triplets entries{{n, n, 0x1p-28}};
    add_block(entries, laplacian(m), 0, 0);
    add_block(entries, SquareMesh{m}.neumann(), n, n);
    Random random(GENERATE(0, 1, 2, 3, 4, 5), false);
    const Sparse units =
        diagonal_matrix(2 * n, [&](Index /*row*/) { return std::exp2(random.integer(0, 24)); });
    const Sparse host = units * sparse(2 * n, 2 * n, entries) * units;
    const Dense load = random.block(2 * n, 1).array() + 1;
    const Solved solved = solve(build(put<double>(device, host)), times(units, load));
    CAPTURE(to_string(solved.report));
    CHECK(solved.report.status != Status::inconsistent);
    // All of the second block's load leaves through the link, which fixes the level of x there.
    const Complex level = 0x1p28 * load.bottomRows(n).sum();
    CHECK(distance(times(units, solved.x).bottomRows(n) / level, Dense::Ones(n, 1)) < 1e-4);
}

TEMPLATE_TEST_CASE("heavy rows that have no solution are not taken for rounding",
                   "[coupled][kernels]", double, Complex) {
    ON_EVERY_DEVICE;
    const Index m = GENERATE(12, 32, 36, 40), n = m * m;
    const double weight = GENERATE(0x1p40, 0x1p60);
    Triplets entries;
    add_block(entries, laplacian(m), 0, 0);
    add_block(entries, weight * SquareMesh{m}.neumann(), n, n);
    const Matrix<TestType> A = put<TestType>(device, sparse(2 * n, 2 * n, entries));
    Random random(0, is_complex<TestType>);
    for (const double mean : {1.0, 0.03, 1e-4}) {
        Dense b = random.block(2 * n, 1);
        b.bottomRows(n).array() += mean - b.bottomRows(n).mean();
        const Report report = solve(build(A), b).report;
        CAPTURE(m, weight, mean, to_string(report));
        CHECK(report.status == Status::inconsistent);
        CHECK(report.residual_floor == 0);
    }
}

TEST_CASE("GMRES around a split is not misled by the units of one unknown alone", "[coupled]") {
    ON_EVERY_DEVICE;
    const Sparse flow = SquareMesh{24}.stokes();
    const Index velocities = SquareMesh{24}.edges;
    const Sparse units =
        diagonal_matrix(flow.rows(), [&](Index i) { return i < velocities ? 1 : 1e-14; });
    const Dense b = times(flow, Random(1, false).block(flow.rows(), 1));
    const Solved solved =
        solve(build(put<double>(device, Sparse(flow * units)), "gmres(split)"), b);
    CHECK((solved.report.converged() && solved.report.iterations < 150));
    CHECK(distance(times(flow, times(units, solved.x)), b) < 1e-6);
}

}  // namespace
}  // namespace krylith::test
