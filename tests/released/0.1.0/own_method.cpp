// A Krylov method of your own: CG in three passes, with its scalars in device memory. The solver
// around it gives the stop rule, the graph, restarts and the report. `own_method M` also times it
// against the library's CG, on a grid of M^3 points.

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include <krylith/krylith.hpp>
#include <krylith/method.hpp>

#include "grid.hpp"

using namespace krylith;
using namespace krylith::kernels;

struct Scalars {
    double rho, alpha, beta;
};

/// What every pass holds. The method works on r / scale, and so adds scale times its steps to x.
struct State {
    Column* columns;
    Scalars* scalars;
    Elements<double> r, p, q, pq, x;
};

struct Start : State {
    KRYLITH_FUNCTION bool begin(Index j) const { return columns[j].iterating(); }
    KRYLITH_FUNCTION double operator()(Index i, Index j) const {
        p(i, j) = 0;
        return magnitude_squared(r(i, j) /= columns[j].scale());
    }
    KRYLITH_FUNCTION void finish(Index j, double rr) const { scalars[j] = {rr, 0, 0}; }
};

/// x += alpha p, p = r + beta p. The last step of a cycle is taken after the loop.
struct Advance : State {
    bool last;
    double step = 0, beta = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        step = scalars[j].alpha * columns[j].scale();
        beta = scalars[j].beta;
        return last ? columns[j].in_cycle() : columns[j].iterating();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const double direction = p(i, j), residual = r(i, j);
        x(i, j) += step * direction;
        p(i, j) = residual + beta * direction;
    }
};

/// alpha = rho / <p, q>, r -= alpha q, and the scalar step.
struct Descend : State {
    double alpha = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        alpha = scalars[j].rho / pq(0, j);
        return columns[j].iterating();
    }
    KRYLITH_FUNCTION double operator()(Index i, Index j) const {
        return magnitude_squared(r(i, j) -= alpha * q(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, double rr) const {
        scalars[j] = {rr, alpha, rr / scalars[j].rho};
        columns[j].count_iteration(std::sqrt(rr));
    }
};

class PlainCg final : public Method<double> {
public:
    explicit PlainCg(const System<double>& system)
        : p_(system.make_vectors()),
          q_(system.make_vectors()),
          pq_(system.make_scalars()),
          scalars_(system.device(), system.count) {
        if (system.is_preconditioned())
            throw Error(Error::Kind::bad_input, "PlainCg takes no preconditioner");
    }

    void cycle(const System<double>& system, const View<double>& x) override {
        const State state{system.columns, scalars_.data(), system.r, p_, q_, pq_, x};
        reduce(system.space, system.count, Start{state});
        system.iterate([&] {
            for_each(system.space, system.count, Advance{state, false});
            system.A.apply_and_dot(p_, q_, p_, pq_);
            reduce(system.space, system.count, Descend{state});
        });
        for_each(system.space, system.count, Advance{state, true});
    }

private:
    MultiVector<double> p_, q_, pq_;
    Array<Scalars> scalars_;
};

int main(int argc, char** argv) {
    const Device device = Device::best();
    const Matrix<double> A =
        to_device(device, grid_laplacian(argc > 1 ? std::atoi(argv[1]) : 12).arrays());
    MultiVector<double> b(device, A.rows()), x(device, A.rows());
    fill(b, 1);

    const auto run = [&](const char* name, const Solver<double>& solver) {
        Report report;
        std::chrono::duration<double, std::micro> best{INFINITY};
        for (int round = 0; round < 5; ++round) {
            fill(x, 0);
            device.synchronize();
            const auto start = std::chrono::steady_clock::now();
            report = solver.solve(b, x);
            best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
        }
        std::printf("%s: %s in %ld iterations of %.1f us\n", name, to_string(report.status),
                    report.iterations, best.count() / static_cast<double>(report.iterations));
        return report;
    };
    const Report own = run("own", make_solver<PlainCg>(A)), builtin = run("library", Cg(A));
    return own.converged() && std::abs(own.iterations - builtin.iterations) <= 1 ? 0 : 1;
}
