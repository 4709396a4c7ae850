#include "tests/support/problems.hpp"

namespace krylith::test {
namespace {

template <Scalar T>
Index iterations_of(const Matrix<T>& A, const Config& config, const Inputs& inputs = {}) {
    const Sparse host = get(A);
    const Dense b = times(host, Random(1, is_complex<T>).block(A.rows(), 2));
    const double rtol = epsilon<T> < 1e-10 ? 1e-8 : 1e-4;
    const Solved solved = solve(build(A, config.with_value("rtol", rtol), inputs), b);
    CAPTURE(to_string(config), to_string(solved.report));
    CHECK(relative_residual(host, b, solved.x) <= 1.01 * rtol);
    return solved.report.iterations;
}

TEMPLATE_TEST_CASE("a split with exact blocks ends as theory says", "[fields]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    // For a diagonal F, B diag(F)^-1 B^H is the Schur complement itself. The triangular form then
    // takes 2 iterations and the diagonal one 3 (Murphy, Golub and Wathen, 2000).
    Random random(2, is_complex<T>);
    const Sparse F = diagonal_matrix(40, [](Index i) { return 1.0 + double(i % 5); });
    const Sparse host = saddle_point(F, random.matrix(9, 40, 0.6));
    const Matrix<T> A = put<T>(device, host);
    CHECK(iterations_of(A, "gmres(pc=split(primal=jacobi, dual=lu))") == 2);
    CHECK(iterations_of(A, "minres(pc=split(primal=jacobi, dual=lu, form=diagonal))") == 3);

    const Operator<T> M = build_preconditioner(A, "split(primal=jacobi, dual=lu)");
    const Dense x = random.block(49, 2), before = product(M, x);
    CHECK(distance(x.adjoint() * before, product(M, x, Op::adjoint).adjoint() * x) <
          1e4 * epsilon<T>);
    A.set_values(values_of<T>(Sparse(4 * host)));
    M.refresh();
    CHECK(distance(4 * product(M, x), before) < 1e3 * epsilon<T>);
}

TEST_CASE("splits and Hiptmair-Xu need few iterations on any mesh", "[fields]") {
    ON_EVERY_DEVICE;
    const SquareMesh mesh{GENERATE(12, 48)};
    const Index vertices = mesh.m * mesh.m;
    const Matrix<double> stokes = put<double>(device, mesh.stokes());
    std::vector<int> fields(stokes.rows(), 0);
    std::fill(fields.begin() + mesh.edges, fields.end(), 1);
    const Inputs flow = Inputs()
                            .set("fields", fields)
                            .set("pressure_mass", put<double>(device, identity(vertices)));
    CHECK(iterations_of(stokes, "gmres(pc=split, restart=60)", flow) <= 40);
    CHECK(iterations_of(stokes, "gmres(pc=split(schur=commutator), restart=90)") <= 90);
    CHECK(iterations_of(put<double>(device, mesh.darcy()), "gmres(pc=split)") <= 30);
    CHECK(iterations_of(stokes, "gmres(pc=split, restart=60)") <= 45);

    const Matrix<double> maxwell = put<double>(device, mesh.maxwell());
    const Inputs edges = Inputs()
                             .set("gradient", put<double>(device, mesh.gradient()))
                             .set("coordinates", put<double>(device, mesh.points()));
    CHECK(iterations_of(maxwell, "auto", edges) <= 25);
    CHECK(to_string(choose(maxwell, edges).configs[0]) == "cg(pc=hiptmair-xu)");
    CHECK(iterations_of(maxwell, "cg(pc=single(hiptmair-xu))", edges) <= 30);
}

TEST_CASE("inputs that do not fit the matrix are refused by name", "[fields]") {
    ON_EVERY_DEVICE;
    const SquareMesh mesh{5};
    const Matrix<double> stokes = put<double>(device, mesh.stokes()),
                         A = put<double>(device, laplacian(5));
    CHECK_REFUSED("fields has 2 labels",
                  build(stokes, "auto", Inputs().set("fields", std::vector{0, 1})));
    CHECK_REFUSED("give the input fields", build(A, "gmres(split)"));
    CHECK_REFUSED("needs the input pressure_mass", build(stokes, "gmres(split(schur=mass))"));
    CHECK_REFUSED("pressure_mass is 65 x 65",
                  build(stokes, "gmres(split)", Inputs().set("pressure_mass", stokes)));
    CHECK_REFUSED("gradient and coordinates", build(A, "cg(hiptmair-xu)"));
    const MultiVector<double> ones = put<double>(device, Dense(Dense::Ones(25, 1)));
    CHECK_REFUSED("does not map vector 0 to zero",
                  build(A, "auto", Inputs().set("null_space", ones)));
}

TEST_CASE("with its null space, a singular system gives the x without it", "[fields]") {
    ON_EVERY_DEVICE;
    const Sparse host = SquareMesh{14}.neumann();
    const Dense b = times(host, Random(3, false).block(196, 1));
    const Inputs inputs =
        Inputs().set("null_space", put<double>(device, Dense(Dense::Ones(196, 1))));
    const Solved solved = solve(build(put<double>(device, host), "auto", inputs), b);
    CHECK(solved.report.converged());
    CHECK(distance(solved.x, solution(host, b)) < 1e-5);
}

TEST_CASE("coordinates serve multigrid as the rigid-body modes do", "[fields]") {
    ON_EVERY_DEVICE;
    // A truss of bars along the edges and the diagonals, held at one side.
    const SquareMesh mesh{30};
    const Dense points = mesh.points();
    Triplets bars;
    int count = 0;
    for (int from = 0; from < 900; ++from) {
        for (const int to : {from + 1, from + 29, from + 30, from + 31}) {
            if (to >= 900 || (points.row(to) - points.row(from)).norm() > 2) continue;
            for (const int axis : {0, 1}) {
                bars.emplace_back(count, 2 * to + axis, points(to, axis) - points(from, axis));
                bars.emplace_back(count, 2 * from + axis, points(from, axis) - points(to, axis));
            }
            ++count;
        }
    }
    const Sparse stretch = sparse(count, 1800, bars),
                 held = diagonal_matrix(1800, [](Index i) { return i < 60 ? 1 : 0; });
    const Matrix<double> A =
        put<double>(device, Sparse(held + Sparse(stretch.adjoint() * stretch)));
    const Dense modes = Dense::NullaryExpr(1800, 3, [&](Index i, Index mode) {
        return mode < 2     ? Complex(i % 2 == mode ? 1 : 0)
               : i % 2 == 0 ? -points(i / 2, 1)
                            : points(i / 2, 0);
    });
    const Config config = "cg(pc=amg(unknowns_per_node=2, coarsest_rows=30))";
    const Index with_modes =
        iterations_of(A, config, Inputs().set("near_null_space", put<double>(device, modes)));
    const Dense far_away = points.array() + 1e7;
    CHECK(std::abs(
              iterations_of(A, config, Inputs().set("coordinates", put<double>(device, far_away))) -
              with_modes) <= 1);
    CHECK(iterations_of(A, config) > with_modes + 1);
}

}  // namespace
}  // namespace krylith::test
