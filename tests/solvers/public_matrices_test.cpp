#include "tests/support/files.hpp"
#include "tests/support/methods.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

template <Scalar T>
void check_against_index(const Device& device, const PublicFile& file) {
    const Matrix<T> A = read_matrix<T>(device, file.path);
    const Sparse host = get(A);
    const Dense b = times(host, Dense::Ones(A.cols(), 1));
    const auto check = [&](const auto make, const char* name) {
        if (file.facts.at(name) == "-") return;
        const double expected = file.figure(name);
        MultiVector<T> x(device, A.cols());
        // Where SciPy fails, a shorter run is enough to show that no false claim is made.
        const auto solver = make(A, jacobi(A), {.max_iterations = expected > 0 ? 20'000 : 1000});
        const Report report = solver.solve(put<T>(device, b), x, {.etol = 0});
        const double residual = relative_residual(host, b, get(x));
        CAPTURE(name, expected, to_string(report.status), report.iterations, residual);
        if (report.converged()) CHECK(residual <= 1e-8);
        const bool erratic = name == std::string("bicgstab") &&
                             file.facts.at("note").find("fails") != std::string::npos;
        if (expected > 0 && !erratic) CHECK(report.converged());
        if (expected > 0 && name == std::string("cg")) {
            CHECK(std::abs(static_cast<double>(report.iterations) - expected) <=
                  0.1 * expected + 2);
            const Dense exact = Random(1, is_complex<T>).block(A.cols(), 1);
            const Solved solved = solve(solver, times(host, exact));
            CHECK((solved.report.converged() && (solved.x - exact).norm() <= 1e-5 * exact.norm()));
        }
    };
    check(make_method<Cg, T>, "cg");
    check(make_method<Bicgstab, T>, "bicgstab");
    check(make_method<Gmres, T>, "gmres30");
}

TEST_CASE("with Jacobi, each method converges where SciPy's does, and never falsely", "[public]") {
    ON_EVERY_DEVICE;
    const auto files = public_files("matrices");
    if (files.empty()) SKIP(no_public_files);
    for (const PublicFile& file : files) {
        CAPTURE(file.path);
        if (file.facts.at("field") == "complex") {
            check_against_index<Complex>(device, file);
        } else {
            check_against_index<double>(device, file);
        }
    }
}

std::optional<Matrix<double>> public_matrix(const Device& device, const std::string& name) {
    for (const PublicFile& file : public_files("matrices")) {
        if (file.path.filename() == name + ".mtx.gz") return read_matrix(device, file.path);
    }
    return std::nullopt;
}

Index iterations_for_ones(const Matrix<double>& A, const Solver<double>& solver) {
    const Report report = solve(solver, product(A, Dense::Ones(A.cols(), 1))).report;
    CHECK(report.converged());
    return report.iterations;
}

// SciPy 1.17 takes 2107 and 752 iterations to the same true residuals.
TEST_CASE("MINRES and LSMR need at most 10% more iterations than SciPy's", "[public]") {
    ON_EVERY_DEVICE;
    const auto indefinite = public_matrix(device, "c-41"), wide = public_matrix(device, "lp_e226");
    if (!indefinite || !wide) SKIP(no_public_files);
    CHECK(iterations_for_ones(*indefinite, Minres(*indefinite, {.rtol = 1e-4, .etol = 0})) <=
          2107 * 11 / 10);
    CHECK(iterations_for_ones(*wide, Lsmr(*wide, {.etol = 0})) <= 752 * 11 / 10);
}

TEST_CASE("IC and FSAI need at most 0.7 of Jacobi's iterations on bcsstk16", "[public]") {
    ON_EVERY_DEVICE;
    const auto A = public_matrix(device, "bcsstk16");
    if (!A) SKIP(no_public_files);
    const Index plain = iterations_for_ones(*A, Cg(*A, jacobi(*A)));
    for (const Operator<double>& M :
         std::vector<Operator<double>>{ic0(*A, {.sweeps = 0}), ic0(*A, {.sweeps = 2}), fsai(*A)}) {
        CHECK(10 * iterations_for_ones(*A, Cg(*A, M)) <= 7 * plain);
    }
}

}  // namespace
}  // namespace krylith::test
