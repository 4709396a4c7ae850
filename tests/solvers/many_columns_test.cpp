#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

TEST_CASE("many right-hand sides go through in panels, and take a few copies of their memory",
          "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = model_problem(30, false) + tridiagonal(900, 0, 4, 0);
    const Matrix<double> A = put<double>(device, host);
    Dense wanted = Random(4, false).block(900, 203);
    wanted.col(77).setZero();
    const MultiVector<double> b = put<double>(device, times(host, wanted));
    for (const char* config : {"cg(pc=jacobi)", "gmres(pc=amg, restart=10)", "auto"}) {
        CAPTURE(config);
        MultiVector<double> x(device, 900, 203);
        const Solver<double> solver = build(A, config);
        const std::size_t before = device.memory_use().bytes;
        const Report report = solver.solve(b, x);
        REQUIRE((report.converged() && report.columns.size() == 203));
        CHECK(distance(get(x), wanted) < 1e-6);
        CHECK((report.columns[77].iterations == 0 && report.columns[202].iterations > 0));
        CHECK(device.memory_use().bytes - before < 6 * sizeof(double) * 900 * 203);

        const auto allocations = device.memory_use().allocations;
        fill(x, 0);
        solver.solve(b, x);
        CHECK(device.memory_use().allocations == allocations);
        CHECK(distance(product<double>(solver, get(b), Op::transpose), wanted) < 1e-6);
    }
}

TEMPLATE_TEST_CASE("factors serve single columns, panels and new values in any order", "[solvers]",
                   double, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    for (const double drift : {0.0, 0.3}) {
        const Sparse host = model_problem(20, is_complex<T>, drift);
        const Matrix<T> A = put<T>(device, host);
        const Operator<T> factors = build_preconditioner(A, "direct");
        const Dense wanted = Random(8, is_complex<T>).block(400, 70);
        for (const auto& [columns, op] :
             {std::pair(Index{5}, Op::none), {70, Op::none}, {1, Op::none}, {9, Op::adjoint}}) {
            const Dense b = times(oriented(host, op), wanted.leftCols(columns));
            CHECK(distance(product(factors, b, op), wanted.leftCols(columns)) < 1e-9);
        }
        A.set_values(values_of<T>(Sparse(2 * host)));
        factors.refresh();
        CHECK(distance(product(factors, times(2 * host, wanted)), wanted) < 1e-9);
    }
}

TEST_CASE("a column that fails is reported in its place, and spoils no other", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(30) + tridiagonal(900, 0, 4, 0);
    const Dense wanted = Random(5, false).block(900, 170);
    Dense b = times(host, wanted);
    b(3, 100) = not_a_number;
    const Solved solved = solve(build(put<double>(device, host), "cg(pc=jacobi)"), b);
    for (Index j = 0; j < 170; ++j) {
        CHECK((solved.report.columns.at(j).status == Status::converged) == (j != 100));
        if (j != 100) CHECK(distance(solved.x.col(j), wanted.col(j)) < 1e-6);
    }
}

TEST_CASE("the choice pays for a dearer set-up when many columns share it", "[solvers]") {
    const Device device = Device::host();
    const Sparse host = laplacian(60) + tridiagonal(3600, 0, 0.5, 0);
    const Solver<double> solver = build(put<double>(device, host));
    const Dense wanted = Random(6, false).block(3600, 96), b = times(host, wanted);
    const Solved one = solve(solver, b.col(0)), all = solve(solver, b);
    CAPTURE(one.report.config, all.report.config);
    CHECK((one.report.iterations > 10 && all.report.iterations <= 2));
    CHECK(distance(all.x, wanted) < 1e-8);
}

TEST_CASE("right-hand sides may be a sparse matrix", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(6), b = Random(7, false).matrix(36, 5, 0.1);
    MultiVector<double> x(device, 36, 5);
    CHECK(solve(put<double>(device, host), put<double>(device, b), x).converged());
    CHECK(distance(get(x), solution(host, Dense(b))) < 1e-6);
}

}  // namespace
}  // namespace krylith::test
