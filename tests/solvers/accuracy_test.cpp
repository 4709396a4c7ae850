#include <krylith/batch.hpp>
#include <krylith/eigen.hpp>

#include "tests/support/grids.hpp"
#include "tests/support/methods.hpp"
#include "tests/support/problems.hpp"

// `converged` is a claim about x. The oracle is Eigen's dense algebra, or the x that b came from.
namespace krylith::test {
namespace {

Sparse penalties(Index m) {
    return diagonal_matrix(m * m, [=](Index i) { return i < m ? 1e30 : 0; });
}

/// Diffusion along a chain whose layers conduct in turn well and `contrast` times worse.
Sparse layers(int order, double contrast) {
    std::vector<Eigen::Triplet<Complex>> entries{{0, 0, 1.0}};
    for (int i = 1; i < order; ++i) {
        const double link = i / 10 % 2 == 0 ? 1 : 1 / contrast;
        entries.insert(entries.end(),
                       {{i, i, link}, {i - 1, i - 1, link}, {i, i - 1, -link}, {i - 1, i, -link}});
    }
    return sparse(order, order, entries);
}

double error_of(const Dense& x, const Dense& exact) { return (x - exact).norm() / exact.norm(); }

TEMPLATE_TEST_CASE("on the host, a solve has the same bits in CSR as in slices", "[accuracy]",
                   double, Complex) {
    using T = TestType;
    Random random(9, is_complex<T>);
    // Two rows are too long for their slices, and one of them for any slice.
    Triplets hubs;
    for (int k = 0; k < 900; ++k) hubs.insert(hubs.end(), {{5, k, 1e-3}, {70, k / 9, 1e-3}});
    const Sparse host =
        random.with_new_values(Sparse(laplacian(30) + sparse(900, 900, hubs))) + 40 * identity(900);
    const Dense b = random.block(900, 2);
    for (const char* config : {"bicgstab(jacobi)", "gmres(amg)"}) {
        const auto x_in = [&](Format format) {
            return solve(build(put<T>(Device::host(), host, format), config), b).x;
        };
        CHECK(distance(x_in(Format::csr), x_in(Format::sliced)) == 0);
    }
}

TEST_CASE("a weak link to the ground is seen among entries of both signs", "[accuracy]") {
    ON_EVERY_DEVICE;
    const Sparse free = SquareMesh{40}.neumann(),
                 host = free + Sparse(free * free) + 1e-10 * identity(1600);
    const Dense exact = Random(1, false).block(1600, 1);
    const Solved solved = solve(build(put<double>(device, host), "cg(jacobi)"), times(host, exact));
    CAPTURE(to_string(solved.report));
    CHECK(solved.report.converged());
    CHECK(error_of(solved.x, exact) <= 1e-5);
}

TEST_CASE("penalty rows leave no wrong x on any route", "[accuracy]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(12) + penalties(12);
    const Dense exact = Random(1, false).block(144, 1), b = times(host, exact);
    const Matrix<double> A = put<double>(device, host);
    const auto check = [&](const char* route, const Solver<double>& solver) {
        const Solved solved = solve(solver, b);
        CAPTURE(route, to_string(solved.report));
        CHECK(solved.report.converged());
        CHECK(error_of(solved.x, exact) <= 1e-5);
        CHECK(error_of(product(solver, b), exact) <= 1e-5);
        CHECK(error_of(product(solver, b, Op::adjoint), exact) <= 1e-5);
    };
    for (const auto& method : methods<double>()) {
        if (method.name != std::string("lsmr")) check(method.name, method.make(A, jacobi(A), {}));
    }
    // LSMR may not scale the rows, which would change the problem. It must own up.
    CHECK_FALSE(solve(Lsmr(A), b).report.converged());
    check("no preconditioner", Cg(A));
    check("chosen", build(A));
    const Matrix<double> plain = put<double>(device, laplacian(12));
    check("sum", build(plain + put<double>(device, penalties(12))));
    const Solver<double> kept = build(plain);
    CHECK(solve(kept, b).report.converged());
    plain.set_values(values_of<double>(host));
    check("new values", kept);

    CHECK(error_of(solve(Cg(A, jacobi(A), {.etol = 0}), b).x, exact) > 1e-2);
    using RealSparse = Eigen::SparseMatrix<double>;
    eigen::ConjugateGradient<RealSparse> in_eigens_style(device);
    const Eigen::VectorXd x = in_eigens_style.compute(RealSparse(host.real())).solve(b.real());
    CHECK(error_of(x.cast<Complex>(), exact) <= 1e-5);
}

TEST_CASE("the estimate follows the error where the residual does not", "[accuracy]") {
    ON_EVERY_DEVICE;
    const Sparse host = layers(60, 1e7);
    const Dense exact = Random(2, false).block(60, 1), b = times(host, exact);
    const Matrix<double> A = put<double>(device, host);
    const Solved bare = solve(Cg(A, jacobi(A), {.rtol = 1e-6, .etol = 0}), b);
    CHECK((bare.report.converged() && error_of(bare.x, exact) > 1e-2));
    CHECK(bare.report.error_estimate == infinity);
    for (const double etol : {1e-2, 1e-4}) {
        const Solved solved = solve(Cg(A, jacobi(A), {.rtol = 1e-6, .etol = etol}), b);
        CHECK((solved.report.converged() && solved.report.error_estimate <= etol));
        CHECK(error_of(solved.x, exact) <= 10 * etol);
    }
    const Report cut =
        solve(Cg(A, jacobi(A), {.rtol = 1e-6, .max_iterations = bare.report.iterations}), b).report;
    CHECK((cut.status == Status::iteration_limit && cut.residual_is_met));
    CHECK_REFUSED("etol is -1", Cg(A, {.etol = -1}));
}

TEST_CASE("a guess that meets the residual rule stays only if it is right", "[accuracy]") {
    ON_EVERY_DEVICE;
    const Sparse host = layers(60, 1e7);
    const Dense exact = Random(2, false).block(60, 1), b = times(host, exact);
    const Matrix<double> A = put<double>(device, host);
    const Cg solver(A, jacobi(A), {.rtol = 1e-6});
    const Dense wrong = solve(Cg(A, jacobi(A), {.rtol = 1e-6, .etol = 0}), b).x;
    const Solved mended = solve(solver, b, wrong);
    CHECK((mended.report.iterations > 0 && error_of(mended.x, exact) <= 1e-3));
    const Solved again = solve(solver, b, mended.x);
    CHECK((again.report.converged() && again.report.iterations == 0));
    CHECK(distance(again.x, mended.x) == 0);
}

TEST_CASE("where rounding allows no better x, the report warns", "[accuracy]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, laplacian(5));
    const auto warns = [&](const char* config) {
        const Report report = solve(build(A, config), Dense::Ones(25, 1)).report;
        CHECK(report.converged());
        return detail::notes_of(report).find("rounding allows no better") != std::string::npos;
    };
    CHECK(warns("auto(etol=1e-20)"));
    CHECK_FALSE(warns("auto(etol=1e-12)"));
}

TEST_CASE("a product with a solver is a whole solve", "[accuracy]") {
    ON_EVERY_DEVICE;
    const Sparse waves = laplacian(20) - 3.1 * identity(400);
    const Matrix<double> A = put<double>(device, waves);
    Dense b = Random(4, false).block(400, 1);
    CHECK(error_of(product(build(A), b), solution(waves, b)) <= 1e-5);
    CHECK_THROWS_AS(product(Cg(A), b), NotConverged);
    CHECK(product(Minres(A, {.max_iterations = 3}), b).allFinite());
    b(7) = not_a_number;
    CHECK_THROWS_AS(product(build(A), b), NotConverged);
}

TEMPLATE_TEST_CASE("least squares is right with a heavy row, and gives the shortest x",
                   "[accuracy]", double, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(5, is_complex<T>);
    Dense tall = random.block(30, 6), b = random.block(30, 1);
    tall.row(0) *= 1e10;
    b(0) *= 1e10;
    // With the heavy row first, Householder's QR with pivoting is accurate.
    const Dense exact = solution(sparse(tall), b);
    for (const char* config : {"auto", "augmented-lu"}) {
        const Solved solved = solve(build(put<T>(device, sparse(tall)), config), b);
        CHECK(solved.report.status != Status::stagnation);
        CHECK(error_of(solved.x, exact) <= 1e-6);
    }
    Dense twice = random.block(30, 6);
    twice.col(5) = 1024 * twice.col(0);
    const Dense c = random.block(30, 1), shortest = solution(sparse(twice), c);
    const Solved solved = solve(build(put<T>(device, sparse(twice))), c);
    CHECK(solved.report.status == Status::least_squares);
    CHECK(error_of(solved.x, shortest) <= 1e-6);
}

TEST_CASE("a batch judges x as one system does", "[accuracy][kernels]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(6) + penalties(6);
    const Dense exact = Random(6, false).block(36, 1);
    const auto values =
        put<double>(device, Eigen::Map<const Dense>(host.valuePtr(), host.nonZeros(), 1));
    for (const char* config : {"auto", "lu", "cg(pc=jacobi)", "gmres(pc=jacobi)"}) {
        CAPTURE(config);
        const batch::Solver<double> solver(
            device, {36, {host.outerIndexPtr(), 37}, {host.innerIndexPtr(), host.nonZeros()}},
            config);
        MultiVector<double> x(device, 36);
        const batch::Report report =
            solver.solve(values, put<double>(device, times(host, exact)), x);
        CHECK((report.converged() && report.systems[0].error_estimate <= 1e-6));
        CHECK(error_of(get(x), exact) <= 1e-5);
    }
}

// A monitor keeps these solves out of graphs, for compute-sanitizer.
TEST_CASE("the passes of the estimate, for entries, operators and fits", "[accuracy][kernels]") {
    const Device device = Device::best();
    const Inputs watched = Inputs().set_monitor([](auto) { return true; });
    const Sparse host = laplacian(4) + penalties(4);
    const Dense exact = Random(7, false).block(16, 2), b = times(host, exact);
    const Matrix<double> A = put<double>(device, host), I = put<double>(device, identity(16));
    for (const Solver<double>& solver :
         {build(A, "cg(pc=none)", watched), build(A + I - I, "gmres(pc=assembled(lu))", watched),
          build(I * A, "auto", watched), build(A, "augmented-lu", watched)})
        CHECK(error_of(solve(solver, b).x, exact) <= 1e-5);
    const Sparse tall = sparse(Random(8, false).block(16, 3));
    CHECK(error_of(solve(build(put<double>(device, tall), "lsmr", watched), exact).x,
                   solution(tall, exact)) <= 1e-5);
}

TEST_CASE("least squares by factors sees values that are written through a view", "[accuracy]") {
    ON_EVERY_DEVICE;
    const Dense tall = Random(9, false).block(6, 2), b = Random(10, false).block(6, 1);
    const DenseMatrix<double> A(put<double>(device, tall));
    const View<double> elements = A.writable_view();
    const Solver<double> solver = build(A, "augmented-lu");
    scale(2, elements);
    CHECK(error_of(solve(solver, b).x, solution(sparse(2 * tall), b)) <= 1e-6);
}

}  // namespace
}  // namespace krylith::test
