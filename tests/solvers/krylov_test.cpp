#include <Eigen/IterativeLinearSolvers>

#include "tests/support/methods.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

/// Hides all that an operator offers beyond its product.
template <Scalar T>
struct Opaque final : OperatorImpl<T> {
    Operator<T> inner;
    explicit Opaque(const Operator<T>& A)
        : OperatorImpl<T>(A.device(), A.rows(), A.cols()), inner(A) {}
    void apply(const Product<T>& p) override { inner.apply(p.alpha, p.x, p.beta, p.y, p.op); }
};

template <Scalar T>
Operator<T> opaque(const Operator<T>& A) {
    return Operator<T>(std::make_shared<Opaque<T>>(A));
}

TEMPLATE_TEST_CASE("each method solves in each format, and reports the true residual", "[solvers]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const double rtol = epsilon<T> > 1e-10 ? 1e-4 : 1e-10;
    const Dense b = Random(10, is_complex<T>).block(144, GENERATE(1, 3));
    for (const auto& method : methods<T>()) {
        const Sparse host = model_problem(12, is_complex<T>, method.needs_hermitian ? 0 : 0.25);
        for (const Format format : formats) {
            const Matrix<T> A = put<T>(device, host, format);
            for (const auto& M : {std::optional<Operator<T>>(), std::optional(jacobi(A))}) {
                CAPTURE(method.name, to_string(format), M.has_value(), b.cols());
                MultiVector<T> x(device, 144, b.cols());
                const Report report = method.make(A, M, {.rtol = rtol}).solve(put<T>(device, b), x);
                const double residual = relative_residual(host, b, get(x));
                CHECK(report.status == Status::converged);
                CHECK(residual <= rtol);
                CHECK(std::abs(report.residual - residual) <= 0.02 * rtol);
            }
        }
    }
}

TEST_CASE("CG takes the iterations of Eigen's", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = model_problem(40, true);
    const Dense b = Random(11, true).block(host.rows(), 1);
    Eigen::ConjugateGradient<Sparse, Eigen::Lower | Eigen::Upper> oracle(host);
    const Dense expected = oracle.setTolerance(1e-8).solve(b);
    const Matrix<Complex> A = put<Complex>(device, host);
    MultiVector<Complex> x(device, host.rows());
    const Report report = Cg(A, jacobi(A), {.etol = 0}).solve(put<Complex>(device, b), x);
    // Eigen does not count its last iteration.
    CHECK(std::abs(report.iterations - (oracle.iterations() + 1)) <= 1);
    CHECK(distance(get(x), expected) < 1e-6);
}

TEST_CASE("any operator and any preconditioner give the same iterations", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = model_problem(10, false);
    const Matrix<double> A = put<double>(device, host);
    const Sparse inverse_diagonal = sparse(Dense(host).diagonal().cwiseInverse().asDiagonal());
    const auto b = put<double>(device, Random(12, false).block(100, 2));
    for (const auto& method : methods<double>()) {
        CAPTURE(method.name);
        const auto solve = [&](const Operator<double>& matrix, const Operator<double>& M) {
            auto x = zeros_like(b);
            const Report report = method.make(matrix, M, {.etol = 0}).solve(b, x);
            CHECK(relative_residual(host, get(b), get(x)) <= 1e-8);
            return report.iterations;
        };
        const Index folded = solve(A, jacobi(A));
        CHECK(std::abs(solve(A, put<double>(device, inverse_diagonal)) - folded) <= 2);
        CHECK(std::abs(solve(opaque(A), opaque(jacobi(A))) - folded) <= 2);
    }
}

TEST_CASE("a solver is reused: no allocation, the same bits, other vectors", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = model_problem(20, false);
    const Matrix<double> A = put<double>(device, host, GENERATE(Format::sliced, Format::csr));
    const auto b = put<double>(device, Random(13, false).block(400, 3));
    for (const auto& method : methods<double>()) {
        CAPTURE(method.name);
        const Solver<double> solver = method.make(A, jacobi(A), {});
        auto x = zeros_like(b), again = zeros_like(b);
        solver.solve(b, x);
        const Index allocations = device.memory_use().allocations;
        solver.solve(b, again);
        CHECK(device.memory_use().allocations == allocations);
        if (A.format() == Format::sliced) CHECK(distance(get(x), get(again)) == 0);
        CHECK(solver.solve(b, x).iterations == 0);

        MultiVector<double> by_rows(device, 2, 400);
        CHECK(solver.solve(b.columns(1, 2), by_rows.view().transposed()).converged());
        CHECK(relative_residual(host, get(b.columns(1, 2)), get(by_rows).transpose()) <= 1e-8);
    }
}

