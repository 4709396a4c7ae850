#include "tests/blas/ways.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("Lu and Cholesky solve with A, its transpose and its adjoint", "[direct]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(130, is_complex<T>);
    const Sparse general = sparse(random.block(49, 49)), definite = model_problem(7, is_complex<T>);
    for (const Format format : {Format::sliced, Format::dense}) {
        const Matrix<T> A = put<T>(device, definite, format);
        const std::pair<Operator<T>, Dense> inverses[] = {
            {Lu(put<T>(device, general, format)), general},
            {Cholesky(A), definite},
            {Cholesky(A, Uplo::upper), definite}};
        for (const auto& [inverse, matrix] : inverses) {
            for (const Op op : ops) {
                for (const Index columns : {1, 3}) {
                    const Dense b = random.block(49, columns);
                    CHECK(residual_ratio(oriented(matrix, op), product(inverse, b, op), b,
                                         epsilon<T>) < 30);
                }
            }
        }
    }
}

TEST_CASE("factors precondition a solver, and follow new values on refresh", "[direct]") {
    ON_EVERY_DEVICE;
    const Index m = GENERATE(6, 24), columns = GENERATE(1, 4);
    const Sparse before = laplacian(m);
    Sparse after = model_problem(m, false);
    const Dense b = Random(131, false).block(m * m, columns);
    const Matrix<double> A = put<double>(device, before);
    const Solver<double> solvers[] = {Gmres(A, Lu(A)), Cg(A, Cholesky(A))};
    for (const Solver<double>& solver : solvers) {
        A.set_values(values_of<double>(before));
        CHECK(solve(solver, b).report.iterations == 1);
        A.set_values(values_of<double>(after));
        CHECK(solve(solver, b).report.iterations > 1);
        solver.refresh();
        const Solved solved = solve(solver, b);
        CHECK((solved.report.iterations == 1 && relative_residual(after, b, solved.x) < 1e-12));

        A.set_values(std::vector<double>(after.nonZeros()));
        CHECK_REFUSED("pivot 0", solver.refresh());
        A.set_values(values_of<double>(after));
        CHECK(solve(solver, b).report.iterations == 1);
    }
    CHECK_REFUSED("Lu: the matrix is 2 x 3", Lu(DenseMatrix<double>(device, 2, 3)));
}

TEMPLATE_TEST_CASE("large factors are recorded in a solver's graph", "[direct]", double,
                   std::complex<double>) {
    if (Device::cuda_count() == 0) SKIP("there is no GPU");
    const Sparse host = model_problem(70, is_complex<TestType>);
    const Matrix<TestType> A = put<TestType>(Device::cuda(), host);
    for (const Operator<TestType>& inverse : std::vector<Operator<TestType>>{Lu(A), Cholesky(A)}) {
        for (const Index columns : {1, 64}) {
            const Dense b = Random(132, is_complex<TestType>).block(host.rows(), columns);
            const Solved solved = solve(Cg(A, inverse), b);
            CHECK((solved.report.iterations == 1 && relative_residual(host, b, solved.x) < 1e-10));
        }
    }
}

TEMPLATE_TEST_CASE("Cholesky inverts no other matrix than the one that it gets",
                   "[direct][kernels]", double, std::complex<float>) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Sparse whole = model_problem(3, is_complex<T>),
                 lower = whole.triangularView<Eigen::Lower>();
    const Dense b = Random(131, is_complex<T>).block(9, 1);
    const Matrix<T> A = put<T>(device, whole);
    const Cholesky<T> inverse(A);
    A.set_values(put<T>(device, lower));
    inverse.refresh();
    CHECK(residual_ratio(Dense(whole), product(inverse, b), b, epsilon<T>) < 30);
    CHECK_REFUSED("only the other one is filled", Cholesky(A, Uplo::upper));
    A.set_values(put<T>(device, model_problem(3, is_complex<T>, 1e-3)));
    CHECK_REFUSED("mirror image", inverse.refresh());
    CHECK_REFUSED("mirror image", detail::require_triangle("", A, false));
}

TEST_CASE("dense factors of a singular matrix serve only as a preconditioner", "[direct]") {
    ON_EVERY_DEVICE;
    const Dense left = Random(132, false).block(6, 5), singular = left * left.transpose(),
                b = singular * left.col(0);
    const Matrix<double> A = put<double>(device, sparse(singular));
    CHECK_REFUSED("singular", product(Lu(A), b));
    CHECK(relative_residual(sparse(singular), b, solve(build(A), b).x) <= 1e-8);
}

}  // namespace
}  // namespace krylith::test
