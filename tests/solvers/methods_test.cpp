#include "tests/support/methods.hpp"
#include "tests/support/problems.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("MINRES solves an indefinite system in the iterations of full GMRES",
                   "[solvers]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(8) - tridiagonal(64, 0, 1.25, 0);
    const Dense b = Random(30, is_complex<T>).block(64, 1);
    const Matrix<T> A = put<T>(device, host);
    const Solved minres = solve(Minres(A, {.rtol = 1e-4}), b),
                 gmres = solve(Gmres(A, {.rtol = 1e-4, .restart = 64}), b);
    CHECK(relative_residual(host, b, minres.x) <= 1e-4);
    CHECK(minres.report.iterations <= gmres.report.iterations + 8);
    const Matrix<T> signs =
        put<T>(device, diagonal_matrix(64, [](Index i) { return i % 2 == 0 ? 1 : -1; }));
    CHECK(solve(Minres(A, signs), b).report.status == Status::indefinite_preconditioner);
}

TEST_CASE("IDR(s) ends within the n + n / s products of its theory", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = tridiagonal(24, -1.5, 2, -0.5);
    const Dense b = Random(31, false).block(24, 1);
    for (const int s : {1, 2, 4, 8}) {
        const Solved solved = solve(
            Idr(put<double>(device, host), {.rtol = 1e-6, .shadow_vectors = s, .etol = 0}), b);
        CHECK(relative_residual(host, b, solved.x) <= 1e-6);
        CHECK(solved.report.iterations <= 24 + 24 / s + 4);
    }
    CHECK_REFUSED("shadow_vectors is 9", Idr(put<double>(device, host), {.shadow_vectors = 9}));
}

TEMPLATE_TEST_CASE("LSMR gives the least-squares solution of any shape", "[solvers]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(32, is_complex<T>);
    const double rtol = epsilon<T> > 1e-10 ? 1e-5 : 1e-10;
    for (const bool tall : {true, false}) {
        const Sparse host = random.matrix(tall ? 70 : 25, tall ? 25 : 70, 0.3);
        const Dense b = random.block(host.rows(), 2), expected = solution(host, b);
        for (const Format format : formats) {
            const Solved solved = solve(Lsmr(put<T>(device, host, format), {.rtol = rtol}), b);
            CHECK(solved.report.status == (tall ? Status::least_squares : Status::converged));
            CHECK(distance(solved.x, expected) <= 100 * rtol);
        }
        if (!tall) continue;
        const Operator<T> scaling = jacobi(put<T>(device, Dense(random.block(25, 1).array() + 3)));
        for (const Operator<T>& M : {scaling, T(2) * scaling}) {
            CHECK(distance(solve(Lsmr(put<T>(device, host), M, {.rtol = rtol}), b).x, expected) <=
                  100 * rtol);
        }
    }
}

TEMPLATE_TEST_CASE("block CG saves iterations, and survives dependent and zero columns",
                   "[solvers]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const double rtol = epsilon<T> > 1e-10 ? 1e-4 : 1e-10;
    const Sparse host = model_problem(20, is_complex<T>);
    const Matrix<T> A = put<T>(device, host);
    Dense b = Random(33, is_complex<T>).block(400, 11);
    const Index separate = solve(Cg(A, jacobi(A), {.rtol = rtol, .etol = 0}), b).report.iterations;
    const BlockCg solver(A, jacobi(A), {.rtol = rtol, .etol = 0});
    CHECK(solve(solver, b.leftCols(8)).report.iterations <= separate * 7 / 10);

    b.col(1) = b.col(0);
    b.col(2) *= 0;
    b.col(5) = b.col(3) - 2 * b.col(4);
    b.col(6) *= 0x1p-30;
    const Solved solved = solve(solver, b);
    CHECK(solved.report.converged());
    CHECK(relative_residual(host, b, solved.x) <= rtol);
    CHECK(solved.report.iterations <= separate);
    CHECK(solved.report.columns[2].iterations == 0);
}

TEMPLATE_TEST_CASE("a solver preconditions a flexible one", "[solvers]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const double rtol = epsilon<T> > 1e-10 ? 1e-4 : 1e-10;
    const Sparse host = model_problem(12, is_complex<T>);
    const Matrix<T> A = put<T>(device, host);
    const Dense b = Random(34, is_complex<T>).block(144, 2);
    for (const auto& method : methods<T>()) {
        CAPTURE(method.name);
        // At this tolerance LSMR stops at a least-squares fit.
        if (std::string(method.name) == "lsmr") continue;
        const Solver<T> inner = method.make(A, jacobi(A), {.rtol = 0.02, .restart = 5});
        for (const Solver<T>& outer : std::vector<Solver<T>>{
                 FlexibleGmres(A, inner, {.rtol = rtol}), FlexibleCg(A, inner, {.rtol = rtol})}) {
            const Solved solved = solve(outer, b);
            CHECK(relative_residual(host, b, solved.x) <= rtol);
            CHECK(solved.report.iterations <= 8);
        }
    }
}

TEST_CASE("a solver is the inverse operator, at any depth", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(6);
    const Matrix<double> A = put<double>(device, host);
    const Dense b = Random(35, false).block(36, 2);
    const Cg inverse(A, {.rtol = 1e-13});
    CHECK(distance(product(inverse, b), solution(host, b)) < 1e-11);
    CHECK(distance(product(3.0 * inverse + A, b), 3 * solution(host, b) + times(host, b)) < 1e-11);

    const FlexibleCg middle(A, Gmres(A, {.max_iterations = 2}), {.max_iterations = 2});
    CHECK(relative_residual(host, b, solve(FlexibleGmres(A, middle), b).x) <= 1e-8);
}

TEMPLATE_TEST_CASE("work in float under a double solve reaches the double tolerance", "[solvers]",
                   double, Complex) {
    using T = TestType;
    using S = Single<T>;
    ON_EVERY_DEVICE;
    for (const double size : {1.0, 1e100, 1e-100}) {
        const Sparse host = model_problem(14, is_complex<T>) * (size / 3);
        const Matrix<T> A = put<T>(device, host);
        const Dense b = Random(36, is_complex<T>).block(196, 2) * 1e-60;
        const Operator<T> inner =
            mixed_precision(A, [](const Matrix<S>& a) { return Cg(a, jacobi(a), {.rtol = 1e-3}); });
        const FlexibleCg solver(A, inner, {.rtol = 1e-13});
        CHECK(solve(solver, b).report.iterations <= 6);
        CHECK(relative_residual(host, b, solve(solver, b).x) <= 1e-13);
        const Operator<T> factors = mixed_precision(A, [](const Matrix<S>& a) { return ic0(a); });
        CHECK(relative_residual(host, b, solve(Cg(A, factors, {.rtol = 1e-13}), b).x) <= 1e-13);

        const Sparse changed = model_problem(14, false) * 0x1p40;
        A.set_values(values_of<T>(changed));
        solver.refresh();
        CHECK(distance(product(inner, times(changed, b)) * 1e60, b * 1e60) < 0.1);
    }
    const Matrix<S> narrow_matrix = put<S>(device, laplacian(3));
    CHECK(product_error(mixed_precision(narrow_matrix), laplacian(3),
                        Random(37, is_complex<T>).block(9, 2)) <= 1);
}

}  // namespace
}  // namespace krylith::test
