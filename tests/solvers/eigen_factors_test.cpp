#include <Eigen/LU>

#include <krylith/eigen.hpp>

#include "tests/support/oracle.hpp"
#include "tests/support/problems.hpp"

namespace krylith::test {
namespace {

using RealSparse = Eigen::SparseMatrix<double>;
using ComplexSparse = Eigen::SparseMatrix<Complex>;

template <class Factors>
void check_phases(const Device& device, const Sparse& whole, const ComplexSparse& stored) {
    const Dense wanted = Random(66, true).block(whole.rows(), 2), b = times(whole, wanted);
    Factors factors(device);
    CHECK_REFUSED("call compute", factors.solve(b));
    // Eigen reads no values in the symbolic phase.
    const double unread = GENERATE(1.0, 0.0, not_a_number);
    factors.analyzePattern(unread * stored);
    CHECK(factors.info() == Eigen::Success);
    CHECK_REFUSED("no factors yet", factors.solve(b));
    for (const double scale : {2.0, 1e-9}) {
        factors.factorize(scale * stored);
        REQUIRE(factors.info() == Eigen::Success);
        CHECK(distance(scale * factors.solve(b), wanted) < 1e-12);
    }
    factors.factorize(0 * stored);
    CHECK((factors.info() == Eigen::NumericalIssue && !factors.lastErrorMessage().empty()));
    CHECK(factors.solve(b).hasNaN());
    factors.factorize(stored);
    CHECK((factors.info() == Eigen::Success && distance(factors.solve(b), wanted) < 1e-12));
}

TEST_CASE("the stand-ins for Eigen's factorizations have its two phases", "[eigen]") {
    ON_EVERY_DEVICE;
    const Sparse hermitian = model_problem(9, true), general = model_problem(9, true, 0.25);
    const ComplexSparse whole = hermitian, lower = whole.triangularView<Eigen::Lower>();
    SECTION("LLT") { check_phases<eigen::SimplicialLLT<ComplexSparse>>(device, hermitian, lower); }
    SECTION("LDLT") {
        check_phases<eigen::SimplicialLDLT<ComplexSparse, Eigen::Upper>>(device, hermitian, whole);
    }
    SECTION("LU") { check_phases<eigen::SparseLU<ComplexSparse>>(device, general, general); }
}

TEST_CASE("Cholesky's info tells whether a matrix is positive definite", "[eigen]") {
    ON_EVERY_DEVICE;
    const RealSparse A = laplacian(6).real();
    eigen::SimplicialLLT<RealSparse> llt(device);
    CHECK(llt.compute(A).info() == Eigen::Success);
    CHECK(llt.compute(-A).info() == Eigen::NumericalIssue);
    CHECK(llt.setShift(-3.1).compute(A).info() == Eigen::NumericalIssue);
    CHECK(llt.setShift(9).compute(-A).info() == Eigen::Success);

    eigen::SimplicialLDLT<RealSparse> ldlt(device);
    CHECK(ldlt.setShift(-1.1, 0.5).compute(A).info() == Eigen::Success);
    const Eigen::MatrixXd shifted = Eigen::MatrixXd(A) - 3.1 * Eigen::MatrixXd::Identity(36, 36);
    CHECK(ldlt.solve(shifted).isIdentity(1e-9));
    if (!device.is_cuda()) CHECK(std::abs(ldlt.determinant() / shifted.determinant() - 1) < 1e-9);
}

TEST_CASE("factors take a new pattern, a sparse b, and a singular matrix with b in its range",
          "[eigen]") {
    ON_EVERY_DEVICE;
    RealSparse A = laplacian(9).real();
    eigen::SparseLU<RealSparse> lu(A, device);
    A.coeffRef(0, 80) = 0.5;
    lu.factorize(A);
    const RealSparse X = lu.solve(A);
    CHECK((lu.info() == Eigen::Success && Eigen::MatrixXd(X).isIdentity(1e-12)));
    if (!device.is_cuda())
        CHECK(std::abs(lu.logAbsDeterminant() - std::log(Eigen::MatrixXd(A).determinant())) < 1e-9);
    CHECK_REFUSED("expected a square", lu.compute(A.leftCols(3)));

    RealSparse free = tridiagonal(30, -1, 2, -1).real();
    free.coeffRef(0, 0) = free.coeffRef(29, 29) = 1;
    const Eigen::VectorXd b = free * Eigen::VectorXd::LinSpaced(30, 0, 1).cwiseAbs2();
    const eigen::SimplicialLDLT<RealSparse> ldlt(free, device);
    CHECK((ldlt.info() == Eigen::NumericalIssue && ldlt.determinant() == 0));
    CHECK((free * ldlt.solve(b)).isApprox(b, 1e-7));
}

}  // namespace
}  // namespace krylith::test
