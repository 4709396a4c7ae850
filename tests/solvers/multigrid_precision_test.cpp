#include "formats/matrix_impl.hpp"
#include "tests/support/grids.hpp"
#include "tests/support/sequences.hpp"

namespace krylith::test {
namespace {

/// Two layers of that conductivity cut it into four.
Sparse behind_a_layer(double conductivity) {
    return conduction(60, [=](double x, double y) {
        return (std::abs(x - 0.5) < 0.02 || std::abs(y - 0.5) < 0.02 ? conductivity : 1) *
               (1.1 + x * y);
    });
}

bool is_rounded(const Solver<double>& solver) { return says(solver, "rounded to single"); }

TEMPLATE_TEST_CASE("a rounded cycle is the plain one to single precision, for b of any size",
                   "[multigrid][kernels]", double, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Dense b = Random(160, is_complex<T>).block(324, 2);
    for (const double drift : {0.0, 0.3}) {
        const Matrix<T> A = put<T>(device, model_problem(18, is_complex<T>, drift));
        const Multigrid<T> plain = amg(A, {.coarsest_rows = 10}),
                           rounded = amg(A, {.coarsest_rows = 10, .round_levels = true});
        CHECK((says(plain, "in double") && says(rounded, "rounded to single")));
        for (const Op op : ops) {
            const Dense expected = product(plain, b, op), found = product(rounded, b, op);
            CHECK((distance(found, expected) > 0 &&
                   distance(found, expected) < 1e-5 * expected.cwiseAbs().maxCoeff()));
            CHECK(distance(product(rounded, b * 0x1p600, op) * 0x1p-600, found) == 0);
        }
    }
}

TEST_CASE("the levels are rounded under the methods that bear it, unless the config forbids it",
          "[multigrid]") {
    ON_EVERY_DEVICE;
    const Sparse host = moving_wave(60, 2, 0);
    const Matrix<double> A = put<double>(device, host);
    const Dense b = Random(161, false).block(3600, 1);
    for (const auto& [config, rounds] : {std::pair("cg(pc=amg)", true),
                                         {"fgmres(pc=amg)", true},
                                         {"cg(pc=pad(amg))", true},
                                         {"gmres(pc=amg)", false},
                                         {"bicgstab(pc=amg)", false},
                                         {"cg(pc=amg(round_levels=false))", false},
                                         {"cg(pc=amg(coarse=sparse-lu))", false}}) {
        CAPTURE(config);
        CHECK(is_rounded(build(A, config)) == rounds);
    }
    const Solved rounded = solve(build(A, "cg(pc=amg)"), b), plain = solve(Cg(A, amg(A)), b);
    CHECK(rounded.report.iterations <= plain.report.iterations + 1);
    CHECK((rounded.report.converged() && error_in(rounded.x, host, b) < 1e-6));
}

TEST_CASE("levels that single precision would harm stay in double, and say why", "[multigrid]") {
    ON_EVERY_DEVICE;
    const Dense b = Random(162, false).block(3600, 1);
    struct Case {
        Sparse A;
        const char *cycle, *cause;
    };
    for (const auto& [host, cycle, cause] :
         {Case{behind_a_layer(1e-5), "v", nullptr},
          Case{behind_a_layer(1e-7), "w", "ill-conditioned"},
          Case{behind_a_layer(1e-10), "v", "too wide a range"},
          Case{1e40 * behind_a_layer(1), "v", "too wide a range"},
          Case{1e-40 * behind_a_layer(1), "v", "too wide a range"}}) {
        const Config pc = Config("amg").with_value("cycle", cycle);
        const auto solver_for = [&](const Matrix<double>& A, const Config& own) {
            return build(A, Config("cg").with_child("pc", own));
        };
        const Matrix<double> A = put<double>(device, host);
        const Solver<double> solver = solver_for(A, pc);
        CAPTURE(solver.describe());
        CHECK((cause == nullptr ? is_rounded(solver) : !is_rounded(solver) && says(solver, cause)));
        const Solved solved = solve(solver, b),
                     plain = solve(solver_for(A, pc.with_value("round_levels", false)), b);
        CHECK(solved.report.iterations <= plain.report.iterations + 1);
        // Behind the weakest layer, rounding alone leaves an error in x.
        const double allowed = std::max(1e-6, 10 * error_in(plain.x, host, b));
        CHECK((allowed < 1e-2 && error_in(solved.x, host, b) < allowed));

        // A refresh leaves single precision too if it must, and a recorded solve follows it.
        const Matrix<double> kept = put<double>(device, behind_a_layer(1));
        const Solver<double> refreshed = solver_for(kept, pc);
        CHECK((solve(refreshed, b).report.converged() && is_rounded(refreshed)));
        kept.set_values(values_of<double>(host));
        refreshed.refresh();
        if (host.coeff(0, 0) != behind_a_layer(1).coeff(0, 0)) CHECK_FALSE(is_rounded(refreshed));
        CHECK(error_in(solve(refreshed, b).x, host, b) < std::max(allowed, 1e-4));
    }
}

TEST_CASE("a rounded cycle sets a null space apart as well as a plain one", "[multigrid]") {
    ON_EVERY_DEVICE;
    const Sparse host = neumann(60);
    const Matrix<double> A = put<double>(device, host);
    const Dense b = times(host, Random(163, false).block(3600, 1));
    const Solver<double> solver = build(A, "cg(pc=amg, rtol=1e-12)");
    CHECK((is_rounded(solver) && says(solver, "null space of dimension 1")));
    CHECK(iterations(solver, host, b, 1e-12) <=
          iterations(Cg(A, amg(A), {.rtol = 1e-12}), host, b, 1e-12) + 1);
}

TEST_CASE("a rounded copy of a matrix follows it in place while its layout stays", "[formats]") {
    ON_EVERY_DEVICE;
    // On a GPU it is large enough for stencils.
    const Index side = device.is_cuda() ? 930 : 40;
    const Sparse first = 1.1 * laplacian(side);
    const Matrix<double> A =
        put<double>(device, first, device.is_cuda() ? Format::automatic : Format::sliced);
    const detail::MatrixImpl<double>& source = detail::storage_of(A);
    const Matrix<float> copy(source.rounded_copy());
    CHECK(says(copy, "stencils") == device.is_cuda());
    const Dense x = Random(164, false).block(side * side, 1);
    CHECK(distance(product<float>(copy, x), times(first, x)) < 1e-5);
    const Sparse second = 0.7 * first + identity(side * side);
    A.set_values(values_of<double>(second));
    CHECK(source.round_into(detail::storage_of(copy)));
    CHECK(distance(product<float>(copy, x), times(second, x)) < 1e-5);
    // Without their symmetry, slices need more room. Stencils never relied on it.
    const Sparse third = laplacian(side, 0.3);
    A.set_values(values_of<double>(third));
    CHECK(source.round_into(detail::storage_of(copy)) == device.is_cuda());
    if (device.is_cuda()) CHECK(distance(product<float>(copy, x), times(third, x)) < 1e-5);
}

}  // namespace
}  // namespace krylith::test
