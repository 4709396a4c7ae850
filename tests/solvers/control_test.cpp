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
    const PendingSolve second = solver.solve_async(b, x, {.etol = 0});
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

TEST_CASE("a solver refuses its own monitor, and its solve goes on unharmed", "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(8);
    const Dense b = Random(43, false).block(64, 1);
    std::optional<Solver<double>> solver;
    const auto monitor = [&](const Progress& /*progress*/) {
        CHECK_REFUSED("in the middle of a solve", solve(*solver, Dense::Ones(64, 2)));
        CHECK_REFUSED("in the middle of a solve", product(*solver, b));
        CHECK_REFUSED("in the middle of a solve", solver->refresh());
        return true;
    };
    solver = Cg(put<double>(device, host), {.monitor = monitor});
    CHECK(relative_residual(host, b, solve(*solver, b).x) <= 1e-8);
}

TEST_CASE("a stop that is asked for while a solve prepares ends that solve", "[solvers]") {
    ON_EVERY_DEVICE;
    struct Impatient final : OperatorImpl<double> {
        explicit Impatient(const Matrix<double>& A) : OperatorImpl(A.range(), A.domain()), A(A) {}
        void apply(const Product<double>& p) override { A.apply(p.alpha, p.x, p.beta, p.y); }
        void prepare(Op /*op*/, Index /*columns*/) override {
            if (const auto* waiting = std::exchange(solver, nullptr)) waiting->request_stop();
        }
        Matrix<double> A;
        const Solver<double>* solver = nullptr;
    };
    const auto impl = std::make_shared<Impatient>(put<double>(device, laplacian(8)));
    const Cg solver{Operator<double>(impl)};
    impl->solver = &solver;
    CHECK(solve(solver, Dense::Ones(64, 1)).report.status == Status::stopped);
    solver.request_stop();
    CHECK(solve(solver, Dense::Ones(64, 1)).report.converged());
}

TEST_CASE("a handle that was assigned another kind through its base says so", "[solvers]") {
    const Device device = Device::host();
    const Matrix<double> sliced = put<double>(device, laplacian(3));
    DenseMatrix<double> full(sliced);
    CsrMatrix<double> csr(sliced);
    EllMatrix<double> ell(sliced);
    for (Matrix<double>* base : std::initializer_list<Matrix<double>*>{&full, &csr, &ell})
        *base = sliced;
    CHECK_REFUSED("expected a dense matrix", full.view());
    CHECK_REFUSED("expected a CSR matrix", csr.arrays());
    CHECK_REFUSED("expected an ELL matrix", ell.width());

    Cg solver(sliced);
    IncompleteFactors<double> factors = ilu0(sliced);
    for (Operator<double>* base :
         std::initializer_list<Operator<double>*>{&full, &solver, &factors})
        *base = jacobi(sliced);
    CHECK_REFUSED("expected a matrix", full.entries());
    CHECK_REFUSED("expected a solver", solve(solver, Dense::Ones(9, 1)));
    CHECK_REFUSED("expected ILU(0), or IC(0)", factors.lower());
}

}  // namespace
}  // namespace krylith::test
