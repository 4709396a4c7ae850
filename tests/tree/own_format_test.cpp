#include <iostream>

#include <krylith/bench.hpp>

#include "tests/support/coupled.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

/// A format that keeps a matrix to itself, and has no transposed product.
struct Hidden final : OperatorImpl<double> {
    enum class Offers { nothing, diagonal, entries };

    Hidden(const Matrix<double>& given, Offers what)
        : OperatorImpl(given.device(), given.rows(), given.cols()), matrix(given), offers(what) {}

    void prepare(Op /*op*/, Index columns) override { matrix.prepare(Op::none, columns); }
    void apply(const Product<double>& p) override {
        if (p.op != Op::none) detail::refuse("Hidden has no transposed product");
        ++products;
        matrix.apply(p.alpha, p.x, p.beta, p.y);
    }
    OfferedEntries<double> offer_entries() const override {
        if (offers == Offers::diagonal) return matrix.diagonal();
        if (offers == Offers::entries) return other.value_or(matrix);
        return {};
    }
    std::string describe() const override { return "hidden"; }

    Matrix<double> matrix;
    Offers offers;
    std::optional<Matrix<double>> other;
    Index products = 0;
};

std::shared_ptr<Hidden> hide(const Device& device, const Sparse& A, Hidden::Offers offers) {
    return std::make_shared<Hidden>(put<double>(device, A), offers);
}

TEST_CASE("a format that offers its entries gets every preconditioner", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = model_problem(24, false);
    const Dense wanted = Random(70, false).block(576, 1), b = times(host, wanted);
    const auto format = hide(device, host, Hidden::Offers::entries);
    const std::string config =
        GENERATE("cg(pc=jacobi)", "cg(pc=amg(coarsest_rows=20))", "cg(pc=chebyshev)", "cg(pc=fsai)",
                 "gmres(pc=ilu0)", "fgmres(pc=single(amg))", "direct", "auto");
    CAPTURE(config);
    const Solver<double> solver = build(Operator<double>(format), config),
                         usual = build(format->matrix, config);
    const Solved own = solve(solver, b);
    CHECK((own.report.converged() && distance(own.x, wanted) < 1e-5));
    CHECK(own.report.config == usual.config());
    // An operator has a more cautious estimate of the error, so the residual alone decides here.
    for (const Solver<double>& each : {solver, usual}) each.set_tolerances({.etol = 0});
    CHECK(std::abs(solve(solver, b).report.iterations - solve(usual, b).report.iterations) <= 1);
    CHECK(format->products > own.report.iterations);
}

TEST_CASE("such a format gets the choice for hard systems, and its eigenpairs", "[solvers]") {
    ON_EVERY_DEVICE;
    const auto own = [&](const Sparse& A) {
        return Operator<double>(hide(device, A, Hidden::Offers::entries));
    };
    for (const Sparse& host :
         {two_phase_flow(30), flow_with_wells(20, 1, 1), driven_diffusion(20)}) {
        const Dense wanted = Random(71, false).block(host.rows(), 1);
        CHECK(choose(own(host)).configs == choose(put<double>(device, host)).configs);
        CHECK(distance(solve(build(own(host)), times(host, wanted)).x, wanted) < 1e-4);
    }
    Sparse free = tridiagonal(50, -1, 2, -1);
    free.coeffRef(0, 0) = free.coeffRef(49, 49) = 1;
    CHECK(solve(build(own(free)), Dense::Ones(50, 1)).report.status == Status::inconsistent);

    MultiVector<double> x(device, 400);
    const EigenReport found = eigenpairs(own(tridiagonal(400, -1, 2, -1)), x);
    CHECK(std::abs(found.values.at(0) / (2 - 2 * std::cos(std::acos(-1.0) / 401)) - 1) < 1e-6);
    CHECK(found.config != "none");
}

TEST_CASE("each set-up and each refresh asks a format for its entries again", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse before = model_problem(10, false), after = model_problem(10, false, 0.4);
    const Dense wanted = Random(72, false).block(100, 1), b = times(after, wanted);
    const auto format = hide(device, before, Hidden::Offers::entries);
    const Operator<double> A(format), inverse = build_preconditioner(A, "sparse-lu");
    const Solver<double> kept = build(A, "sparse-lu");
    format->matrix.set_values(values_of<double>(after));
    CHECK(solve(build(A, "sparse-lu"), b).report.iterations <= 2);
    CHECK(distance(solve(kept, b).x, wanted) < 1e-5);
    kept.refresh();
    CHECK(solve(kept, b).report.iterations <= 2);
    inverse.refresh();
    CHECK(distance(product(inverse, b), wanted) < 1e-12);

    const Solver<double> fitting = build(A, "augmented-lu");
    format->matrix.set_values(values_of<double>(2 * after));
    CHECK(distance(solve(fitting, b).x, wanted / 2) < 1e-8);

    format->other = put<double>(device, before);
    CHECK_REFUSED("differs from the operator's", build(A));
    format->other = put<double>(device, laplacian(3));
    CHECK_REFUSED("the matrix is 9 x 9; expected 100 x 100", build(A));
}

TEST_CASE("a diagonal alone gives Jacobi, Chebyshev and a choice between them and CG",
          "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = model_problem(16, false);
    const Dense wanted = Random(73, false).block(256, 1), b = times(host, wanted);
    const Matrix<double> matrix = put<double>(device, host);
    const Operator<double> A = make_operator<double>(
        device, 256, 256, [&](const auto& x, const auto& y) { matrix.apply(x, y); },
        {.offer_entries = [&] { return matrix.diagonal(); }});
    const Solved chosen = solve(build(A), b);
    CHECK((chosen.report.config == "cg(pc=jacobi)" && distance(chosen.x, wanted) < 1e-5));
    CHECK(solve(build(A, "cg(pc=chebyshev)"), b).report.iterations < chosen.report.iterations / 2);
    CHECK_REFUSED("only products and its diagonal", build(A, "amg"));

    const Operator<double> jacobi = build_preconditioner(A, "jacobi");
    matrix.set_values(values_of<double>(model_problem(16, false, 0.4) + identity(256)));
    jacobi.refresh();
    CHECK(distance(product(jacobi, get(matrix.diagonal())), Dense::Ones(256, 1)) < 1e-15);
    CHECK(to_string(choose(A).configs[0]) == "bicgstab(pc=jacobi)");
}

TEST_CASE("one call times a format beside ours, and gives a wrong one no time", "[cli]") {
    const Device device = Device::best();
    const auto format = hide(device, model_problem(12, false), Hidden::Offers::entries);
    const Operator<double> A(format);
    std::ostringstream table;
    std::streambuf* const terminal = std::cout.rdbuf(table.rdbuf());
    const std::vector<BenchRow> rows = bench_spmv(A, {.name = "model", .columns = {1, 3}});
    const std::vector<BenchRow> wrong = bench_spmv(A, put<double>(device, laplacian(12)));
    std::cout.rdbuf(terminal);

    CHECK((rows.at(0).method == "hidden" && rows[0].microseconds > 0 && rows.back().columns == 3));
    for (const char* part :
         {"model, spmv", "model, spmm3", "krylith sliced", device.is_cuda() ? "cusparse" : "eigen"})
        CHECK(table.str().find(part) != std::string::npos);
    CHECK(
        (!wrong.at(0).microseconds && wrong[0].note == "WRONG RESULT" && wrong.at(1).microseconds));
    format->offers = Hidden::Offers::nothing;
    CHECK_REFUSED("offers no entries", bench_spmv(A));
}

}  // namespace
}  // namespace krylith::test
