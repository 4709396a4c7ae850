#include <thread>

#include "tests/support/methods.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

TEST_CASE("the monitor sees every iteration, and can stop the solve", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(15);
    const Matrix<double> A = put<double>(device, host);
    const Dense b = Random(40, false).block(225, 1);
    for (const auto& method : methods<double>()) {
        CAPTURE(method.name);
        std::vector<double> seen{1};
        Index last = 1000;
        const auto monitor = [&](const Progress& progress) {
            CHECK(progress.iterations == std::ssize(seen));
            seen.push_back(progress.residual);
            return progress.iterations < last;
        };
        const Solver<double> solver = method.make(A, {}, {.history = true, .monitor = monitor});
        const Solved watched = solve(solver, b);
        CHECK(watched.report.converged());
        CHECK(watched.report.columns[0].history == seen);
        CHECK(distance(watched.x, solve(method.make(A, {}, {}), b).x) == 0);

        seen = {1};
        last = 5;
        const Solved stopped = solve(solver, b);
        CHECK(stopped.report.status == Status::stopped);
        CHECK(stopped.report.iterations == 5);
        CHECK(std::abs(stopped.report.residual - relative_residual(host, b, stopped.x)) < 1e-12);
    }
}

TEST_CASE("solve_async returns before the GPU is done, and each solve keeps its report",
          "[solvers]") {
    ON_EVERY_DEVICE;
    const Index order = device.is_cuda() ? 20'000 : 200;
    const Cg solver(put<double>(device, tridiagonal(order, -1, 2, -1)), {.rtol = 1e-6});
    const auto b = put<double>(device, Random(41, false).block(order, 1));
    auto x = zeros_like(b);
    const PendingSolve first = solver.solve_async(b, x);
    CHECK(first.ready() != replays_graphs(device));
    const PendingSolve second = solver.solve_async(b, x);
    CHECK(first.ready());
    while (!second.ready()) std::this_thread::yield();
    CHECK(second.wait().iterations == 0);
    CHECK(first.wait().converged());
    CHECK(first.wait().iterations >= order / 2);
}

TEST_CASE("another thread sees the progress, and stops the solve", "[solvers]") {
    ON_EVERY_DEVICE;
    constexpr Index order = 200'000;
    const Cg solver(put<double>(device, tridiagonal(order, -1, 2, -1)));
    const std::jthread stopper([&] {
        while (solver.progress().iterations < 10) std::this_thread::yield();
        solver.request_stop();
    });
    const Report report = solve(solver, Dense::Ones(order, 1)).report;
    CHECK(report.status == Status::stopped);
    CHECK(report.iterations >= 10);
}

TEST_CASE("an operator or a monitor that throws leaves the solver usable", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(6);
    const Matrix<double> A = put<double>(device, host);
    const Dense b = Random(42, false).block(36, 1);
    int calls_left = 0;
    const auto may_throw = [&] {
        if (calls_left-- == 0) throw std::logic_error("the caller's own");
        return true;
    };
    const auto faulty = [&](const View<const double>& x, const View<double>& y) {
        may_throw();
        A.apply(x, y);
    };
    for (const auto& method : methods<double>()) {
        for (const int calls : {0, 1, 2}) {
            CAPTURE(method.name, calls);
            for (const Solver<double>& solver :
                 {method.make(make_operator<double>(device, 36, 36, faulty, {true, faulty}), {},
                              {}),
                  method.make(make_operator<double>(device, 36, 36, faulty, {false, faulty}), {},
                              {}),
                  method.make(A, {}, {.monitor = [&](const Progress&) { return may_throw(); }})}) {
                calls_left = calls;
                CHECK_THROWS_AS(solve(solver, b), std::logic_error);
                CHECK(relative_residual(host, b, solve(solver, b).x) <= 1e-8);
            }
        }
    }
}

}  // namespace
}  // namespace krylith::test
