#include <Eigen/SparseCholesky>

#include <krylith/eigen.hpp>

#include "tests/support/oracle.hpp"
#include "tests/support/problems.hpp"

namespace krylith::test {
namespace {

using Real = Eigen::SparseMatrix<double>;

template <class Solver>
void check_interface(const Device& device, const Real& stored, const Real& whole,
                     bool iterates = true) {
    const Eigen::VectorXd b = Random(60, false).block(whole.rows(), 1).real();
    Solver solver(device);
    CHECK_REFUSED("call compute", solver.solve(b));
    const Eigen::VectorXd x = solver.setTolerance(1e-10).compute(stored).solve(b);
    CHECK(solver.info() == Eigen::Success);
    CHECK(std::abs(solver.error() - (b - whole * x).norm() / b.norm()) < 1e-14);
    CHECK(solver.error() <= solver.tolerance());
    CHECK(solver.setErrorTolerance(0).solveWithGuess(b, x) == x);
    CHECK(solver.iterations() == 0);

    const Real sparse_b = b.sparseView();
    CHECK(Eigen::VectorXd(solver.solve(sparse_b)).isApprox(x, 1e-7));
    CHECK((solver.factorize(2 * stored).solve(b)).isApprox(x / 2, 1e-7));
    if (!iterates) return;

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
                                                                                 symmetric, false);
    check_interface<eigen::MINRES<Real, Eigen::Upper>>(device, lower.transpose(), symmetric);
    check_interface<eigen::BiCGSTAB<Real, Eigen::IncompleteLUT<double>>>(device, general, general,
                                                                         false);
    check_interface<eigen::Solver<Real>>(device, general, general, false);
    check_interface<eigen::Solver<Real, Eigen::Lower>>(device, lower, symmetric, false);
    check_interface<eigen::GMRES<Real>>(device, general, general);
    check_interface<eigen::IDRS<Real>>(device, general, general);
    check_interface<eigen::LeastSquaresConjugateGradient<Real>>(device, general, general);
}

TEST_CASE("a solver in Eigen's style takes a config and inputs, and reports a refusal", "[eigen]") {
    ON_EVERY_DEVICE;
    const Real A = laplacian(20).real();
    const Eigen::VectorXd wanted = Random(62, false).block(400, 1).real(), b = A * wanted;
    eigen::Solver<Real> solver(A, "cg(pc=amg(coarsest_rows=20), rtol=1e-11)",
                               Inputs().set("near_null_space", Eigen::VectorXd::Ones(400)), device);
    CHECK(solver.solve(b).isApprox(wanted, 1e-9));
    CHECK((solver.iterations() < 20 && solver.tolerance() == 1e-11));
    CHECK(solver.report().warnings.empty());

    Real wider = A;
    wider.coeffRef(0, 399) = wider.coeffRef(399, 0) = -0.5;
    CHECK(solver.factorize(wider).solve(wider * wanted).isApprox(wanted, 1e-9));
    wider.coeffRef(7, 7) = not_a_number;
    CHECK(solver.factorize(wider).info() == Eigen::NumericalIssue);
    CHECK_REFUSED("the set-up has failed", solver.solve(b));
    CHECK(solver.factorize(A).solve(b).isApprox(wanted, 1e-9));
}

TEST_CASE("incomplete factors solve what Eigen's solve", "[eigen]") {
    ON_EVERY_DEVICE;
    // A multiplier leaves a zero on the diagonal.
    Real tied = laplacian(40).real();
    tied.conservativeResize(1601, 1601);
    tied.insert(1600, 3) = tied.insert(3, 1600) = 1;
    const Eigen::VectorXd wanted = Random(63, false).block(1601, 1).real();
    eigen::BiCGSTAB<Real, Eigen::IncompleteLUT<double>> solver(tied, device);
    CHECK(solver.solve(tied * wanted).isApprox(wanted, 1e-6));

    // This limit suits factors that are nearly complete, and no iteration on the device.
    const Real dominant = (laplacian(70, 0.5) + 3 * identity(4900)).real();
    const Eigen::VectorXd ones = Eigen::VectorXd::Ones(4900);
    solver.preconditioner().setFillfactor(100);
    CHECK(solver.setMaxIterations(3).compute(dominant).solve(dominant * ones).isApprox(ones, 1e-7));
    CHECK(solver.info() == Eigen::Success);
    REQUIRE(solver.report().warnings.size() == 1);
    CHECK(solver.report().warnings[0].find("ran on the host") != std::string::npos);

    // Without fill, a pivot of Kershaw's matrix is negative.
    const Real kershaw =
        dense({{3, -2, 0, 2}, {-2, 3, -2, 0}, {0, -2, 3, -2}, {2, 0, -2, 3}}).real().sparseView();
    eigen::ConjugateGradient<Real, Eigen::Lower, Eigen::IncompleteCholesky<double>> cg(kershaw,
                                                                                       device);
    CHECK(cg.solve(kershaw * ones.head(4)).isApprox(ones.head(4), 1e-8));
    cg.compute(Real(4, 4)).solve(ones.head(4));
    CHECK(cg.info() != Eigen::Success);
}

/// The inverse of the diagonal, and then of a factor of its own.
struct Counting : Eigen::DiagonalPreconditioner<double> {
    mutable int calls = 0;

