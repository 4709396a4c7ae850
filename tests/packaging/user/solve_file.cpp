// Solves the positive definite matrix in a file, and has Eigen check x. It also calls the library's
// other compiled function templates, whose symbols two compilers might spell differently.
#include <iostream>
#include <krylith/eigen.hpp>
#include <krylith/krylith.hpp>

using namespace krylith;

int main(int argc, char** argv) {  // NOLINT(*-exception-escape)
    if (argc != 2) return 2;
    const Device device = Device::best();
    write_matrix("copy.mtx", read_matrix(device, argv[1]));
    const Matrix<double> A = read_matrix(device, "copy.mtx");
    const Eigen::SparseMatrix<double> host = to_eigen(A);
    const Eigen::VectorXd load = host * Eigen::VectorXd::Ones(A.rows());
    write_vectors("load.mtx", to_device(device, load));
    const MultiVector<double> b = read_vectors(device, "load.mtx");

    const auto in_float = [](const Matrix<float>& narrow) { return jacobi(narrow); };
    const auto product = [&](const View<const double>& x, const View<double>& y) { A.apply(x, y); };
    const Operator<double> same =
        shifted(2.0 * A - make_operator<double>(device, A.rows(), A.cols(), product), 0);
    const Operator<double> preconditioners[] = {jacobi(A.diagonal()),
                                                block_jacobi(A),
                                                chebyshev(A),
                                                chebyshev(same, A.diagonal()),
                                                ilu0(A, {.shift = 0.5}),
                                                ic0(A, {.shift = 0.5}),
                                                fsai(sparse_sum(0.5, A, 0.5, A)),
                                                amg(A),
                                                jacobi(sparse_product(A, A)) * jacobi(A) * A * A,
                                                mixed_precision(A, in_float)};
    MultiVector<double> x = zeros_like(b);
    for (const Operator<double>& M : preconditioners) M.apply(b, x);

    fill(x, 0);
    const Report report = Cg(same, jacobi(A)).solve(b, x);
    const double residual = (load - host * to_eigen(x)).norm() / load.norm();
    std::cout << "Krylith " << KRYLITH_VERSION_STRING << " on " << device.name() << ": "
              << to_string(report.status) << ", residual " << residual << '\n';
    return report.converged() && residual <= 1e-8 ? 0 : 1;
}
