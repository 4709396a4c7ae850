#include <krylith/kind.hpp>
#include <krylith/method.hpp>

#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

using kernels::System;

struct Damping {
    double omega = 0.1;
};

/// Richardson's iteration. It counts as a first draft would, or else not at all.
enum class Habit { counts_on_host, never_counts, has_no_loop, has_its_own_loop };

template <Habit habit>
class Richardson final : public kernels::Method<double> {
public:
    explicit Richardson(const System<double>& system)
        : omega_(system.options.own<Damping>().omega),
          z_(system.make_vectors()),
          q_(system.make_vectors()) {}

    void cycle(const System<double>& system, const View<double>& x) override {
        const auto step = [&] {
            system.precondition(system.r, z_);
            system.A.apply(z_, q_);
            for (Index j = 0; j < system.count; ++j) {
                if (habit == Habit::counts_on_host && !system.is_iterating(j)) continue;
                axpby(omega_, z_.column(j), 1, x.column(j));
                axpby(-omega_, q_.column(j), 1, system.r.column(j));
                if (habit == Habit::counts_on_host)
                    system.count_iteration(j, norm(system.r.column(j))[0]);
            }
        };
        if (habit == Habit::has_its_own_loop) {
            while (system.is_iterating(0)) step();
            return;
        }
        habit == Habit::has_no_loop ? step() : system.iterate(step);
    }

private:
    double omega_;
    MultiVector<double> z_, q_;
};

bool warns_of(const Report& report, const char* part) {
    return std::ranges::any_of(report.warnings, [&](const std::string& own) {
        return own.find(part) != std::string::npos;
    });
}

TEST_CASE("a draft with scalars on the host runs, with its own keys", "[solvers]") {
    ON_EVERY_DEVICE;
    [[maybe_unused]] static const bool is_added = [] {
        add_kind(
            Kind<double>::method("draft", "Richardson",
                                 kernels::make_solver<Richardson<Habit::counts_on_host>, double>)
                .key("omega", &Damping::omega, "the step"));
        return true;
    }();
    // Each step leaves 1 - 2 omega of the residual.
    const Matrix<double> twice = put<double>(device, sparse(2 * Dense::Identity(9, 9)));
    Dense b = 1e30 * Random(74, false).block(9, 2);
    b.col(1).setZero();
    for (const auto& [omega, iterations] : {std::pair("0.25", 10), {"0.45", 3}}) {
        const Solved solved = solve(
            build(twice, std::string("draft(pc=none, rtol=1.1e-3, etol=0, history=true, omega=") +
                             omega + ")"),
            b);
        CHECK((solved.report.converged() && solved.report.iterations == iterations));
        CHECK(std::abs(solved.report.columns[0].history.at(1) - (1 - 2 * std::stod(omega))) <
              1e-12);
        CHECK(distance(solved.x / 1e30, b / 2e30) < 1e-2);
        CHECK((warns_of(solved.report, "outside a graph") && !warns_of(solved.report, "count")));
    }

    const Sparse host = model_problem(8, false);
    const Dense wanted = Random(75, false).block(64, 1);
    const Solver<double> outer =
        build(put<double>(device, host), "fgmres(pc=draft(pc=none, omega=0.01, max_iterations=3))");
    const Solved nested = solve(outer, times(host, wanted));
    CHECK((distance(nested.x, wanted) < 1e-5 && warns_of(nested.report, "outside a graph")));
    CHECK(solve(build(twice, "draft(pc=jacobi, omega=1, etol=0)"), b).report.iterations == 1);
    CHECK_REFUSED("no child but pc",
                  add_kind(Kind<double>::method("childish", "", {}).child("inner", "none", "")));
}

TEST_CASE("the limit on iterations holds for a method that does not count them", "[solvers]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, laplacian(20));
    const SolveOptions options{.max_iterations = 24, .history = true};
    for (const Solver<double>& solver :
         {kernels::make_solver<Richardson<Habit::never_counts>, double>(A, {}, options),
          kernels::make_solver<Richardson<Habit::has_no_loop>, double>(A, {}, options)}) {
        const Report report = solve(solver, Random(76, false).block(400, 1)).report;
        CHECK((report.status == Status::iteration_limit && report.iterations == 24));
        CHECK(report.residual < 0.5);
        CHECK((warns_of(report, "did not call count_iteration") && !warns_of(report, "graph")));
    }
    const Report looping =
        solve(kernels::make_solver<Richardson<Habit::has_its_own_loop>, double>(A, {}, options),
              Dense::Ones(400, 1))
            .report;
    CHECK((looping.status == Status::iteration_limit && looping.iterations == 24));
}

}  // namespace
}  // namespace krylith::test
