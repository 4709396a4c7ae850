#include <krylith/kind.hpp>

#include "tests/support/grids.hpp"
#include "tests/support/problems.hpp"

namespace krylith::test {
namespace {

/// The largest difference of two results, relative to the second.
double relative_gap(const Dense& a, const Dense& b) {
    return distance(a, b) / b.cwiseAbs().maxCoeff();
}

TEMPLATE_TEST_CASE("a refresh takes what a new set-up takes, and gives its operator", "[precond]",
                   double, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Sparse first = model_problem(12, is_complex<T>);
    Dense active = Dense::Ones(144, 1);
    active(5) = active(100) = 0;
    const Sparse inactive = rescaled(active, first, active);
    const Dense x = Random(3, is_complex<T>).block(144, 2);
    for (const char* config :
         {"jacobi", "block-jacobi", "chebyshev", "ilu0", "ic0", "fsai", "amg", "single(ic0)",
          "amg(coarsening=classical, coarsest_rows=20)", "amg(single_precision=true)"}) {
        const Matrix<T> A = put<T>(device, first);
        const Operator<T> M = build_preconditioner(A, config);
        const Solver<T> solver = Gmres(A, M, {.restart = 144});
        for (const Sparse& next : {Sparse(-first), inactive, Sparse(-1e30 * inactive), first}) {
            CAPTURE(config, next.coeff(0, 0), next.coeff(5, 5));
            A.set_values(values_of<T>(next));
            solver.refresh();
            for (const Op op : ops)
                CHECK(relative_gap(product(M, x, op),
                                   product(build_preconditioner(A, config), x, op)) < 1e-5);
            const Dense b = times(next, x);
            CHECK(relative_residual(next, b, solve(solver, b).x) < 1e-8);
        }
    }
}

TEST_CASE("a refresh follows a dense matrix whose nonzeros have moved", "[precond][kernels]") {
    ON_EVERY_DEVICE;
    const Dense first = tridiagonal(40, -1, 2.5, -1), x = Random(1, false).block(40, 1);
    Dense moved = first;
    moved.row(7).swap(moved.row(30));
    moved.col(7).swap(moved.col(30));
    for (const char* config : {"ilu0", "fsai", "sparse-lu", "sparse-cholesky", "cholesky",
                               "amg(coarsest_rows=4)", "single(amg(coarsest_rows=4))"}) {
        CAPTURE(config);
        const DenseMatrix<double> A(put<double>(device, first));
        const View<double> elements = A.writable_view();
        const Operator<double> M = build_preconditioner(A, config);
        const Matrix<double> square = derived::product(A, A);
        const Operator<double> inverse = SparseLu(square);
        copy(put<double>(device, moved), elements);
        M.refresh();
        CHECK(relative_gap(product(M, x), product(build_preconditioner(A, config), x)) < 1e-12);
        inverse.refresh();
        CHECK(distance(Dense(get(square)), moved * moved) == 0);
        CHECK(relative_gap(product(inverse, moved * moved * x), x) < 1e-12);
    }
}

TEST_CASE("a refresh that a new set-up would refuse too leaves the operator as it was",
          "[precond][kernels]") {
    ON_EVERY_DEVICE;
    Random random(4, false);
    const Sparse good = -rescaled(random_units(random, 400), laplacian(20), Dense::Ones(400, 1));
    Sparse bad = 1e40 * good;
    bad.coeffRef(200, 200) = not_a_number;
    const Dense x = random.block(400, 1);
    for (const char* config :
         {"amg", "amg(smoother=ilu0)", "single(amg)", "sparse-lu", "single(sparse-lu)", "ilu0"}) {
        CAPTURE(config);
        const Matrix<double> A = put<double>(device, good);
        const Operator<double> M = build_preconditioner(A, config);
        const Dense before = product(M, x);
        A.set_values(values_of<double>(bad));
        CHECK_THROWS_AS(M.refresh(), Error);
        CHECK(relative_gap(product(M, x), before) < 1e-12);
    }
}

TEST_CASE("a split follows its mass matrix and the signs of its blocks, in any precision",
          "[precond][kernels]") {
    ON_EVERY_DEVICE;
    const Sparse F = laplacian(12), B = Sparse(tridiagonal(144, 0, 1, -1).topRows(50));
    const Dense x = Random(5, false).block(194, 1);
    for (const char* config : {"split(schur=mass, form=diagonal)", "single(split(schur=mass))"}) {
        const Matrix<double> K = put<double>(device, saddle_point(F, B)),
                             mass = put<double>(device, identity(50));
        const Inputs inputs = Inputs().set("pressure_mass", mass);
        const Operator<double> M = build_preconditioner(K, config, inputs);
        for (const double factor : {0x1p40, -3.0, 0x1p-60}) {
            CAPTURE(config, factor);
            K.set_values(values_of<double>(factor * saddle_point(F, B)));
            mass.set_values(values_of<double>(std::abs(factor) * identity(50)));
            M.refresh();
            const Config wide =
                Config(config).kind() == "single" ? Config(config).child("inner") : config;
            CHECK(relative_gap(product(M, x), product(build_preconditioner(K, wide, inputs), x)) <
                  1e-4);
        }
    }
}

TEST_CASE(
    "a kind gets its matrix and its inputs transformed, and is built again only if it must be",
    "[precond]") {
    static int builds = 0;
    static const bool is_added = [] {
        const auto make = [](const BuildContext<double>& at) {
            ++builds;
            const Dense diagonal = get(at.matrix().diagonal());
            CHECK((diagonal.real().minCoeff() >= 0.25 && diagonal.real().maxCoeff() <= 2));
            const Dense null_vector = get(at.input_vectors("null_space").value());
            CHECK(times(get(at.matrix()), null_vector).norm() < 1e-12 * null_vector.norm());
            return jacobi(at.matrix());
        };
        add_kind(Kind<double>("equilibrated", "", make)
                     .needs({.entries = true})
                     .transform({.positive = true, .equilibrate = true})
                     .input("null_space", "", InputRole::unknowns));
        return true;
    }();
    ON_EVERY_DEVICE;
    Random random(6, false);
    const Dense units = random_units(random, 100), x = random.block(100, 1);
    const Sparse host = rescaled(units, neumann(10), units);
    const Matrix<double> A = put<double>(device, host);
    builds = 0;
    const Operator<double> M = build_preconditioner(
        A, "equilibrated",
        Inputs().set("null_space", put<double>(device, Dense(units.cwiseInverse()))));
    for (const auto& [factor, expected_builds] : {std::pair{5.0, 1}, {-1.0, 2}, {7.0, 2}}) {
        A.set_values(values_of<double>(factor * host));
        M.refresh();
        CHECK((is_added && builds == expected_builds));
        CHECK(distance(product(M, factor * Dense(host.diagonal()).cwiseProduct(x)), x) < 1e-12);
    }
}

TEST_CASE("a choice is made again for the new values of a derived matrix", "[tree]") {
    ON_EVERY_DEVICE;
    const Sparse definite = laplacian(20), indefinite = definite - 1.3 * identity(400),
                 drifting = laplacian(20, 0.4);
    const Dense b = Random(8, false).block(400, 1);
    for (const char* config : {"auto", "gmres(pc=auto, restart=400)"}) {
        const Matrix<double> K = put<double>(device, definite);
        const Solver<double> solver = build(derived::sum(1, K, 1, K), config);
        for (const Sparse& next : {indefinite, drifting, definite,
                                   Sparse(definite - 4 * identity(400) + 1e-3 * drifting),
                                   Sparse(definite + 9 * identity(400)), drifting}) {
            CAPTURE(config, next.coeff(0, 0), next.coeff(0, 1));
            K.set_values(values_of<double>(next));
            solver.refresh();
            CHECK(relative_residual(2 * next, b, solve(solver, b).x) < 1e-8);
        }
    }
}

TEST_CASE("a solver that has not iterated yet follows new factors", "[precond]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(10);
    for (const char* config :
         {"lu", "cholesky", "fgmres(single(lu))", "cg(amg(coarse=lu, coarsest_rows=30))"}) {
        CAPTURE(config);
        const Matrix<double> A = put<double>(device, host);
        const Solver<double> solver = build(A, config);
        MultiVector<double> b(A.range()), x(A.domain());
        solver.solve(b, x);
        A.set_values(values_of<double>(2 * host));
        solver.refresh();
        fill(b, 1);
        solver.solve(b, x);
        CHECK(relative_residual(2 * host, get(b), get(x)) < 1e-8);
    }
}

TEST_CASE("a refresh finds units that have come up, and pivots that have left the diagonal",
          "[precond]") {
    ON_EVERY_DEVICE;
    Random random(9, false);
    const Sparse host = laplacian(40);
    const Dense units = random_units(random, 1600), b = random.block(1600, 1);
    const Matrix<double> A = put<double>(device, host);
    const Solver<double> solver = Cg(A, amg(A));
    const Operator<double> inverse = SparseLu(A);
    A.set_values(values_of<double>(rescaled(units, host, units)));
    solver.refresh();
    CHECK(solve(solver, b).report.iterations == solve(build(A, "cg(pc=amg)"), b).report.iterations);
    Sparse weak = host;
    for (Index row = 0; row < 1600; ++row) weak.coeffRef(row, row ^ 1) = 1000;
    A.set_values(values_of<double>(weak));
    inverse.refresh();
    CHECK(distance(product(inverse, b), product<double>(SparseLu(A), b)) == 0);
}

TEST_CASE("a chosen iteration allocates nothing when it solves again", "[tree]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, Sparse(laplacian(30) + 9 * identity(900)));
    for (const char* config : {"auto", "auto(atol=1e-12)"}) {
        const Solver<double> solver = build(A, config);
        MultiVector<double> b(A.range()), x(A.domain());
        fill(b, 1);
        CHECK(Config(solver.solve(b, x).config).kind() == "cg");
        fill(x, 0);
        const Index before = device.memory_use().allocations;
        CHECK((solver.solve(b, x).converged() && device.memory_use().allocations == before));
    }
}

TEST_CASE("an error names the input that caused it, and no other stops the attempts", "[tree]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(20) - 1.3 * identity(400);
    const Matrix<double> A = put<double>(device, host);
    const Dense b = Random(7, false).block(400, 1);
    CHECK(solve(build(A, {}, Inputs().set("x", put<double>(device, b))), b)
              .report.unused.contains("x"));
    try {
        build(A, "gmres(pc=amg)", Inputs().set("near_null_space", MultiVector<double>(device, 3)));
        FAIL("three rows were taken for 400");
    } catch (const Error& error) {
        CHECK((error.cause() == Error::Cause::input && error.input() == "near_null_space"));
    }
}

}  // namespace
}  // namespace krylith::test
