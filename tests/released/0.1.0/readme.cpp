#include <iostream>
#include <krylith/eigen.hpp>
#include <krylith/krylith.hpp>

int main() {
    const int n = 1000;
    Eigen::SparseMatrix<double> stiffness(n, n);
    for (int i = 0; i < n; ++i) {
        stiffness.insert(i, i) = 4;
        if (i > 0) stiffness.insert(i, i - 1) = -1;
        if (i > 0) stiffness.insert(i - 1, i) = -1;
    }
    const Eigen::VectorXd load = Eigen::VectorXd::Ones(n);

    auto device = krylith::Device::best();  // the GPU, or the host where there is none
    auto A = krylith::to_device(device, stiffness);
    auto b = krylith::to_device(device, load);
    auto x = krylith::zeros_like(b);
    auto report = krylith::Cg(A, krylith::jacobi(A), {.rtol = 1e-8}).solve(b, x);

    const Eigen::VectorXd u = krylith::to_eigen(x);
    std::cout << to_string(report.status) << " in " << report.iterations << " iterations\n";
    return (load - stiffness * u).norm() <= 1e-8 * load.norm() ? 0 : 1;
}
