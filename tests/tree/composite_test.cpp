#include "tests/support/methods.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

/// Counts what is asked of the operator inside it. A graph asks only while it is recorded.
template <Scalar T>
struct Counted final : Composite<T> {
    explicit Counted(const Operator<T>& op)
        : Composite<T>("counted", op.range(), op.domain()), inner(this->part("inner", op)) {}

    void multiply(const View<const T>& x, const View<T>& y) override {
        ++products;
        inner.apply(x, y);
    }
    void refresh_own() override { ++refreshes; }

    Operator<T> inner;
    int products = 0, refreshes = 0;
};

/// B^H M B, whose parts differ in shape.
template <Scalar T>
struct Sandwich final : Composite<T> {
    Sandwich(const Operator<T>& bread, const Operator<T>& filling)
        : Composite<T>("sandwich", bread.domain(), bread.domain()),
          B(this->part("B", bread)),
          M(this->part("M", filling)),
          BH(this->part("B^H", adjoint_view(bread))),
          work(this->scratch(bread.range(), 2)) {}

    void through(Op op, const View<const T>& x, const View<T>& y) {
        B.apply(x, work.get(x.cols()));
        M.apply(work.get(x.cols()), work.get(x.cols(), 1), op);
        BH.apply(work.get(x.cols(), 1), y);
    }
    void multiply(const View<const T>& x, const View<T>& y) override { through(Op::none, x, y); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        through(Op::adjoint, x, y);
    }

    Operator<T> B, M, BH;
    Scratch<T>& work;
};

TEMPLATE_TEST_CASE("a composite gets alpha, beta and the transposes", "[tree]", double, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(10, is_complex<T>);
    const Sparse B = random.matrix(9, 5, 0.6), M = random.matrix(9, 9, 0.5);
    const Operator<T> ours(std::make_shared<Sandwich<T>>(put<T>(device, B), put<T>(device, M)));
    const Sparse expected = Sparse(B.adjoint()) * M * B;
    for (const Op op : ops) {
        const Dense x = random.block(5, 3), y = random.block(5, 3);
        MultiVector<T> result = put<T>(device, y);
        ours.apply(2, put<T>(device, x), -1, result, op);
        CHECK(distance(get(result), 2 * times(oriented(expected, op), x) - y) < 1e-12);
        CHECK(distance(product(adjoint_view(ours), x, op),
                       times(oriented(oriented(expected, Op::adjoint), op), x)) < 1e-12);
    }
    const Operator<T> one_way(std::make_shared<Counted<T>>(ours));
    CHECK_REFUSED("needs multiply_adjoint", product(one_way, random.block(5, 1), Op::adjoint));
}

TEST_CASE("a shared part is refreshed, counted and described once", "[tree]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, laplacian(20));
    const auto counted = std::make_shared<Counted<double>>(amg(A));
    const Operator<double> M(counted);
    const FlexibleCg<double> solver(A, M + Cg<double>(A, M, {.max_iterations = 2}));
    solver.refresh();
    CHECK(counted->refreshes == 1);
    CHECK((M + M).stored_bytes() == M.stored_bytes());
    CHECK(M.stored_bytes() > 0);

    const std::string tree = solver.describe();
    CAPTURE(tree);
    for (const std::string& line :
         {std::string("fcg, 400 x 400, "),
          detail::text("\n  A: sliced matrix of 1920 entries, 400 x 400, ", A.stored_bytes(),
                       " bytes\n"),
          std::string("\n      inner: amg, 400 x 400, "), std::string("| smoothed aggregation"),
          std::string("\n      pc: counted, 400 x 400, the same as above\n")})
        CHECK(tree.find(line) != std::string::npos);
}

TEST_CASE("a nested tree is one graph, which other tolerances do not record again", "[tree]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(24);
    const Matrix<double> A = put<double>(device, host);
    const auto counted = std::make_shared<Counted<double>>(
        build_preconditioner(A, "single(cg(rtol=0.3, pc=amg(coarsest_rows=20)))"));
    const Solver<double> solver =
        build(A, "fgmres(pc=given)", Inputs().set("preconditioner", Operator<double>(counted)));
    REQUIRE(solver.impl().replayable());
    const Dense rhs = Random(11, false).block(576, 1);
    const MultiVector<double> b = put<double>(device, rhs);
    MultiVector<double> x = zeros_like(b);
    const auto run = [&](const Tolerances& tolerances) {
        fill(x, 0);
        return solver.solve(b, x, tolerances);
    };
    const Report usual = run({});
    const Index allocations = device.memory_use().allocations;
    const int recorded = counted->products;

    const Report loose = run({.rtol = 1e-2});
    const Dense loose_x = get(x);
    CHECK((loose.converged() && loose.iterations < usual.iterations));
    CHECK(loose.config == "fgmres(pc=given, rtol=0.01)");
    CHECK((run({.rtol = 1e-12}).converged() && relative_residual(host, rhs, get(x)) <= 1e-12));
    CHECK(run({.rtol = 0, .atol = 1e-2 * rhs.norm()}).iterations == loose.iterations);
    CHECK(run({.max_iterations = 1}).status == Status::iteration_limit);
    CHECK(run({}).iterations == usual.iterations);
    solver.set_tolerances({.rtol = 1e-2});
    CHECK((run({}).config == loose.config && distance(get(x), loose_x) == 0));
    CHECK(device.memory_use().allocations == allocations);
    if (replays_graphs(device)) CHECK(counted->products == recorded);

    CHECK(distance(product(solver, rhs), loose_x) == 0);
    CHECK_REFUSED("rtol is -1", run({.rtol = -1}));
    CHECK_REFUSED("max_iterations is -1", solver.set_tolerances({.max_iterations = -1}));
}

