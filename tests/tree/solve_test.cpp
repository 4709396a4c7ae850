#include <krylith/eigen.hpp>

#include "tests/support/methods.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

std::vector<std::string> texts_of(const Choice& choice) {
    std::vector<std::string> texts;
    for (const Config& config : choice.configs) texts.push_back(to_string(config));
    return texts;
}

TEMPLATE_TEST_CASE("a text builds the solver that the classes make", "[tree]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Matrix<T> A = put<T>(device, model_problem(20, is_complex<T>));
    const Dense b = Random(1, is_complex<T>).block(400, 2);
    const auto check = [&](const char* text, const Solver<T>& by_hand) {
        CAPTURE(text);
        const Solved ours = solve(build(A, text), b), theirs = solve(by_hand, b);
        CHECK(ours.report.converged());
        CHECK(Config(ours.report.config) == Config(text));
        CHECK(ours.report.iterations == theirs.report.iterations);
        CHECK(distance(ours.x, theirs.x) == 0);
    };
    check(
        "cg(pc=amg(smoothing_steps=3, strength=0.1, coarsest_rows=20), rtol=1e-4)",
        Cg(A,
           amg(A,
               {.strength = 0.1, .smoothing_steps = 3, .coarsest_rows = 20, .round_levels = true}),
           {.rtol = 1e-4}));
    check("gmres(pc=ilu0(sweeps=1, shift=0.5), restart=4)",
          Gmres(A, ilu0(A, {.sweeps = 1, .shift = 0.5}), {.restart = 4}));
    check("idr(pc=block-jacobi(block_size=5), shadow_vectors=2, atol=1e-3)",
          Idr(A, block_jacobi(A, 5), {.atol = 1e-3, .shadow_vectors = 2}));
    check("fcg(pc=minres(pc=chebyshev(degree=2, ratio=9), max_iterations=3))",
          FlexibleCg(A, Minres(A, chebyshev(A, {2, 9}), {.max_iterations = 3})));
    check("cg(pc=fsai(max_row_entries=2))", Cg(A, fsai(A, {2})));
    check("cg(pc=single(amg))", Cg(A, amg(A, {.single_precision = true})));
    CHECK(Gmres(A, jacobi(A), {.rtol = 0.5, .restart = 7}).config() ==
          "gmres(pc=given, rtol=0.5, restart=7)");
}

TEST_CASE("the choice follows the matrix, and fills in only what was left open", "[tree]") {
    ON_EVERY_DEVICE;
    using Texts = std::vector<std::string>;
    const auto chosen = [&](const Sparse& host, const Config& config) {
        return texts_of(choose(put<double>(device, host), config));
    };
    const Sparse definite = laplacian(6), drifting = laplacian(6, 0.5);
    CHECK(chosen(definite, "auto")[0] == "cg(pc=jacobi)");
    Texts iterations = chosen(drifting, "auto(restart=9, colours=true)");
    CHECK(std::erase_if(iterations, [](const std::string& text) {
              return text.starts_with("fgmres(pc=direct");
          }) > 0);
    std::erase(iterations, "bicgstab(pc=amg)");
    CHECK(iterations == Texts{"bicgstab(pc=jacobi)", "gmres(pc=jacobi, restart=9)",
                              "gmres(pc=block-ilu(colours=true), restart=9)", "idr"});
    CHECK(chosen(tridiagonal(6, 1, 0, 1), "minres(pc=auto)") == Texts{"minres"});
    CHECK(chosen(Random(2, false).matrix(9, 4, 0.9), "auto(rtol=0.5)") ==
          Texts{"lsmr(rtol=0.5)", "augmented-lu(rtol=0.5)"});
    CHECK(chosen(drifting, "amg") == Texts{"bicgstab(pc=amg)", "gmres(pc=amg)", "idr(pc=amg)"});
    CHECK(chosen(definite, "gmres(pc=auto)") == Texts{"gmres(pc=jacobi)"});
    CHECK(chosen(definite, "gmres") == Texts{"gmres"});
    CHECK(chosen(definite, "single(cg(auto))")[0] == "fcg(pc=single(cg(pc=jacobi)))");
    CHECK(chosen(definite, "single(lu)") == Texts{"fgmres(pc=single(lu))"});
    const Matrix<double> A = put<double>(device, definite);
    CHECK(texts_of(choose(A * A)) == Texts{"bicgstab", "gmres"});
    CHECK_REFUSED("amg needs the entries", build(A * A, "fcg(pc=cg(pc=amg))"));
    CHECK_REFUSED("no input named preconditioner", build(A, "cg(pc=given)"));
}

