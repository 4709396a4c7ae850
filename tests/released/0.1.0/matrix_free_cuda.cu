// A CUDA kernel of your own as an operator: a 2-D Laplacian, never stored, inside the solver's
// graph.

#include <cstdio>

#include <krylith/cuda.hpp>
#include <krylith/krylith.hpp>

constexpr int side = 256, cells = side * side;

__global__ void laplacian(const double* x, double* y) {
    const int col = threadIdx.x, row = blockIdx.x, k = row * side + col;
    y[k] = 4 * x[k] - (col > 0 ? x[k - 1] : 0) - (col + 1 < side ? x[k + 1] : 0) -
           (row > 0 ? x[k - side] : 0) - (row + 1 < side ? x[k + side] : 0);
}

int main() {
    if (krylith::Device::cuda_count() == 0) return 77;  // Skipped.
    const auto device = krylith::Device::cuda();
    const auto product = [device](const auto& x, const auto& y) {
        for (krylith::Index j = 0; j < x.cols(); ++j) {
            laplacian<<<side, side, 0, krylith::cuda::stream(device)>>>(x.column(j).data(),
                                                                        y.column(j).data());
        }
    };
    const auto L =
        krylith::make_operator<double>(device, cells, cells, product, {.replayable = true});
    const auto A = krylith::shifted(0.5 * L, 1e-3);

    krylith::MultiVector<double> expected(device, cells), b(device, cells), x(device, cells);
    fill(expected, 1);
    A.apply(expected, b);
    const krylith::Report report = krylith::Cg(A, {.rtol = 1e-10}).solve(b, x);

    axpby(-1, expected, 1, x);
    const double error = norm(x, krylith::Norm::infinity)[0];
    std::printf("%s in %ld iterations, error %.1e\n", to_string(report.status), report.iterations,
                error);
    return report.converged() && error < 1e-6 ? 0 : 1;
}
