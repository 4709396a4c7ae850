// Implicit steps of the heat equation u' = -k(t) L u: (I + dt k L) u_next = u. Every step brings
// new values, and the solver refreshes its preconditioner when that pays.

#include <cmath>
#include <cstdio>
#include <numbers>

#include <krylith/krylith.hpp>

#include "grid.hpp"

int main() {
    using krylith::Index;
    constexpr Index m = 16;
    constexpr double dt = 0.5, wave = std::numbers::pi / (m + 1);
    const auto device = krylith::Device::best();
    const krylith::HostCsr<double> L = grid_laplacian(m);

    // The slowest mode of the grid, whose decay is known.
    std::vector<double> start(L.rows), values(L.values.size());
    const auto along = [&](Index k) { return std::sin(wave * static_cast<double>(k % m + 1)); };
    for (Index i = 0; i < L.rows; ++i) start[i] = along(i) * along(i / m) * along(i / m / m);
    krylith::MultiVector<double> u(device, L.rows), previous(device, L.rows);
    upload(start.data(), L.rows, u);
    double expected = norm(u)[0];

    const auto A = krylith::to_device(device, L.arrays());
    const auto solver = krylith::build(A, "cg(pc=ic0, rtol=1e-10, guess_from=2)");
    for (int step = 1; step <= 20; ++step) {
        const double conductivity = 1 + 0.5 * std::sin(step * dt);
        for (Index row = 0; row < L.rows; ++row) {
            for (Index k = L.row_offsets[row]; k < L.row_offsets[row + 1]; ++k) {
                values[k] = (L.col_indices[k] == row ? 1 : 0) + dt * conductivity * L.values[k];
            }
        }
        A.set_values(values);
        copy(u, previous);
        if (!solver.solve(previous, u).converged()) return 1;
        expected /= 1 + dt * conductivity * 6 * (1 - std::cos(wave));
    }
    std::printf("|u| = %.8f, expected %.8f\n", norm(u)[0], expected);
    return std::abs(norm(u)[0] / expected - 1) < 1e-8 ? 0 : 1;
}
