#include "tests/support/files.hpp"
#include "tests/support/methods.hpp"
#include "tests/support/problems.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("with no options, systems of every sort are solved", "[choice]", double,
                   Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const SquareMesh mesh{16};
    const Sparse model = model_problem(20, is_complex<T>);
    const std::vector<std::pair<const char*, Sparse>> systems{
        {"negative definite", -model},
        {"indefinite", model - 3.1 * identity(400)},
        {"shuffled", with_rows_shuffled(model_problem(20, is_complex<T>, 0.4))},
        {"skew", tridiagonal(400, -1, 0, 1)},
        {"singular", mesh.neumann()},
        {"singular saddle point", mesh.stokes()},
        {"curl-curl", mesh.maxwell()}};
    for (const auto& system : systems) {
        const Sparse& host = system.second;
        const Dense b = times(host, Random(1, is_complex<T>).block(host.rows(), 2));
        const Matrix<T> A = put<T>(device, host);
        const Solved solved = solve(build(A), b);
        CAPTURE(system.first, solved.report.config, to_string(solved.report));
        CHECK(solved.report.converged());
        CHECK(relative_residual(host, b, solved.x) <= 1e-8);
        CHECK(distance(solve(build(A, solved.report.config), b).x, solved.x) == 0);
    }
}

TEST_CASE("a few huge rows cannot hide a wrong x", "[choice]") {
    ON_EVERY_DEVICE;
    const Sparse penalty = diagonal_matrix(400, [](Index i) { return i < 20 ? 1e30 : 0; });
    const Sparse host = laplacian(20) + penalty;
    const Dense expected = Random(2, false).block(400, 1), b = times(host, expected);
    const Matrix<double> A = put<double>(device, host);
    for (const char* text :
         {"auto", "auto(pc=jacobi)", "cg(pc=amg)", "gmres(pc=jacobi, etol=0, scaled=true)"}) {
        const Solved solved = solve(build(A, text), b);
        CAPTURE(text, to_string(solved.report));
        CHECK(solved.report.converged());
        CHECK(solved.report.warnings.empty());
        CHECK(distance(solved.x, expected) < 1e-5);
    }
}

TEST_CASE("a negative definite matrix takes the iterations of its negative", "[choice]") {
    ON_EVERY_DEVICE;
    const Sparse host = model_problem(16, false);
    const Matrix<double> A = put<double>(device, host),
                         negative = put<double>(device, Sparse(-host));
    const Dense b = Random(3, false).block(256, 1);
    for (const auto& method : methods<double>()) {
        for (const auto& M : preconditioners<double>()) {
            if (!method.needs_hermitian || !M.hermitian) continue;
            CAPTURE(method.name, M.name);
            const Report usual = solve(method.make(A, M.make(A), {}), b).report,
                         ours = solve(method.make(negative, M.make(negative), {}), b).report;
            CHECK(ours.converged());
            CHECK(std::abs(ours.iterations - usual.iterations) <= 1);
        }
    }
}

TEST_CASE("empty rows whose b is zero suit every preconditioner", "[choice]") {
    ON_EVERY_DEVICE;
    const Sparse active = diagonal_matrix(256, [](Index i) { return i % 9 == 0 ? 0 : 1; });
    const Sparse host = Sparse(active * laplacian(16) * active).pruned();
    const Matrix<double> A = put<double>(device, host);
    const Dense b = times(active, Random(4, false).block(256, 1));
    for (const auto& M : preconditioners<double>()) {
        CAPTURE(M.name);
        CHECK(relative_residual(host, b, solve(Gmres(A, M.make(A)), b).x) <= 1e-8);
    }
    CHECK(solve(build(A), b).report.converged());
    CHECK(solve(build(A), Dense::Ones(256, 1)).report.status == Status::inconsistent);
}

TEST_CASE("a b outside the range is named, and a hard regular system is not", "[choice]") {
    ON_EVERY_DEVICE;
    const Sparse neumann = SquareMesh{GENERATE(8, 60)}.neumann();
    const Dense b = Random(5, false).block(neumann.rows(), 1).array() + 0.25;
    CHECK(solve(build(put<double>(device, neumann)), b).report.status == Status::inconsistent);
    const Sparse regular = neumann + 1e-6 * identity(neumann.rows());
    CHECK(solve(build(put<double>(device, regular), "auto(rtol=1e-6)"), b).report.converged());
}

TEST_CASE("least squares does not depend on the columns' units", "[choice]") {
    ON_EVERY_DEVICE;
    Random random(6, false);
    const Sparse plain = random.matrix(200, 40, 0.2);
    const Sparse units = diagonal_matrix(40, [](Index j) { return std::pow(100.0, j % 6); });
    const Dense b = random.block(200, 1);
    const Solved solved = solve(build(put<double>(device, Sparse(plain * units))), b);
    CHECK(solved.report.status == Status::least_squares);
    CHECK(distance(times(units, solved.x), solution(plain, b)) < 1e-6);
}

TEST_CASE("a solver chooses again when new values have made its choice wrong", "[choice]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, Sparse(laplacian(20) + 9 * identity(400)));
    const Solver<double> solver = build(A);
    const Dense b = Random(7, false).block(400, 1);
    CHECK(solve(solver, b).report.config == "cg(pc=jacobi)");
    const Sparse hard = laplacian(20, 3) - 3.9 * identity(400);
    A.set_values(values_of<double>(hard));
    if (GENERATE(false, true)) solver.refresh();
    const Solved solved = solve(solver, b);
    CAPTURE(solved.report.config, to_string(solved.report));
    CHECK(relative_residual(hard, b, solved.x) <= 1e-8);
}

TEST_CASE("a factorization that does not fit gives way to an iteration", "[choice]") {
    ON_EVERY_DEVICE;
    const Sparse host = with_rows_shuffled(laplacian(5) + identity(25));
    const Report report =
        solve(build(put<double>(device, host), "auto(max_bytes=10)"), Dense::Ones(25, 1)).report;
    CHECK(report.converged());
    CHECK(report.config.find("sparse") == std::string::npos);
}

template <Scalar T>
void check_default_solve(const Device& device, const PublicFile& file) {
    const Matrix<T> A = read_matrix<T>(device, file.path);
    if (A.rows() != A.cols()) return;
    const Sparse host = get(A);
    const Dense b = times(host, Random(8, is_complex<T>).block(A.cols(), 1));
    const Solved solved = solve(build(A), b);
    CAPTURE(file.path, solved.report.config, to_string(solved.report));
    CHECK(solved.report.converged());
    CHECK(relative_residual(host, b, solved.x) <= 1e-8);
}

TEST_CASE("with no options, every square public matrix is solved", "[public]") {
    ON_EVERY_DEVICE;
    const auto files = public_files("matrices");
    if (files.empty()) SKIP(no_public_files);
    for (const PublicFile& file : files) {
        file.facts.at("field") == "complex" ? check_default_solve<Complex>(device, file)
                                            : check_default_solve<double>(device, file);
    }
}

}  // namespace
}  // namespace krylith::test
