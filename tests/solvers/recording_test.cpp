#include <krylith/kernels/loop.hpp>

#include "tests/support/oracle.hpp"

// A recorded graph must not outlive what it was recorded from.
namespace krylith::test {
namespace {

/// A replayable function that calls `A`, whatever that handle holds by then.
Operator<double> calling(const Operator<double>& A) {
    const auto product = [&A](const View<const double>& x, const View<double>& y) {
        A.apply(x, y);
    };
    return make_operator<double>(A.device(), A.rows(), A.cols(), product, {.replayable = true});
}

/// The same b and x serve each solve, as they must for a graph to be used again.
struct RepeatedSolves {
    Solver<double> solver;
    MultiVector<double> b = put<double>(solver.device(), Dense::Ones(solver.rows(), 1));
    MultiVector<double> x = zeros_like(b);

    double residual_on(const Sparse& A) {
        fill(x, 0);
        return solver.solve(b, x).converged() ? relative_residual(A, get(b), get(x)) : infinity;
    }
};

/// Multiplies by a diagonal, whose storage it can swap. It keeps the old one.
struct Swapping final : OperatorImpl<double> {
    explicit Swapping(const Device& device) : OperatorImpl(device, 4, 4) { swap_in(2); }

    void swap_in(double value) { fill(diagonals.emplace_back(device(), 4), value); }
    void apply(const Product<double>& p) override {
        multiply_elementwise(diagonals.back(), p.x, p.y);
    }
    void prepare(Op /*op*/, Index /*columns*/) override { ++preparations; }
    bool replayable() const override { return true; }
    Index revision() const override { return own_revision; }

    std::vector<MultiVector<double>> diagonals;
    Index own_revision = 0, preparations = 0;
};

TEST_CASE("a function that calls a matrix follows that matrix's storage", "[solvers]") {
    ON_EVERY_DEVICE;
    // Only a symmetric matrix is stored as half, so these values move the storage.
    const Sparse symmetric = model_problem(40, false), general = model_problem(40, false, 0.4);
    const Matrix<double> A = put<double>(device, symmetric);
    RepeatedSolves solves{Bicgstab(calling(A))};
    CHECK(solves.residual_on(symmetric) <= 1e-8);
    A.set_values(values_of<double>(general));
    CHECK(solves.residual_on(general) <= 1e-8);
}

TEST_CASE("a function that calls factors or a solver follows their storage", "[solvers]") {
    ON_EVERY_DEVICE;
    const Matrix<double> D = put<double>(device, sparse(2 * Dense::Identity(8, 8)));
    const Operator<double> inverse = GENERATE(0, 1) == 0 ? Operator<double>(Lu(D)) : Cg(D);
    inverse.prepare(Op::none, 1);
    RepeatedSolves solves{Cg(calling(inverse))};
    CHECK(solves.residual_on(sparse(Dense::Identity(8, 8) / 2)) <= 1e-8);
    D.set_values(std::vector<double>(8, 5));
    inverse.refresh();
    product(inverse, Dense::Ones(8, 3));
    CHECK(solves.residual_on(sparse(Dense::Identity(8, 8) / 5)) <= 1e-8);
}

TEST_CASE("a new revision inside a function is recorded, and only then", "[solvers]") {
    ON_EVERY_DEVICE;
    const auto impl = std::make_shared<Swapping>(device);
    const Operator<double> inner(impl), outer = calling(inner);
    MultiVector<double> x = put<double>(device, Dense::Ones(4, 1)), y(device, 4);
    outer.prepare(Op::none, 1);
    const kernels::Graph graph(device, [&] { outer.apply(x, y); });
    graph.launch();
    impl->preparations = 0;
    graph.launch();
    CHECK(impl->preparations == (replays_graphs(device) ? 0 : 1));

    impl->swap_in(5);
    ++impl->own_revision;
    graph.launch();
    CHECK(distance(get(y), Dense::Constant(4, 1, 5)) == 0);
}

TEST_CASE("an inner solver's graph outlives the outer solver that it was recorded under",
          "[solvers]") {
    ON_EVERY_DEVICE;
    const Sparse host = tridiagonal(300, -1, 2, -1);
    const Matrix<double> A = put<double>(device, host);
    const Cg inner(A, {.rtol = 1e-6});
    MultiVector<double> in(device, 300), out(device, 300);
    const auto invert = [&](const View<const double>& x, const View<double>& y) {
        copy(x, in);
        inner.apply(in, out);
        copy(out, y);
    };
    for (int round = 0; round < 2; ++round) {
        RepeatedSolves solves{FlexibleCg(A, make_operator<double>(device, 300, 300, invert))};
        CHECK(solves.residual_on(host) <= 1e-8);
    }
}

TEST_CASE("without a graph, work that a graph would get wrong is refused", "[solvers]") {
    ON_EVERY_DEVICE;
    if (replays_graphs(device)) return;
    const auto impl = std::make_shared<Swapping>(device);
    Operator<double> inner(impl);
    const Operator<double> first = inner;
    RepeatedSolves solves{Cg(calling(inner))};
    CHECK(solves.residual_on(sparse(2 * Dense::Identity(4, 4))) <= 1e-8);

    const Sparse fives = sparse(5 * Dense::Identity(4, 4));
    if (GENERATE(false, true)) {
        impl->swap_in(5);
    } else {
        inner = put<double>(device, fives);
    }
    CHECK_REFUSED("uses other memory than when it was recorded", solves.residual_on(fives));
    CHECK(solves.residual_on(fives) <= 1e-8);
}

}  // namespace
}  // namespace krylith::test
