#include "formats/matrix_impl.hpp"
#include "solvers/direct/factor_input.hpp"
#include "tests/support/failing_allocator.hpp"
#include "tests/support/problems.hpp"

namespace krylith::test {
namespace {

template <Scalar T>
void check_inverse(const Operator<T>& inverse, const Sparse& host, double condition) {
    const Dense b = Random(3, is_complex<T>).block(host.rows(), 3);
    for (const Op op : ops) {
        const Dense expected = solution(oriented(host, op), b);
        CHECK(distance(product(inverse, b, op), expected) <=
              condition * epsilon<T> * expected.cwiseAbs().maxCoeff());
    }
}

TEMPLATE_TEST_CASE("sparse factors invert, for every op and after new values", "[direct]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const bool definite = GENERATE(false, true);
    Sparse host = model_problem(9, is_complex<T>, definite ? 0 : 0.5);
    const Matrix<T> A = put<T>(device, host);
    const Operator<T> inverse = definite ? Operator<T>(SparseCholesky(A)) : SparseLu(A);
    check_inverse(inverse, host, 300);
    host = -2 * host - identity(81);
    A.set_values(values_of<T>(host));
    inverse.refresh();
    check_inverse(inverse, host, 300);

    const Dense b = Random(4, is_complex<T>).block(81, 2), before = product(inverse, b);
    CHECK(distance(product(inverse, b), before) == 0);
    A.set_values(values_of<T>(Sparse(0 * host)));
    CHECK_REFUSED("singular", inverse.refresh());
    CHECK(distance(product(inverse, b), before) == 0);
}

TEST_CASE("sparse LU takes equations in any order and any units", "[direct]") {
    ON_EVERY_DEVICE;
    const Sparse plain = with_rows_shuffled(laplacian(10, 0.3));
    check_inverse<double>(SparseLu(put<double>(device, plain)), plain, 1e4);
    const Sparse units = diagonal_matrix(100, [](Index i) { return std::pow(1e6, i % 7 - 3); });
    const Dense b = Random(4, false).block(100, 1);
    const Dense x = product(SparseLu(put<double>(device, Sparse(units * plain))), times(units, b));
    CHECK(distance(x, solution(plain, b)) < 1e-10);
}

TEST_CASE("sparse Cholesky with much fill inverts, and still sees a negative pivot", "[direct]") {
    ON_EVERY_DEVICE;
    const Sparse half = Random(9, false).matrix(400, 400, 0.05),
                 ties = half + Sparse(half.adjoint());
    const Sparse host = ties + 40 * identity(400);
    const Dense b = Random(10, false).block(400, 1);
    CHECK(relative_residual(host, b, product(SparseCholesky(put<double>(device, host)), b)) <
          1e-13);
    CHECK_REFUSED("not definite",
                  SparseCholesky(put<double>(device, Sparse(ties + identity(400)))));
}

TEST_CASE("sparse factors refuse what they cannot invert or fit", "[direct]") {
    ON_EVERY_DEVICE;
    const Sparse neumann = SquareMesh{12}.neumann();
    const Matrix<double> singular = put<double>(device, neumann),
                         A = put<double>(device, laplacian(12));
    CHECK_REFUSED("singular", SparseLu(singular));
    CHECK_REFUSED("singular", SparseCholesky(singular));
    CHECK_REFUSED("not symmetric", SparseCholesky(put<double>(device, laplacian(5, 0.5))));
    CHECK_REFUSED("not definite", SparseCholesky(put<double>(device, tridiagonal(9, 2, 1, 2))));
    CHECK_REFUSED("NaN", SparseLu(put<double>(device, tridiagonal(9, 1, not_a_number, 1))));
    CHECK_REFUSED("square", SparseLu(put<double>(device, SquareMesh{3}.gradient())));
    CHECK_REFUSED("would take about", SparseLu(A, {.max_bytes = 1000}));
    CHECK_REFUSED("would take about", SparseCholesky(A, {.max_bytes = 1000}));

    const Dense b = times(neumann, Random(6, false).block(144, 1));
    const Solved solved = solve(build(singular, "sparse-lu(allow_singular=true)"), b);
    CHECK(solved.report.converged());
    CHECK(relative_residual(neumann, b, solved.x) <= 1e-8);
}

TEMPLATE_TEST_CASE("indefinite factors invert a matrix from either triangle", "[direct][kernels]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Sparse host =
        saddle_point(model_problem(6, is_complex<T>), Sparse(identity(36).topRows(9)));
    const Sparse lower = host.triangularView<Eigen::Lower>(),
                 upper = host.triangularView<Eigen::Upper>();
    check_inverse<T>(SparseLdl(put<T>(device, host)), host, 1000);
    check_inverse<T>(SparseLdl(put<T>(device, lower), {.triangle = Triangle::lower}), host, 1000);
    const Direct inverse(put<T>(device, upper), {.triangle = Triangle::upper});
    check_inverse<T>(inverse, host, 1000);
    CHECK(inertia(inverse).positive == 36);
    CHECK(inertia(inverse).negative == 9);
    CHECK_REFUSED("only the other one",
                  SparseLdl(put<T>(device, upper), {.triangle = Triangle::lower}));
    CHECK_REFUSED("triangle", SparseLdl(put<T>(device, upper)));
}

TEST_CASE("constraints that bind the same unknown most get different partners",
          "[direct][kernels]") {
    ON_EVERY_DEVICE;
    const Sparse host = saddle_point(identity(3), sparse(dense({{3, 2, 1}, {3, 1, 2}, {3, 0, 0}})));
    const auto partners = detail::FactorInput<double>::partners_of(
        detail::storage_of(put<double>(device, host)).csr(), {});
    CHECK(partners.to_host() == std::vector{0, 0, 0, 2, 3, 1});
}

TEST_CASE("sparse factors survive a failure of any allocation", "[direct][resources]") {
    const int ordinal = GENERATE(range(-1, std::min(1, Device::cuda_count())));
    const auto allocator =
        std::make_shared<FailingAllocator>(ordinal < 0 ? Device::host() : Device::cuda(0, nullptr));
    const Device device =
        ordinal < 0 ? Device::host(allocator) : Device::cuda(0, nullptr, allocator);
    const Sparse host = GENERATE(laplacian(12), with_rows_shuffled(laplacian(12, 0.3)));
    const Dense b = Random(8, false).block(144, 1);
    const Matrix<double> A = put<double>(device, host);
    const auto work = [&] {
        const Dense x = product(Direct(A), b);
        CHECK(relative_residual(host, b, x) < 1e-12);
    };
    work();
    const std::size_t held = allocator->held.size();
    for (Index turn = 0;; ++turn) {
        CAPTURE(turn);
        allocator->calls_left = turn;
        try {
            work();
        } catch (const Error& error) {
            REQUIRE(error.kind() == Error::Kind::out_of_memory);
        }
        REQUIRE(allocator->held.size() == held);
        if (std::exchange(allocator->calls_left, -1) >= 0) break;
    }
}

TEST_CASE("a report says so exactly when a GPU's matrix was factored on the host", "[direct]") {
    ON_EVERY_DEVICE;
    const Solver<double> solver = build(put<double>(device, laplacian(6)), "sparse-cholesky");
    const Report report = solve(solver, Dense::Ones(36, 1)).report;
    CHECK(report.converged());
    const bool by_cudss = solver.describe().find("by cuDSS") != std::string::npos;
    CHECK(report.warnings.size() == (device.is_cuda() && !by_cudss ? 1 : 0));
}

}  // namespace
}  // namespace krylith::test
