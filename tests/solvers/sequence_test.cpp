#include <Eigen/Dense>

#include "solvers/sequence/drift.hpp"
#include "solvers/sequence/policy.hpp"
#include "tests/support/sequences.hpp"

namespace krylith::test {
namespace {

constexpr Index side = 24;

/// A solver on a matrix that is given one set of values after another.
struct Kept {
    Kept(const Device& device, const Sparse& first, const Config& config, const Inputs& inputs = {})
        : A(put<double>(device, first)),
          solver(build(A, config, inputs)),
          b(Random(11, false).block(first.rows(), 1)) {
        CHECK(solve(solver, b).report.converged());
    }
    /// It checks x.
    Report step(const Sparse& next) {
        A.set_values(values_of<double>(next));
        const Solved solved = solve(solver, b);
        CAPTURE(solved.report.config, to_string(solved.report));
        CHECK((solved.report.converged() && error_in(solved.x, next, b) < 1e-6));
        return solved.report;
    }

    Matrix<double> A;
    Solver<double> solver;
    Dense b;
};

Sparse layered(bool is_upright) {
    return conduction(side, [=](double x, double /*y*/) {
        const bool lies_along_y = std::lround(2 * side * x) % 2 == 0;
        return lies_along_y == is_upright ? 1 : 1e-4;
    });
}

/// The cost of 200 steps, in iterations, where a fresh preconditioner takes 16, a refresh costs 10,
/// and lagging loses `loss(step of the refresh, step)`. A `period` of 0 asks the policy.
double cost_of_upkeep(const std::function<double(int, int)>& loss, int period) {
    const detail::Outlook outlook{10, 10, false, true, 1e-8, 1e5};
    detail::UpkeepPolicy policy;
    policy.note_fresh_solve({{16, 1, 1e-8, 1e-8}}, {});
    double cost = 0;
    for (int step = 1, last = 0; step <= 200; ++step) {
        if (period == 0 ? policy.choose(outlook) == Upkeep::kept : step % period != 0) {
            const double needed = 16 + loss(last, step);
            const auto most = static_cast<double>(2 * policy.budget(Upkeep::kept, outlook));
            const bool ends = period != 0 || needed <= most;
            cost += ends ? needed : most;
            policy.note_lagged_solve(
                ends ? std::optional(detail::Stretch{needed, 1, 1e-8, 1e-8}) : std::nullopt,
                outlook);
            if (ends) continue;
        }
        last = step;
        cost += 26;
        policy.note_refresh();
        policy.note_fresh_solve({{16, 1, 1e-8, 1e-8}}, outlook);
    }
    return cost;
}

TEST_CASE("the policy of upkeep costs little more than the best fixed period", "[sequence]") {
    const std::map<std::string, std::function<double(int, int)>> losses{
        {"none", [](int, int) { return 0; }},
        {"slow drift", [](int last, int step) { return 0.05 * (step - last); }},
        {"fast drift", [](int last, int step) { return 4 * (step - last); }},
        {"growing drift", [](int last, int step) { return 0.1 * std::pow(step - last, 2); }},
        {"noise", [](int, int) { return 6; }},
        {"ruin at each step", [](int, int) { return 1000; }},
        {"ruin after three", [](int last, int step) { return step - last > 3 ? 1000 : 0; }},
        {"one small jump", [](int last, int) { return last == 0 ? 5 : 0; }},
        {"rare jumps", [](int last, int step) { return last / 37 == step / 37 ? 0 : 1000; }}};
    for (const auto& [name, loss] : losses) {
        double best = infinity;
        for (int period = 1; period <= 201; ++period)
            best = std::min(best, cost_of_upkeep(loss, period));
        const std::string& shown = name;
        CAPTURE(shown);
        CHECK(cost_of_upkeep(loss, 0) <= 1.15 * best);
    }
}

TEST_CASE("a kept solver lags through a slow drift, and renews within the solve after a jump",
          "[sequence]") {
    ON_EVERY_DEVICE;
    for (const char* config :
         {"cg(pc=amg(coarsest_rows=20), history=true)",
          "auto(pc=amg(coarsest_rows=20), history=true)", "fgmres(pc=sparse-lu, history=true)"}) {
        CAPTURE(config);
        Kept kept(device, moving_wave(side, 1, 0), config);
        int lagged = 0;
        for (int step = 1; step <= 8; ++step)
            lagged += kept.step(moving_wave(side, 1, 1e-5 * step)).upkeep == Upkeep::kept ? 1 : 0;
        CHECK(lagged >= 4);

        Kept jumping(device, moving_wave(side, 6, 0), config);
        const Sparse after = moving_wave(side, 6, 3);
        const Report report = jumping.step(after);
        CHECK((report.upkeep == Upkeep::refreshed || report.upkeep == Upkeep::rebuilt));
        const Index fresh = solve(build(jumping.A, config), jumping.b).report.iterations;
        // The count and the history include the try that was given up.
        CHECK((report.iterations > fresh && report.iterations < 3 * fresh + 100));
        CHECK(std::ssize(report.columns[0].history) == report.iterations + 1);
        CHECK(solve(jumping.solver, jumping.b).report.upkeep == Upkeep::none);
    }
}

TEST_CASE("aggregates that no longer fit are built again, unless a key says otherwise",
          "[sequence]") {
    ON_EVERY_DEVICE;
    const Config config = "cg(pc=amg(coarsest_rows=20))";
    Kept free(device, layered(true), config),
        refreshing(device, layered(true), config.with_value("refresh", "always")),
        rebuilding(device, layered(true), config.with_value("refresh", "rebuild"));
    free.solver.set_tolerances({.rtol = 1e-10});
    Report last;
    int set_ups = 0;
    for (int step = 0; step < 8; ++step) {
        const Sparse next = (1 + 1e-3 * step) * layered(false);
        set_ups += (last = free.step(next)).upkeep == Upkeep::rebuilt ? 1 : 0;
        CHECK(refreshing.step(next).upkeep == Upkeep::refreshed);
    }
    const Report built = rebuilding.step(layered(false));
    CHECK(built.upkeep == Upkeep::rebuilt);
    CHECK(built.iterations == solve(build(rebuilding.A, config), free.b).report.iterations);
    CHECK((set_ups == 1 && last.residual <= 1e-10 && last.iterations < 2 * built.iterations));
}

TEST_CASE("a preconditioner that is the caller's, or is to stay fixed, is left alone",
          "[sequence]") {
    ON_EVERY_DEVICE;
    const Dense x = Random(1, false).block(side * side, 1);
    for (const std::string config :
         {"cg(pc=given)", "auto(pc=given, refresh=always)", "cg(pc=amg, refresh=never)",
          "auto(pc=amg, refresh=never)", "cg(pc=amg)"}) {
        CAPTURE(config);
        const bool is_given = config.find("given") != std::string::npos;
        const Matrix<double> A = put<double>(device, moving_wave(side, 3, 0));
        const Solver<double> solver =
            build(A, config, is_given ? Inputs().set("preconditioner", amg(A)) : Inputs());
        solver.hold_preconditioner(config == "cg(pc=amg)");
        const Dense before = product(solver.preconditioner().value(), x);
        solve(solver, x);
        // With these values CG fails, and `auto` would look for something better.
        for (const double shift : {0.0, 0.5}) {
            A.set_values(
                values_of<double>(moving_wave(side, 3, 2) - shift * identity(side * side)));
            const Report report = solve(solver, x).report;
            CHECK(report.upkeep == (is_given ? Upkeep::none : Upkeep::kept));
            CHECK(report.unused.contains("refresh") == config.ends_with("always)"));
            CHECK(distance(product(solver.preconditioner().value(), x), before) == 0);
        }
        solver.refresh();
        CHECK(distance(product(solver.preconditioner().value(), x), before) > 0);
    }
    CHECK_THROWS_AS(Config("fgmres(pc=cg(pc=amg, refresh=never))"), Error);
}

TEST_CASE("cheap preconditioners follow at once, and a refresh by hand is not repeated",
          "[sequence]") {
    ON_EVERY_DEVICE;
    for (const char* config :
         {"cg(pc=jacobi)", "cg(pc=chebyshev)", "cg(pc=single(block-jacobi))"}) {
        CAPTURE(config);
        Kept kept(device, moving_wave(side, 1, 0), config);
        CHECK(kept.step(moving_wave(side, 1, 1e-6)).upkeep == Upkeep::refreshed);
        kept.A.set_values(values_of<double>(moving_wave(side, 1, 1)));
        kept.solver.preconditioner().value().refresh();
        CHECK(solve(kept.solver, kept.b).report.upkeep == Upkeep::none);
    }
}

TEST_CASE("a chosen solver follows a matrix that turns indefinite or unsymmetric", "[sequence]") {
    ON_EVERY_DEVICE;
    const Sparse first = laplacian(side);
    for (const char* config : {"auto", "auto(pc=amg)", "auto(guess_from=3)"}) {
        Kept kept(device, first, config);
        for (const Sparse& next : {laplacian(side, 0.6), first,
                                   Sparse(first - 0.1 * identity(side * side)), Sparse(-first)}) {
            kept.step(next);
            kept.step(1.01 * next);
        }
    }
}

TEST_CASE("a routine refresh of a chosen solver does no more than that of a named one",
          "[sequence]") {
    ON_EVERY_DEVICE;
    const auto allocations = [&](const Config& config) {
        Kept kept(device, moving_wave(side, 1, 0), config);
        kept.A.set_values(values_of<double>(moving_wave(side, 1, 1)));
        const Index before = device.memory_use().allocations;
        kept.solver.refresh();
        return device.memory_use().allocations - before;
    };
    CHECK(allocations("auto(pc=amg)") == allocations("cg(pc=amg)"));
}

TEST_CASE("values that the preconditioner refuses are solved with the old one, and a warning",
          "[sequence]") {
    ON_EVERY_DEVICE;
    const Sparse good = laplacian(6);
    Sparse bad = good;
    bad.coeffRef(7, 7) = 0;
    for (const char* config :
         {"gmres(pc=jacobi, restart=36)", "gmres(pc=jacobi, restart=36, refresh=rebuild)"}) {
        Kept kept(device, good, config);
        const Report report = kept.step(bad);
        CHECK((report.upkeep == Upkeep::refused && report.warnings.size() == 1));
        CHECK(report.warnings.back().find("row 7") != std::string::npos);
        CHECK(kept.step(2 * good).warnings.empty());
    }
}

TEST_CASE("the caller's limit, stop and mistakes hold for a solve that renews", "[sequence]") {
    ON_EVERY_DEVICE;
    Index calls = 0, last_call = -1;
    const Inputs inputs = Inputs().set_monitor([&](auto) { return ++calls != last_call; });
    for (const Index limit : {5, 30, 60, 90}) {
        Kept kept(device, moving_wave(side, 6, 0), "cg(pc=amg(coarsest_rows=20))", inputs);
        kept.A.set_values(values_of<double>(moving_wave(side, 6, 3)));
        const MultiVector<double> b = put<double>(device, kept.b);
        MultiVector<double> x(kept.A.domain());
        const Dense before = product(kept.solver.preconditioner().value(), kept.b);
        CHECK_THROWS_AS(kept.solver.solve(b, x, {.rtol = -1}), Error);
        last_call = calls + 3;
        const Report stopped = kept.solver.solve(b, x, {.max_iterations = 1000});
        CHECK((stopped.status == Status::stopped && stopped.iterations == 3));
        CHECK(distance(product(kept.solver.preconditioner().value(), kept.b), before) == 0);
        calls = last_call = 0;
        const Report report = kept.solver.solve(b, x, {.max_iterations = limit});
        CAPTURE(limit, to_string(report));
        CHECK((report.iterations <= limit && report.iterations <= calls));
        CHECK(Config(report.config).value("max_iterations") == Config::Value(limit));
        if (limit >= 60) CHECK(report.converged());
    }
}

TEST_CASE("products and adjoint solves renew the preconditioner too", "[sequence]") {
    ON_EVERY_DEVICE;
    for (const Op op : {Op::none, Op::adjoint}) {
        Kept kept(device, laplacian(side, 0.3), "gmres(pc=sparse-lu, max_iterations=40)");
        const Sparse next = moving_wave(side, 6, 3) + 1e-3 * laplacian(side, 0.3);
        kept.A.set_values(values_of<double>(next));
        CHECK(error_in(product(kept.solver, kept.b, op), oriented(next, op), kept.b) < 1e-6);
    }
}

TEST_CASE("the bound on the drift holds only where no energy has more than doubled or halved",
          "[sequence]") {
    ON_EVERY_DEVICE;
    const Sparse first = moving_wave(7, 3, 0), ground = identity(49);
    const auto is_bounded = [&](const Sparse& before, const Sparse& after) {
        const Matrix<double> A = put<double>(device, before);
        const auto bound = detail::DriftBound<double>::of(A);
        A.set_values(values_of<double>(after));
        if (!bound || !bound->holds()) return false;
        const Eigen::MatrixXd ratio = Dense(before).real().inverse() * Dense(after).real();
        const Eigen::VectorXd values = ratio.eigenvalues().real();
        CHECK((values.minCoeff() >= 0.5 && values.maxCoeff() <= 2));
        return true;
    };
    CHECK(is_bounded(first, moving_wave(7, 3, 0.2)));
    CHECK(is_bounded(-first, -1.9 * first));
    CHECK(!is_bounded(first, moving_wave(7, 3, 0.5)));
    // No entry changes by a thousandth, but the weakest mode does a hundredfold.
    const Sparse floating = SquareMesh{7}.neumann();
    CHECK(!is_bounded(floating + 1e-4 * ground, floating + 1e-6 * ground));
    CHECK(!is_bounded(first, first + 1e-3 * laplacian(7, 0.3)));
    const Sparse unopposed = tridiagonal(49, 1, 2.001, 1);
    CHECK(!is_bounded(unopposed, tridiagonal(49, 1, 1.997, 1)));
}

TEST_CASE("an old multigrid is trusted only while the drift is bounded, so x stays right",
          "[sequence]") {
    ON_EVERY_DEVICE;
    // In half steps of the grid, from its middle.
    const auto reach = [](double x, double y) {
        return std::lround(std::max(std::abs(2 * x - (side - 1)), std::abs(2 * y - (side - 1))));
    };
    const auto with_island = [&](double phase, double moat) {
        return conduction(side, [=](double x, double y) {
            return (reach(side * x, side * y) == 8 ? moat : 1) *
                   std::exp(5 * std::sin(9 * x + phase) * std::sin(7 * y));
        });
    };
    const Config config = "cg(pc=amg(coarsest_rows=20))";
    Kept kept(device, with_island(0, 1), config),
        fixed(device, with_island(0, 1), config.with_value("refresh", "never"));
    const Index fresh = solve(kept.solver, kept.b).report.iterations;
    // The bound is taken at a renewal, once the deeper solves have cost as much as one.
    for (int step = 1; step <= 300; ++step) {
        if (kept.step(with_island(1e-5 * step, 1)).upkeep != Upkeep::kept) break;
    }
    const Report last = kept.step(with_island(3e-3, 1));
    CHECK((last.upkeep == Upkeep::kept && last.iterations <= fresh + 1));
    CHECK(fixed.step(with_island(1e-4, 1)).iterations >= fresh + 2);

    // Once the island is cut off, a wrong level on it leaves next to no residual.
    const Sparse cut = with_island(3e-3, 1e-9);
    const Dense exact = Random(3, false).block(side * side, 1), b = times(cut, exact);
    const Dense points = SquareMesh{side}.points();
    Dense guess = exact;
    for (Index i = 0; i < guess.rows(); ++i)
        guess(i) += reach(points(i, 0).real(), points(i, 1).real()) < 8 ? 0.1 : 1e-4 * exact(i);
    for (const Kept* own : {&kept, &fixed}) {
        own->A.set_values(values_of<double>(cut));
        // Old aggregates reach across the cut, so a refresh earns no trust either.
        if (own == &fixed) own->solver.refresh();
        const Solved solved = solve(own->solver, b, guess);
        CAPTURE(to_string(solved.report), to_string(solved.report.upkeep),
                distance(solved.x, exact));
        CHECK((solved.report.converged() && distance(solved.x, exact) < 1e-4));
    }
}

TEMPLATE_TEST_CASE("the first guess is the best combination of the caller's and the last solutions",
                   "[sequence]", float, double, std::complex<float>, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const double close = std::same_as<Real<T>, float> ? 2e-3 : 1e-8;
    for (const bool is_definite : {true, false}) {
        Random random(12, is_complex<T>);
        const auto values_at = [&](int step) {
            return Sparse(model_problem(7, is_complex<T>, is_definite ? 0 : 0.2) +
                          0.25 * step * identity(49));
        };
        const Matrix<T> A = put<T>(device, values_at(0));
        const Solver<T> solver =
            build(A, is_definite ? "cg(pc=jacobi, guess_from=3)" : "gmres(guess_from=3)");
        std::vector<Dense> solutions;
        for (int step = 0; step < 5; ++step) {
            A.set_values(values_of<T>(values_at(step)));
            solutions.push_back(solve(solver, random.block(49, 2)).x);
        }
        const Sparse host = values_at(7);
        A.set_values(values_of<T>(host));
        const Dense b = random.block(49, 2), guess = random.block(49, 2);
        MultiVector<T> x = put<T>(device, guess);
        solver.solve(put<T>(device, b), x, {.max_iterations = 0});
        for (Index j = 0; j < 2; ++j) {
            Dense V(49, 4);
            V << guess.col(j), solutions[2].col(j), solutions[3].col(j), solutions[4].col(j);
            const Dense W = times(host, V), tests = (is_definite ? V : W).adjoint();
            const Dense best = V * solution(sparse(tests * W), tests * b.col(j));
            CAPTURE(is_definite, j);
            CHECK((get(x).col(j) - best).norm() <= close * best.norm());
        }
    }
}

TEST_CASE("first guesses stand dependent solutions and bad input, and repeat bit for bit",
          "[sequence]") {
    ON_EVERY_DEVICE;
    const Sparse host = moving_wave(side, 1, 0);
    const Dense three = Random(13, false).block(side * side, 3);
    const auto run = [&](const char* config) {
        const Solver<double> solver = build(put<double>(device, host), config);
        const Index cold = solve(solver, turning(three, 0)).report.iterations;
        Solved solved;
        for (int step = 1; step < 14; ++step) {
            const Dense b = turning(three, std::floor(step / 2.0) * 0.9);
            if (step == 7)
                CHECK(solve(solver, Dense(b * not_a_number)).report.status == Status::non_finite);
            if (step == 9) CHECK(solve(solver, Dense(0 * b)).x.norm() == 0);
            solved = solve(solver, b);
            CAPTURE(config, step);
            CHECK((solved.report.converged() && error_in(solved.x, host, b) < 1e-6));
            if (step > 4) CHECK(solved.report.columns[0].first_residual < 1e-5);
            if (step > 4) CHECK(solved.report.iterations < cold);
        }
        // A guess that is right stays as it is.
        const Dense other = Random(14, false).block(side * side, 1);
        CHECK(distance(solve(solver, times(host, other), other).x, other) < 1e-13);
        return solved.x;
    };
    for (const char* config : {"cg(pc=amg(coarsest_rows=20), guess_from=8)",
                               "bicgstab(pc=amg(coarsest_rows=20), guess_from=8)"})
        CHECK(distance(run(config), run(config)) == 0);
}

TEST_CASE("a solve that keeps its preconditioner allocates nothing", "[sequence]") {
    ON_EVERY_DEVICE;
    Kept kept(device, moving_wave(side, 0.1, 0), "cg(pc=amg(coarsest_rows=20), guess_from=2)");
    MultiVector<double> b = put<double>(device, kept.b), x(kept.A.domain());
    for (int step = 1; step <= 4; ++step) {
        kept.A.set_values(values_of<double>(moving_wave(side, 0.1, 0.1 * step)));
        const Index before = device.memory_use().allocations;
        CHECK(kept.solver.solve(b, x).upkeep == Upkeep::kept);
        if (step > 1) CHECK(device.memory_use().allocations == before);
    }
}

}  // namespace
}  // namespace krylith::test