TEST_CASE("an inner solver's new tolerance and a longer history take effect", "[tree]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, laplacian(16));
    const MultiVector<double> b = put<double>(device, Random(12, false).block(256, 2));
    MultiVector<double> x = zeros_like(b);
    const Cg<double> inner(A, {.rtol = 0.5});
    const FlexibleCg<double> outer(A, inner, {.max_iterations = 2, .history = true});
    CHECK(outer.solve(b, x).status == Status::iteration_limit);
    fill(x, 0);
    const Report longer = outer.solve(b, x, {.max_iterations = 500});
    for (const ColumnReport& column : longer.columns)
        CHECK((std::ssize(column.history) == column.iterations + 1 && column.history[0] == 1));
    CHECK((longer.converged() && longer.iterations > 10));
    inner.set_tolerances({.rtol = 1e-10});
    fill(x, 0);
    CHECK(outer.solve(b, x, {.etol = 0}).iterations == 1);
}

TEMPLATE_TEST_CASE("each preconditioner's transposes are those of its matrix", "[tree]", double,
                   Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    auto kinds = preconditioners<T>();
    for (const char* text : {"single(ilu0)", "single(amg(coarsest_rows=6))", "lu"})
        kinds.push_back(
            {text, [=](const Matrix<T>& A) { return build_preconditioner(A, text); }, false});
    const Dense identity = Dense::Identity(49, 49);
    for (const auto& kind : kinds) {
        CAPTURE(kind.name);
        const double drift = kind.hermitian && kind.name != "chebyshev" ? 0 : 0.3;
        Sparse host = model_problem(7, is_complex<T>, drift);
        if (is_complex<T> && !kind.hermitian) host.diagonal().array() += Complex(0, 0.5);
        const Matrix<T> A = put<T>(device, host);
        const Operator<T> M = kind.make(A);
        for (int round = 0; round < 2; ++round) {
            const Dense entries = product(M, identity);
            const double tolerance = kind.name.starts_with("single") ? 1e-5 : 1e-12;
            CHECK(distance(product(M, identity, Op::adjoint), entries.adjoint()) < tolerance);
            CHECK(distance(product(M, identity, Op::transpose), entries.transpose()) < tolerance);
            host.diagonal().array() *= 1.5;
            A.set_values(values_of<T>(host));
            M.refresh();
        }
    }
}

TEMPLATE_TEST_CASE("a solver's transposes solve with those of A", "[tree]", double, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(13, is_complex<T>);
    const Dense b = random.block(49, 2);
    for (const auto& method : methods<T>()) {
        CAPTURE(method.name);
        const Sparse host = model_problem(7, is_complex<T>, method.needs_hermitian ? 0 : 0.3);
        const Matrix<T> A = put<T>(device, host);
        const Solver<T> solver = method.make(A, amg(A, {.coarsest_rows = 6}), {.rtol = 0.5});
        product(solver, b, Op::adjoint);
        solver.set_tolerances({.rtol = 1e-11});
        for (const Op op : ops)
            CHECK(distance(product(solver, b, op), solution(oriented(host, op), b)) < 1e-7);
    }
    const Sparse tall = random.matrix(49, 12, 0.5);
    const Lsmr<T> fit(put<T>(device, tall),
                      jacobi(put<T>(device, Dense::Constant(12, 1, 3) + random.block(12, 1))),
                      {.rtol = 1e-12});
    const Dense c = random.block(12, 1);
    CHECK(distance(product(fit, c, Op::adjoint), solution(oriented(tall, Op::adjoint), c)) < 1e-8);

    const Sparse host = model_problem(7, is_complex<T>);
    const Matrix<T> A = put<T>(device, host);
    const Operator<T> function =
        make_operator<T>(device, 49, 49, [&](const auto& x, const auto& y) { A.apply(x, y); });
    CHECK(relative_residual(oriented(host, Op::transpose), b,
                            product(Cg<T>(function), b, Op::transpose)) < 1e-7);
    CHECK_REFUSED("without a function for its adjoint",
                  product(Gmres<T>(function), b, Op::adjoint));
    CHECK(relative_residual(host, b, product(build(A), b, Op::adjoint)) < 1e-7);
}

}  // namespace
}  // namespace krylith::test
