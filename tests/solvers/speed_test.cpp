// Times on a GPU. No ordinary run includes these: `krylith_tests '[speed]'` prints and checks them.

#include <chrono>
#include <iostream>

#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

double median_ms(const Device& device, const std::function<void()>& work, int runs = 5) {
    std::vector<double> times;
    for (int run = 0; run <= runs; ++run) {
        device.synchronize();
        const auto start = std::chrono::steady_clock::now();
        work();
        device.synchronize();
        const std::chrono::duration<double, std::milli> time =
            std::chrono::steady_clock::now() - start;
        if (run > 0) times.push_back(time.count());
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
}

/// Diffusion on a box with unequal weights, and convection if it drifts.
struct Grid {
    std::vector<int> offsets{0}, columns{};
    std::vector<double> values{};

    Grid(int side, int layers, double drift) {
        const int plane = side * side, rows = plane * layers;
        for (int row = 0; row < rows; ++row) {
            const int i = row % side, j = row / side % side;
            const auto tie = [&](bool exists, int col) {
                if (!exists) return;
                columns.push_back(col);
                values.push_back(-1 + 1e-3 * ((row + col) % 5) + (col > row ? drift : -drift));
            };
            tie(row >= plane, row - plane);
            tie(j > 0, row - side);
            tie(i > 0, row - 1);
            columns.push_back(row);
            values.push_back(layers > 1 ? 6 : 4);
            tie(i + 1 < side, row + 1);
            tie(j + 1 < side, row + side);
            tie(row + plane < rows, row + plane);
            offsets.push_back(static_cast<int>(columns.size()));
        }
    }
    Index rows() const { return std::ssize(offsets) - 1; }
    Matrix<double> on(const Device& device) const {
        return to_device(device, CsrArrays<double>{rows(), rows(), offsets, columns, values});
    }
};

TEST_CASE("the choice takes at most a tenth of the solve at 16 million rows", "[.speed]") {
    if (Device::cuda_count() == 0) SKIP("no GPU");
    const Device device = Device::cuda();
    const double drift = GENERATE(0.0, 0.2);
    const Grid grid(256, 256, drift);
    // A matrix keeps its analysis, so each run needs one of its own.
    std::vector<Matrix<double>> fresh(4, grid.on(device));
    for (Matrix<double>& own : fresh) own = own.convert(Format::automatic);
    auto next = fresh.begin();
    const double choice = median_ms(
        device, [&] { choose(*next++); }, 3);
    MultiVector<double> b(fresh[0].range()), x(fresh[0].domain());
    fill(b, 1);
    const auto solve_from_zero = [&] {
        fill(x, 0);
        CHECK(solve(fresh[0], b, x).converged());
    };
    const double whole = median_ms(device, solve_from_zero, 3);
    std::cout << "drift " << drift << ": the choice " << choice << " ms, the solve " << whole
              << " ms\n";
    CHECK(choice <= whole / 10);
}

}  // namespace
}  // namespace krylith::test
