#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

template <Scalar T>
Operator<T> as_function(const Operator<T>& A) {
    const auto with = [A](Op op) {
        return [A, op](const View<const T>& x, const View<T>& y) {
            CHECK((x.row_stride() == 1 && y.row_stride() == 1));
            A.apply(x, y, op);
        };
    };
    return make_operator<T>(A.device(), A.rows(), A.cols(), with(Op::none),
                            {.adjoint = with(Op::adjoint)});
}

TEMPLATE_TEST_CASE("sums, products, scalings, shifts and functions agree with Eigen", "[vectors]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(20, is_complex<T>);
    const Sparse a = random.matrix(9, 14, 0.4), b = random.matrix(14, 9, 0.4),
                 c = random.matrix(9, 9, 0.5);
    const Complex factor = random.value(), shift = random.value(), alpha = random.value(),
                  beta = random.value();
    const Operator<T> whole =
        shifted(narrow<T>(factor) * (as_function(put<T>(device, a)) * put<T>(device, b)) -
                    put<T>(device, c),
                narrow<T>(shift));
    const Sparse expected =
        sparse(factor * times(a, Dense(b)) - Dense(c) + shift * Dense::Identity(9, 9));
    for (const Op op : ops) {
        const Dense x = random.block(9, 3), y0 = random.block(9, 3),
                    image = times(oriented(expected, op), x);
        CHECK(distance(product(whole, x, op), image) <= 100 * epsilon<T>);

        const auto x_by_rows = put<T>(device, x.transpose());
        auto y_by_rows = put<T>(device, y0.transpose());
        whole.apply(put<T>(device, column({alpha})), x_by_rows.view().transposed(),
                    put<T>(device, column({beta})), y_by_rows.view().transposed(), op);
        CHECK(distance(get(y_by_rows).transpose(), alpha * image + beta * y0) <= 100 * epsilon<T>);
    }
}

TEST_CASE("a replayable function is called only while the solver records", "[vectors]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, laplacian(30));
    int calls = 0;
    const auto counted = [&](const View<const double>& x, const View<double>& y) {
        ++calls;
        A.apply(x, y);
    };
    const Cg solver(make_operator<double>(device, 900, 900, counted, {.replayable = true}));
    const Solved solved = solve(solver, Random(21, false).block(900, 1));
    CHECK(solved.report.converged());
    CHECK((calls < solved.report.iterations / 4) == replays_graphs(device));
}

TEST_CASE("operators that do not fit together are refused", "[vectors]") {
    ON_EVERY_DEVICE;
    const DenseMatrix<double> wide(device, 2, 3), square(device, 2, 2);
    CHECK_REFUSED("B is 2 x 2; expected 2 x 3", wide + square);
    CHECK_REFUSED("B has 2 rows; expected 3", wide * square);
    CHECK_REFUSED("expected a square", shifted(wide, 1));
    CHECK_REFUSED("empty", make_operator<double>(device, 2, 2, nullptr));
    CHECK_REFUSED("adjoint", product(make_operator<double>(device, 2, 2, [](auto, auto) {}),
                                     column({1, 2}), Op::adjoint));
}

}  // namespace
}  // namespace krylith::test