TEST_CASE("a solver follows a symmetric matrix that gets unsymmetric values", "[solvers]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, laplacian(20));
    const Sparse changed = laplacian(20, 0.5);
    const auto b = put<double>(device, Random(14, false).block(400, 1));
    auto x = zeros_like(b);
    const Gmres solver(A);
    CHECK(solver.solve(b, x).converged());
    A.set_values(values_of<double>(changed));
    CHECK(solver.solve(b, x).converged());
    CHECK(relative_residual(changed, get(b), get(x)) <= 1e-8);
}

TEST_CASE("the limit, atol and the history follow the options", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(20);
    const Matrix<double> A = put<double>(device, host);
    const Dense b = Random(15, false).block(400, 1);
    for (const auto& method : methods<double>()) {
        CAPTURE(method.name);
        MultiVector<double> x(device, 400);
        const Report report = method.make(A, {}, {.max_iterations = 13, .history = true})
                                  .solve(put<double>(device, b), x);
        CHECK(report.status == Status::iteration_limit);
        CHECK(report.iterations == 13);
        CHECK(std::abs(report.residual - relative_residual(host, b, get(x))) < 1e-12);
        const std::vector<double>& history = report.columns[0].history;
        REQUIRE(history.size() == 14);
        CHECK(history.front() == 1);
        CHECK(std::abs(history.back() - report.residual) < 1e-10);

        fill(x, 0);
        CHECK(method.make(A, {}, {.rtol = 0, .atol = 1e-3, .etol = 0})
                  .solve(put<double>(device, b), x)
                  .converged());
        CHECK((b - times(host, get(x))).norm() <= 1e-3);
        CHECK((b - times(host, get(x))).norm() > 1e-5);
    }
}

TEST_CASE("a solve that fails names the cause", "[solvers]") {
    ON_EVERY_DEVICE;
    const auto matrix = [&](const Rows& rows) { return put<double>(device, sparse(dense(rows))); };
    const auto status = [&](const Solver<double>& solver, const Dense& b) {
        MultiVector<double> x(device, b.rows());
        const Report report = solver.solve(put<double>(device, b), x);
        CHECK(get(x).allFinite());
        return std::string(to_string(report.status));
    };
    const Matrix<double> identity = matrix({{1, 0}, {0, 1}}),
                         indefinite = matrix({{1, 0}, {0, -2}});
    CHECK(status(Cg(indefinite), column({1, 1})) == "indefinite_operator");
    CHECK(status(Cg(identity, indefinite), column({1, 1})) == "indefinite_preconditioner");
    CHECK(status(Gmres(matrix({{0, 1}, {-1, 0}}), {.restart = 1}), column({1, 0})) == "stagnation");
    for (const auto& method : methods<double>()) {
        CAPTURE(method.name);
        CHECK(status(method.make(identity, {}, {}), column({1, not_a_number})) == "non_finite");
        if (std::string(method.name) == "lsmr") continue;
        CHECK(status(method.make(put<double>(device, laplacian(8)), {}, {.rtol = 1e-20}),
                     Random(16, false).block(64, 1)) == "stagnation");
    }
}

TEST_CASE("a solver refuses wrong operands and options, and changes nothing", "[solvers]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, tridiagonal(3, -1, 4, -1));
    auto x = put<double>(device, column({1, 2, 3}));
    CHECK_REFUSED("2 x 3", Gmres(DenseMatrix<double>(device, 2, 3)));
    CHECK_REFUSED("the preconditioner is 2 x 2", Cg(A, DenseMatrix<double>(device, 2, 2)));
    CHECK_REFUSED("rtol is -1", Cg(A, {.rtol = -1}));
    CHECK_REFUSED("atol is nan", Cg(A, {.atol = not_a_number}));
    CHECK_REFUSED("restart is 0", Gmres(A, {.restart = 0}));
    CHECK_REFUSED("b is 4 x 1; expected 3 x 1", Cg(A).solve(MultiVector<double>(device, 4), x));
    CHECK_REFUSED("x is 3 x 1; expected 3 x 2", Cg(A).solve(MultiVector<double>(device, 3, 2), x));
    CHECK_REFUSED("b and x overlap", Cg(A).solve(x, x));
    CHECK(distance(get(x), column({1, 2, 3})) == 0);
}

}  // namespace
}  // namespace krylith::test
