#include <krylith/kernels/loop.hpp>

#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

/// Values in one of four layouts, inside a larger block of NaN.
template <Scalar T>
struct Operand {
    MultiVector<T> memory;
    View<T> view;

    Operand(const Device& device, const Dense& values, Index layout)
        : memory(device, 2 * values.rows() + values.cols() + 3, values.rows() + values.cols() + 2),
          view(place(values.rows(), values.cols(), layout)) {
        fill(memory, narrow<T>(not_a_number));
        copy(put<T>(device, values), view);
    }
    View<T> place(Index rows, Index cols, Index layout) {
        if (layout == 0) return memory.view().block(0, 0, rows, cols);
        if (layout == 1) return memory.view().block(1, 1, rows, cols);
        if (layout == 2) return memory.view().block(0, 0, cols, rows).transposed();
        return {memory.device(), memory.data(), rows, cols, 2, memory.pitch()};
    }
    Index numbers() const { return get(memory).array().isFinite().count(); }
};

TEMPLATE_TEST_CASE("products agree with Eigen on random shapes and layouts", "[formats]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    for (unsigned seed = 0; seed < 24; ++seed) {
        Random random(seed, is_complex<T>);
        const auto size = [&] { return random.integer(0, random.chance(0.25) ? 1 : 75); };
        const Index rows = size(), cols = size();
        const Sparse host = random.matrix(rows, cols, random.chance(0.5) ? 0.05 : 0.6);
        for (const Format format : formats) {
            const Matrix<T> A = put<T>(device, host, format);
            for (const Op op : ops) {
                const Sparse expected = oriented(host, op);
                const Index columns = random.chance(0.4) ? 1 : random.integer(0, 19);
                const Dense x = random.block(expected.cols(), columns);
                const Dense y = random.block(expected.rows(), columns);
                const Complex alpha = random.value(),
                              beta = random.chance(0.3) ? 0 : random.value();
                const Index x_layout = random.integer(0, 3), y_layout = random.integer(0, 3);
                const bool on_device = random.chance(0.3);
                CAPTURE(seed, rows, cols, to_string(format), op, columns, x_layout, y_layout,
                        on_device);

                const Operand<T> from(device, x, x_layout), to(device, y, y_layout);
                if (beta == 0.0) fill(to.view, narrow<T>(not_a_number));
                const auto scalars = put<T>(device, dense({{alpha, beta}}));
                if (on_device) {
                    A.apply(scalars.column(0), from.view, scalars.column(1), to.view, op);
                } else {
                    A.apply(narrow<T>(alpha), from.view, narrow<T>(beta), to.view, op);
                }
                CHECK(product_error(get(to.view), alpha, expected, x, beta, y, epsilon<T>) <= 1);
                CHECK(to.numbers() == y.size());
            }
        }
    }
}

TEMPLATE_TEST_CASE("prepared products allocate nothing, and replay in a graph", "[formats]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(2, is_complex<T>);
    const Sparse host = random.matrix(70, 45, 0.2);
    const Index columns = GENERATE(1, 3, 11);
    for (const Format format : formats) {
        CAPTURE(to_string(format), columns);
        const Matrix<T> A = put<T>(device, host, format);
        MultiVector<T> x(device, 45, columns), y(device, 70, columns), z(device, 45, columns);
        MultiVector<T> dots(device, 1, columns);
        const auto w = put<T>(device, random.block(70, columns));
        A.prepare(Op::none, columns);
        A.prepare(Op::adjoint, columns);
        const kernels::Graph graph(device, [&] {
            A.apply_and_dot(x, y, w, dots);
            A.apply(y, z, Op::adjoint);
        });
        for (int launch = 0; launch < 2; ++launch) {
            const Dense values = random.block(45, columns), image = times(host, values);
            copy(put<T>(device, values), x);
            graph.launch();
            CHECK(distance(get(z), times(oriented(host, Op::adjoint), image)) < 500 * epsilon<T>);
            CHECK(distance(get(dots), get(w).conjugate().cwiseProduct(image).colwise().sum()) <
                  500 * epsilon<T>);
        }
    }
}

TEST_CASE("beta = 0 never reads y, and padding is never multiplied", "[formats]") {
    ON_EVERY_DEVICE;
    const Sparse host = sparse(dense({{0, 0, 0}, {2, -1, 3}, {0, 5, 0}, {0, 0, 0}}));
    for (const Format format : formats) {
        CAPTURE(to_string(format));
        const Matrix<double> A = put<double>(device, host, format);
        MultiVector<double> y(device, 4);
        fill(y, not_a_number);
        A.apply(2, put<double>(device, column({1, 2, 3})), 0, y);
        CHECK(distance(get(y), column({0, 18, 20, 0})) == 0);
        CHECK(distance(product(put<double>(device, Sparse(4, 3), format), column({1, 2, 3})),
                       Dense::Zero(4, 1)) == 0);
        if (format == Format::dense) continue;  // Its zeros are entries.
        CHECK(distance(product(A, column({infinity, 2, 3})), column({0, infinity, 10, 0})) == 0);
        CHECK(distance(product(A, column({1, 2, infinity})), column({0, infinity, 10, 0})) == 0);
        CHECK(distance(product(A, dense({{infinity, 1}, {2, 2}, {3, infinity}})),
                       column({0, infinity, 10, 0}).replicate(1, 2)) == 0);
        CHECK(distance(product(A, column({infinity, 1, 1, infinity}), Op::transpose),
                       column({2, 4, 3})) == 0);
    }
}

TEST_CASE("a million columns reach the last one", "[formats]") {
    ON_EVERY_DEVICE;
    MultiVector<float> x(device, 2, 1'100'000), y = zeros_like(x);
    fill(x, 1);
    for (const Format format : formats) {
        CAPTURE(to_string(format));
        fill(y, 0);
        put<float>(device, sparse(dense({{1, 2}, {0, 4}})), format).apply(x, y);
        CHECK(norm(y.view().transposed(), Norm::one) == std::vector<float>{3'300'000, 4'400'000});
    }
}

TEST_CASE("a product with wrong operands is refused, and changes nothing", "[formats]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, sparse(dense({{1, 2, 3}, {4, 5, 6}})));
    auto x = put<double>(device, column({1, 1, 1})), y = put<double>(device, column({7, 8}));
    CHECK_REFUSED("x is 2 x 1; expected 3 x 1", A.apply(clone(y), y));
    CHECK_REFUSED("x is 3 x 1; expected 2 x 1", A.apply(x, y, Op::transpose));
    CHECK_REFUSED("y is 2 x 1; expected 2 x 2", A.apply(MultiVector<double>(device, 3, 2), y));
    CHECK_REFUSED("x and y overlap", A.apply(x, x.view().block(1, 0, 2, 1)));
    CHECK_REFUSED("alpha is 3 x 1", A.apply(x, x, 0, y));
    CHECK(distance(get(x), column({1, 1, 1})) == 0);
    CHECK(distance(get(y), column({7, 8})) == 0);
}

}  // namespace
}  // namespace krylith::test