    Eigen::VectorXd solve(const Eigen::VectorXd& r) const {
        ++calls;
        return 0.5 * m_invdiag.cwiseProduct(r);
    }
};

TEST_CASE("a preconditioner of the user's own is set up and used", "[eigen]") {
    ON_EVERY_DEVICE;
    const Real A = model_problem(8, false).real();
    const Eigen::VectorXd wanted = Random(64, false).block(64, 1).real();
    eigen::ConjugateGradient<Real, Eigen::Lower, Counting> solver(A, device);
    CHECK(solver.solve(A * wanted).isApprox(wanted, 1e-6));
    CHECK(solver.preconditioner().calls >= solver.iterations());

    eigen::GMRES<Real, Eigen::SimplicialLDLT<Real>> exact(A, device);
    CHECK(
        (exact.factorize(2 * A).solve(2 * A * wanted).isApprox(wanted) && exact.iterations() <= 2));

    // For least squares it stands for the inverse of the normal equations, as in Eigen.
    struct Normal : Eigen::LeastSquareDiagonalPreconditioner<double> {};
    const Real tall = A.leftCols(40);
    eigen::LeastSquaresConjugateGradient<Real, Normal> fit(tall, device);
    CHECK(distance(fit.solve(wanted).cast<Complex>(),
                   solution(tall.cast<Complex>(), wanted.cast<Complex>())) < 1e-6);
}

TEST_CASE("a kept solver and its inputs take Eigen's objects", "[eigen]") {
    ON_EVERY_DEVICE;
    const Real A = model_problem(10, false).real();
    const Eigen::MatrixXd wanted = Random(65, false).block(100, 2).real(), b = A * wanted;
    const auto solver = build(A, "cg(pc=ic0)", {}, device);
    Eigen::MatrixXd x;
    CHECK((solver.solve(b, x).converged() && x.isApprox(wanted, 1e-6)));
    CHECK(solver.solve(b.col(0), x.col(0), {.rtol = 1e-4, .etol = 0}).iterations == 0);
    solver.set_values(4 * A);
    CHECK((solver.solve(b, x).converged() && x.isApprox(wanted / 4, 1e-6)));
    CHECK_REFUSED("b has 99 rows", solver.solve(b.topRows(99), x));

    Real inverse(100, 100);
    inverse.setIdentity();
    inverse.diagonal() = A.diagonal().cwiseInverse();
    Inputs inputs;
    inputs.set("M", inverse);
    Eigen::MatrixXd y, z;
    CHECK(build(A, "cg(pc=given(input=M), etol=0)", inputs, device).solve(b, y).iterations ==
          build(A, "cg(pc=jacobi, etol=0)", {}, device).solve(b, z).iterations);

    const Eigen::MatrixXi labels{{0, 1, 0}, {7, 7, 7}};
    inputs.set("fields", labels.row(0));
    CHECK(*std::get<std::shared_ptr<const std::vector<Index>>>(inputs.all().at("fields")) ==
          std::vector<Index>{0, 1, 0});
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
