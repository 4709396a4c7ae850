// Both ways with Eigen's solver interface: ours under Eigen's name, and our matrix in Eigen's own.

#include <cstdio>

#include <krylith/eigen.hpp>

#include "grid.hpp"

int main() {  // NOLINT(*-exception-escape)
    using Sparse = Eigen::SparseMatrix<double>;
    const auto device = krylith::Device::best();
    const auto on_device = krylith::to_device(device, grid_laplacian(10).arrays());
    const Sparse A = krylith::to_eigen(on_device);
    const Eigen::VectorXd b = Eigen::VectorXd::LinSpaced(A.rows(), -1, 2);

    krylith::eigen::ConjugateGradient<Sparse> ours;  // Was Eigen::ConjugateGradient<Sparse>.
    ours.setTolerance(1e-10).compute(A);
    const Eigen::VectorXd x = ours.solve(b);

    using Wrapped = krylith::eigen::Operator<double>;
    const Wrapped wrapped(on_device);
    Eigen::ConjugateGradient<Wrapped, Eigen::Lower | Eigen::Upper, Eigen::IdentityPreconditioner>
        eigens;
    eigens.setTolerance(1e-10).compute(wrapped);
    const Eigen::VectorXd y = eigens.solve(b);

    std::printf("ours: %ld iterations, error %.1e; Eigen's: %ld, %.1e\n", ours.iterations(),
                ours.error(), eigens.iterations(), eigens.error());
    const bool solved = ours.info() == Eigen::Success && (b - A * x).norm() <= 1e-10 * b.norm();
    return solved && x.isApprox(y, 1e-8) ? 0 : 1;
}