TEST_CASE("the choice weighs the fill of a factorization against multigrid", "[tree]") {
    const auto first_for = [](const std::vector<Index>& sides) {
        const Index order = sides[0] * sides[1] * sides[2];
        HostCsr<float> grid{order, order, {0}};
        const Index steps[] = {1, sides[0], sides[0] * sides[1]};
        for (Index row = 0; row < order; ++row) {
            float diagonal = 0;
            for (int axis = 0; axis < 3; ++axis) {
                const Index place = row / steps[axis] % sides[axis];
                if (sides[axis] > 1) diagonal += 2;
                if (place > 0) grid.col_indices.push_back(row - steps[axis]);
                if (place + 1 < sides[axis]) grid.col_indices.push_back(row + steps[axis]);
            }
            grid.values.resize(grid.col_indices.size(), -1);
            grid.col_indices.push_back(row);
            grid.values.push_back(diagonal);
            grid.row_offsets.push_back(std::ssize(grid.values));
        }
        return choose(to_device(Device::host(), grid.arrays(), Format::csr))
            .configs[0]
            .child("pc")
            .kind();
    };
    CHECK(first_for({200'000, 1, 1}) == "direct");
    CHECK(first_for({60, 60, 60}) == "amg");
    CHECK(first_for({6, 6, 6}) == "jacobi");
}

TEST_CASE("a failed attempt is reported, and the report's config repeats the solve", "[tree]") {
    ON_EVERY_DEVICE;
    const Sparse host = tridiagonal(40, -1, 0.5, -1);
    const Matrix<double> A = put<double>(device, host);
    Random random(3, false);
    const Dense b = random.block(40, 1), guess = random.block(40, 1);
    const Solver<double> solver = build(A);
    const Solved first = solve(solver, b, guess);
    CHECK((first.report.converged() && relative_residual(host, b, first.x) <= 1e-8));
    CHECK(Config(first.report.config).child("pc").kind() == "direct");
    REQUIRE(first.report.attempts.size() == 1);
    CHECK(first.report.attempts[0].config == "cg(pc=jacobi)");
    CHECK(first.report.attempts[0].reason.starts_with("indefinite_operator"));
    CHECK(distance(solve(build(A, first.report.config), b, guess).x, first.x) == 0);

    const Index allocations = device.memory_use().allocations;
    const MultiVector<double> rhs = put<double>(device, b);
    MultiVector<double> x = zeros_like(rhs);
    CHECK(solver.solve(rhs, x).attempts.empty());
    CHECK(device.memory_use().allocations == allocations + 2);

    A.set_values(values_of<double>(tridiagonal(40, -1, 3, -0.5)));
    solver.refresh();
    CHECK(solve(solver, b).report.config == "bicgstab(pc=jacobi)");
}

TEST_CASE("the attempts end at a limit, a stop, or input that is not finite", "[tree]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, laplacian(12));
    Dense b = Random(4, false).block(144, 1);
    const auto ends_with = [&](Status status, const Solver<double>& solver) {
        const Report report = solve(solver, b).report;
        return report.status == status && report.attempts.empty();
    };
    CHECK(ends_with(Status::iteration_limit, build(A, "auto(max_iterations=2)")));
    CHECK(ends_with(Status::stagnation, build(A, "auto(rtol=1e-18)")));
    CHECK(ends_with(Status::stopped,
                    build(A, "auto", Inputs().set_monitor([](const Progress&) { return false; }))));
    b(3) = not_a_number;
    CHECK(ends_with(Status::non_finite, build(A)));
}

TEST_CASE("where every attempt fails, x is the best of them", "[tree]") {
    ON_EVERY_DEVICE;
    const Sparse host = sparse(dense({{1, 1}, {1, 1}}));
    const Dense b = column({1, 0});
    const Solved solved = solve(build(put<double>(device, host)), b);
    CHECK(solved.report.status == Status::inconsistent);
    CHECK(std::abs(relative_residual(host, b, solved.x) - solved.report.residual) < 1e-12);
    CHECK(solved.report.residual < 0.71);
}

TEST_CASE("inputs reach their kind in any type, and the unused are named", "[tree]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, laplacian(20));
    Random random(5, false);
    const Dense b = random.block(400, 1), modes = Dense::Ones(400, 2) + 0.25 * random.block(400, 2);
    const MultiVector<double> vectors = put<double>(device, modes);
    const Solved expected =
        solve(Cg(A, amg(A, {.near_null_space = vectors.view(), .round_levels = true})), b);
    CHECK(distance(expected.x, solve(build(A, "cg(amg)"), b).x) > 0);
    for (const Inputs& inputs :
         {Inputs().set("near_null_space", vectors),
          Inputs().set("near_null_space", put<Complex>(Device::host(), modes))}) {
        const Solved solved = solve(build(A, "cg(amg)", inputs), b);
        CHECK((distance(solved.x, expected.x) == 0 && solved.report.warnings.empty()));
    }
    const Inputs tiny = Inputs().set("near_null_space", put<double>(device, 0x1p-300 * modes));
    CHECK(distance(
              solve(build(A, "cg(single(amg))", tiny), b).x,
              solve(Cg(A, amg(A, {.near_null_space = vectors.view(), .single_precision = true})), b)
                  .x) == 0);

    const Inputs spare = Inputs().set("near_null_space", vectors).set("near_nul", A);
    CHECK(solve(build(A, "cg(jacobi)", spare), b).report.warnings ==
          std::vector<std::string>{
              "the input near_nul was not used: no kind takes that name; the nearest is "
              "near_null_space",
              "the input near_null_space was not used: nothing in cg(pc=jacobi) takes it"});
    CHECK_REFUSED("was not used", build_preconditioner(A, "jacobi", spare));
    CHECK_REFUSED("expected vectors", build(A, "cg(amg)", Inputs().set("near_null_space", A)));
    CHECK_REFUSED(
        "is 3 x 1",
        build(A, "cg(amg)", Inputs().set("near_null_space", MultiVector<double>(device, 3))));
}

struct DampingOptions {
    enum class Sign { plus, minus };
    double factor = 1;
    Sign sign = Sign::plus;
};

TEST_CASE("a kind of the user's has keys, children and inputs as ours do", "[tree]") {
    static const bool is_added = [] {
        const auto make = [](const BuildContext<double>& at) {
            const auto [factor, sign] = at.options<DampingOptions>();
            const double weight =
                static_cast<double>(at.input_labels("weights").value_or(std::vector<Index>{1})[0]);
            return (sign == DampingOptions::Sign::plus ? factor : -factor) * weight *
                   at.child("inner");
        };
        add_kind(Kind<double>("test-damped", "a multiple", make)
                     .child("inner", "jacobi", "what is multiplied")
                     .key("factor", &DampingOptions::factor, "the multiple", {0, 10})
                     .key("sign", &DampingOptions::sign, {"plus", "minus"}, "its sign")
                     .input("weights", "one more factor"));
        return true;
    }();
    REQUIRE(is_added);
    const Device device = Device::best();
    const Matrix<double> A = put<double>(device, laplacian(5));
    const Dense x = Random(6, false).block(25, 1);
    const Operator<double> M = build_preconditioner(A, "test-damped(ic0, factor=2, sign=minus)",
                                                    Inputs().set("weights", std::vector<int>{4}));
    CHECK(distance(product(M, x), -8 * product(Operator<double>(ic0(A)), x)) == 0);
    CHECK(solve(build(A, "cg(test-damped)"), x).report.converged());
    CHECK(describe_kinds().find("| `test-damped` | `sign` | plus | one of plus, minus |") !=
          std::string::npos);
    CHECK_REFUSED("the nearest is 'minus'", Config("test-damped(sign=minu)"));
    CHECK_REFUSED("changes from one use", Config("cg(test-damped(gmres))"));
    CHECK_REFUSED("other scalar types", build(put<float>(device, laplacian(5)), "cg(test-damped)"));
    CHECK_REFUSED("already", add_kind(Kind<double>("amg", "", {})));
    CHECK_REFUSED("letters, digits", add_kind(Kind<double>("a b", "", {})));
}

TEST_CASE("solve takes Eigen's matrices and vectors", "[tree]") {
    ON_EVERY_DEVICE;
    const Eigen::SparseMatrix<double> A = laplacian(9).real();
    const Eigen::VectorXd b = Random(7, false).block(81, 1).real();
    Eigen::VectorXd x;
    const Report report = krylith::solve(A, b, x, "cg(pc=ic0, rtol=1e-11)", {}, device);
    CHECK((report.converged() && (b - A * x).norm() <= 1e-11 * b.norm()));
    CHECK(krylith::solve(A, b, x).iterations == 0);
    Eigen::VectorXd longer = Eigen::VectorXd::Zero(90);
    CHECK_REFUSED("x is 90 x 1", krylith::solve(A, b, longer));
    CHECK(krylith::solve(A, b, longer.head(81)).converged());
    CHECK((longer.head(81) - x).norm() < 1e-6);
}

}  // namespace
}  // namespace krylith::test
