// A Kokkos kernel as an operator on the host, with Kokkos Views as the right-hand side and
// solution.

#include <cstdio>

#include <krylith/kokkos.hpp>
#include <krylith/krylith.hpp>

int main(int argc, char** argv) {
    const Kokkos::ScopeGuard kokkos(argc, argv);
    using Host = Kokkos::DefaultHostExecutionSpace;
    constexpr int n = 500;
    const auto device = krylith::Device::host();

    const auto second_difference = [](const auto& x, const auto& y) {
        for (krylith::Index j = 0; j < x.cols(); ++j) {
            const double* in = x.column(j).data();
            double* out = y.column(j).data();
            Kokkos::parallel_for(Kokkos::RangePolicy<Host>(0, n), [=](int i) {
                out[i] = 2 * in[i] - (i > 0 ? in[i - 1] : 0) - (i + 1 < n ? in[i + 1] : 0);
            });
        }
        Host().fence();
    };
    const auto A = krylith::make_operator<double>(device, n, n, second_difference);

    const Kokkos::View<double*, Kokkos::HostSpace> b("b", n), x("x", n);
    Kokkos::deep_copy(b, 2.0);
    const krylith::Report report =
        krylith::Cg(A).solve(krylith::as_view(device, b), krylith::as_view(device, x));

    // The solution is the parabola (i + 1) (n - i).
    const double error = std::abs(x(99) - 100 * (n - 99));
    std::printf("%s in %ld iterations, error %.1e\n", to_string(report.status), report.iterations,
                error);
    return report.converged() && error < 1e-3 ? 0 : 1;
}
