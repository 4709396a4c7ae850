#include <krylith/eigen.hpp>

#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

using Real = Eigen::SparseMatrix<double>;

template <class Solver>
void check_interface(const Device& device, const Real& stored, const Real& whole) {
    const Eigen::VectorXd b = Random(60, false).block(whole.rows(), 1).real();
    Solver solver(device);
    CHECK_REFUSED("call compute", solver.solve(b));
    const Eigen::VectorXd x = solver.setTolerance(1e-10).compute(stored).solve(b);
    CHECK(solver.info() == Eigen::Success);
    CHECK(std::abs(solver.error() - (b - whole * x).norm() / b.norm()) < 1e-14);
    CHECK(solver.error() <= solver.tolerance());
    CHECK(solver.setErrorTolerance(0).solveWithGuess(b, x) == x);
    CHECK(solver.iterations() == 0);

    const Eigen::MatrixXd two = solver.setMaxIterations(2).solve(b.replicate(1, 2));
    CHECK(two.cols() == 2);
    CHECK(solver.info() == Eigen::NoConvergence);
    CHECK(solver.iterations() == solver.maxIterations());
}

TEST_CASE("our solvers answer to Eigen's interface", "[eigen]") {
    ON_EVERY_DEVICE;
    const Real symmetric = model_problem(8, false).real(),
               general = model_problem(8, false, 0.25).real();
    const Real lower = symmetric.triangularView<Eigen::Lower>();
    check_interface<eigen::ConjugateGradient<Real>>(device, lower, symmetric);
    check_interface<eigen::ConjugateGradient<Real, Eigen::Lower | Eigen::Upper,
                                             Eigen::IncompleteCholesky<double>>>(device, symmetric,
                                                                                 symmetric);
    check_interface<eigen::MINRES<Real, Eigen::Upper>>(device, lower.transpose(), symmetric);
    check_interface<eigen::BiCGSTAB<Real, Eigen::IncompleteLUT<double>>>(device, general, general);
    check_interface<eigen::GMRES<Real>>(device, general, general);
    check_interface<eigen::IDRS<Real>>(device, general, general);
    check_interface<eigen::LeastSquaresConjugateGradient<Real>>(device, general, general);
}

TEST_CASE("our matrices serve Eigen's own solvers", "[eigen]") {
    ON_EVERY_DEVICE;
    const Sparse host = model_problem(8, true, 0.25);
    const Eigen::VectorXcd b = Random(61, true).block(64, 1);
    const eigen::Operator<Complex> A(put<Complex>(device, host));
    Eigen::BiCGSTAB<eigen::Operator<Complex>, Eigen::IdentityPreconditioner> solver(A);
    const Eigen::VectorXcd x = solver.setTolerance(1e-10).solve(b);
    CHECK(relative_residual(host, b, x) <= 2e-10);
}

TEST_CASE("a triangle that Eigen's interface would ignore is refused", "[eigen]") {
    const Real general = model_problem(3, false, 0.25).real(),
               upper = general.triangularView<Eigen::Upper>();
    CHECK_REFUSED("not symmetric", eigen::ConjugateGradient<Real>(general));
    CHECK_REFUSED("only the other one", eigen::MINRES<Real>(upper));
}

}  // namespace
}  // namespace krylith::test
