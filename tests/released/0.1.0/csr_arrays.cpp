// Without Eigen: a matrix from CSR arrays, a product, and a solve that undoes it.

#include <iostream>
#include <vector>

#include <krylith/krylith.hpp>

int main() try {
    const std::vector<int> offsets{0, 2, 5, 7}, columns{0, 1, 0, 1, 2, 1, 2};
    const std::vector<double> values{4, -1, -2, 4, -1, -2, 4}, original{1, 2, 3};

    const auto device = krylith::Device::best();
    const auto A =
        krylith::to_device(device, krylith::CsrArrays<double>{3, 3, offsets, columns, values});
    std::cout << A.describe();

    krylith::MultiVector<double> u(device, 3), b(device, 3), x(device, 3);
    krylith::upload(original.data(), 3, u);
    A.apply(u, b);

    const krylith::Report report = krylith::Gmres(A, krylith::jacobi(A)).solve(b, x);
    krylith::axpby(-1, u, 1, x);
    const double error = krylith::norm(x)[0];
    std::cout << to_string(report.status) << " on " << device.name() << ", error " << error << '\n';
    return report.converged() && error < 1e-7 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
