#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("sparse products and sums agree with Eigen, pattern and values", "[formats]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Index sizes[] = {0, 1, 7, 33, 120, 700};
    for (unsigned seed = 0; seed < 24; ++seed) {
        CAPTURE(seed);
        Random random(seed, is_complex<T>);
        const Index rows = sizes[random.integer(0, 3)], inner = sizes[seed % 6],
                    cols = sizes[random.integer(0, 4)];
        const Sparse a = random.matrix(rows, inner, seed < 12 ? 0.1 : 0.9),
                     b = random.matrix(inner, cols, 0.1), c = random.matrix(rows, inner, 0.3);
        const Matrix<T> A = put<T>(device, a, formats[seed % formats.size()]);

        const Sparse ab = get(sparse_product(A, put<T>(device, b))), expected = a * b;
        CHECK(same(0.0 * ab, 0.0 * expected));
        CHECK(distance(ab, expected) <= 200 * epsilon<T>);
        CHECK(same(get(sparse_sum(2, A, -0.5, put<T>(device, c), Format::csr)), 2.0 * a - 0.5 * c));
    }
    const DenseMatrix<T> wide(device, 2, 3);
    CHECK_REFUSED("B has 2 rows; expected 3", sparse_product(wide, wide));
    CHECK_REFUSED("B is 3 x 2; expected 2 x 3", sparse_sum(1, wide, 1, wide.transpose()));
}

TEST_CASE("a product's memory follows its result, not its many terms", "[formats]") {
    ON_EVERY_DEVICE;
    // Eight million terms, and rows that are cut twice over.
    const Matrix<double> full = put<double>(device, sparse(Dense::Ones(200, 200)), Format::csr);
    CHECK(distance(get(sparse_product(full, full, Format::csr)), Dense::Constant(200, 200, 200)) ==
          0);
    CHECK(device.memory_use().peak_bytes < 5 * full.stored_bytes());

    const Matrix<double> row = put<double>(device, sparse(Dense::Ones(1, 70'000)));
    CHECK(distance(get(sparse_product(row, put<double>(device, tridiagonal(70'000, 1, 1, 1))))
                           .cwiseAbs()
                           .sum() *
                       Dense::Ones(1, 1),
                   column({209'998})) == 0);
}

}  // namespace
}  // namespace krylith::test
