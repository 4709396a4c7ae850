#include "solvers/sequence/drift.hpp"
#include "tests/support/grids.hpp"
#include "tests/support/methods.hpp"
#include "tests/support/nasty.hpp"
#include "tests/support/problems.hpp"

namespace krylith::test {
namespace {

// Small and short, for compute-sanitizer: see tests/sanitize. A monitor keeps most solves out of
// graphs, whose conditional nodes not every tool follows.
TEMPLATE_TEST_CASE("every method and preconditioner, on several blocks", "[kernels]", double,
                   std::complex<float>) {
    using T = TestType;
    const Device device = Device::best();
    const Sparse host = model_problem(18, is_complex<T>);
    const Matrix<T> A = put<T>(device, host);
    const auto kinds = preconditioners<T>();
    const SolveOptions options{
        .rtol = 0.05, .max_iterations = 7, .restart = 3, .history = true, .monitor = [](auto) {
            return true;
        }};
    std::size_t turn = 0;
    const auto check = [&](const Solver<T>& solver, Index columns) {
        const Dense b = Random(100, is_complex<T>).block(324, columns);
        const Solved solved = solve(solver, b);
        CHECK(std::abs(solved.report.residual - relative_residual(host, b, solved.x)) < 1e-4);
    };
    for (const auto& method : methods<T>()) {
        check(method.make(A, jacobi(A), options), 2);
        const Operator<T> M = kinds[turn++ % kinds.size()].make(A);
        M.refresh();
        check(method.make(A, M, options), 1);
    }
    check(FlexibleCg(A, Cg(A, amg(A, {.unknowns_per_node = 2, .single_precision = true}), options),
                     options),
          3);
    check(Cg(A, amg(A, {.coarsest_rows = 10}), options), 2);
    const Matrix<T> drifting = put<T>(device, model_problem(18, is_complex<T>, 0.3));
    const Dense x = Random(103, is_complex<T>).block(324, 1);
    for (const char* text :
         {"ilu0(sweeps=0)", "amg(coarsest_rows=10, coarsening=aggregation)",
          "amg(coarsest_rows=10, coarsening=classical, cycle=w)", "amg(smoother=jacobi)"}) {
        const Operator<T> M = build_preconditioner(drifting, text);
        CHECK(distance(x.adjoint() * product(M, x), product(M, x, Op::adjoint).adjoint() * x) <
              1e-2);
    }
}

TEMPLATE_TEST_CASE("a cycle gives each column of a block what it gives it alone", "[kernels]",
                   double, std::complex<float>) {
    using T = TestType;
    const Device device = Device::best();
    const Dense b = Random(105, is_complex<T>).block(529, 20);
    for (const auto& [drift, text] : {std::pair(0.0, "amg(coarsest_rows=10, round_levels=true)"),
                                      {0.0, "amg(coarsest_rows=10, cycle=w)"},
                                      {0.3, "amg(coarsest_rows=10, coarsening=classical)"},
                                      {0.0, "amg(coarsest_rows=10, smoother=block-jacobi)"}}) {
        const Operator<T> M =
            build_preconditioner(put<T>(device, model_problem(23, is_complex<T>, drift)), text);
        for (const Index columns : {20, 4, 7}) {
            CAPTURE(text, columns);
            const Dense block = product(M, b.leftCols(columns));
            for (const Index j : {Index{0}, columns - 1})
                CHECK(distance(block.col(j), product(M, b.col(j))) < 1e-5 * block.col(j).norm());
        }
    }
}

TEMPLATE_TEST_CASE("multigrid with units, a null space and a hub", "[kernels]", double,
                   std::complex<float>) {
    using T = TestType;
    const Device device = Device::best();
    Random random(104, is_complex<T>);
    const Dense left = random_units(random, 324).cwiseSqrt(),
                right = random_units(random, 324).cwiseSqrt();
    std::vector<Eigen::Triplet<Complex>> ties;
    for (int i = 1; i < 2500; ++i) ties.emplace_back(0, i, -1e-4);
    for (int i = 2; i < 2500; i += 10) ties.emplace_back(1, i, -1e-4);
    for (const Sparse& host :
         {rescaled(left, laplacian(18), right), rescaled(left, vortex(18), right), neumann(18),
          Sparse(laplacian(50) + sparse(2500, 2500, ties))}) {
        const Operator<T> M = amg(put<T>(device, host), {.coarsest_rows = 20});
        const Dense x = random.block(host.rows(), 1), forward = x.adjoint() * product(M, x);
        CHECK(distance(forward, product(M, x, Op::adjoint).adjoint() * x) < 1e-2 * forward.norm());
    }
}

TEMPLATE_TEST_CASE("every format and encoding", "[kernels]", double, std::complex<float>) {
    using T = TestType;
    const Device device = Device::best();
    Random random(101, is_complex<T>);
    std::vector<Eigen::Triplet<Complex>> entries;
    for (int row = 0; row < 300; ++row) {
        for (int k = 0; k < (row == 5 ? 2500 : 9); ++k)
            entries.emplace_back(row, random.integer(0, row < 100 ? 99'999 : 999), random.value());
    }
    for (const Sparse& host :
         {sparse(300, 100'000, entries), laplacian(20), random.matrix(70, 300, 0.1)}) {
        for (const Format format : formats) {
            if (format != Format::sliced && host.rows() != 70) continue;
            const Matrix<T> A = put<T>(device, host, format);
            const Sparse changed = random.with_new_values(host);
            CHECK(same(get(A.transpose().transpose()), host));
            CHECK(product_error(A, host, random.block(host.rows(), 1), Op::adjoint) <= 1);
            A.set_values(values_of<T>(changed));
            for (const Index columns : {1, 3, 9})
                CHECK(product_error(A, changed, random.block(host.cols(), columns)) <= 1);
            // With no iteration allowed, the verdict is the accurate residual of the first guess.
            const Dense b = random.block(host.rows(), 2), guess = random.block(host.cols(), 2);
            const Lsmr<T> judge(A, {.max_iterations = 0, .monitor = [](auto) { return true; }});
            CHECK(std::abs(solve(judge, b, guess).report.residual /
                               relative_residual(changed, b, guess) -
                           1) < 1e-6);
            CHECK(distance(get(A.diagonal()), Eigen::VectorXcd(changed.diagonal())) == 0);
            CHECK(sparse_product(A, A.adjoint()).entries() >= host.rows());
            CHECK(sparse_sum(1, A, 1, A).entries() == host.nonZeros());
        }
    }
}

TEST_CASE("a dense row, a rounding floor, and operators made of others", "[kernels]") {
    const Device device = Device::best();
    const Matrix<float> A = put<float>(device, star(90, 0, 0.1));
    const Dense b = Random(102, false).block(90, 1);
    SolveOptions options{.rtol = 1e-9, .monitor = [](auto) { return true; }};
    CHECK(solve(Cg(A, ic0(A), options), b).report.residual_floor > 0);
    options.rtol = 1e-3;
    CHECK(solve(Cg(shifted(A, 1), options), b).report.converged());
    CHECK(solve(Cg(A * A, options), b).report.converged());

    MultiVector<float> weights(device, 2);
    detail::Algebra<float>::weigh_rows(put<float>(device, dense({{1, -3}, {0, 0}})), 16, weights);
    CHECK(distance(get(weights), column({0.5, 0.25})) == 0);
}

TEST_CASE("the choice, derived matrices, fields and sparse factors", "[kernels]") {
    const Device device = Device::best();
    const SquareMesh mesh{7};
    const auto check = [&](const Sparse& host, const char* text, const Inputs& inputs = {}) {
        const Dense b = times(host, Random(104, false).block(host.cols(), 2));
        const Config config = detail::as_solver(text).with_value("rtol", 1e-6);
        const Solver<double> solver = build(put<double>(device, host), config,
                                            Inputs(inputs).set_monitor([](auto) { return true; }));
        solver.refresh();
        CAPTURE(text);
        CHECK(relative_residual(host, b, solve(solver, b).x) <= 1e-5);
    };
    const Inputs points = Inputs().set("coordinates", put<double>(device, mesh.points()));
    const Sparse units = diagonal_matrix(49, [](Index i) { return i % 5 == 0 ? 1e12 : 1; });
    check(units * laplacian(7), "auto(pc=jacobi)");
    check(with_rows_shuffled(laplacian(7)), "sparse-lu");
    check(-laplacian(7), "sparse-cholesky");
    check(Sparse(mesh.gradient().rightCols(48)) * Sparse(units.topLeftCorner(48, 48)), "auto");
    check(mesh.stokes(), "gmres(pc=split(schur=commutator))");
    check(mesh.neumann(), "cg(pc=project(jacobi))");
    check(mesh.maxwell(), "auto",
          Inputs(points).set("gradient", put<double>(device, mesh.gradient())));
    check(tridiagonal(98, -1, 3, -1), "cg(pc=amg(unknowns_per_node=2, coarsest_rows=10))", points);
    const Sparse active = diagonal_matrix(49, [](Index i) { return i % 9 == 0 ? 0 : 1; });
    check(Sparse(active * laplacian(7) * active).pruned(), "cg(pc=ic0)");
    const Solver<double> singular = build(put<double>(device, mesh.neumann()), "auto",
                                          Inputs().set_monitor([](auto) { return true; }));
    CHECK(solve(singular, Dense::Ones(49, 1)).report.status == Status::inconsistent);
}

TEMPLATE_TEST_CASE("first guesses, and the bound on the drift of values", "[kernels]", double,
                   std::complex<float>) {
    using T = TestType;
    const Device device = Device::best();
    const Sparse host = laplacian(7);
    const Matrix<T> A = put<T>(device, host);
    const auto bound = detail::DriftBound<T>::of(A);
    const Dense b = Random(105, is_complex<T>).block(49, 2);
    for (const char* config : {"cg(guess_from=2)", "gmres(guess_from=2)"}) {
        const Solver<T> solver = build(A, config, Inputs().set_monitor([](auto) { return true; }));
        for (const double factor : {1.0, 1.5, 3.0}) {
            A.set_values(values_of<T>(factor * host));
            CHECK(bound.value().holds() == (factor < 2));
            CHECK((solve(solver, b).report.columns[1].first_residual < 1e-3) == (factor > 1));
        }
    }
}

}  // namespace
}  // namespace krylith::test
