#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

Dense as_row(const auto& values) {
    Dense row(1, values.size());
    std::copy(values.begin(), values.end(), row.data());
    return row;
}

TEMPLATE_TEST_CASE("vector algebra agrees with Eigen", "[vectors]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Index rows = GENERATE(1, 33, 5000), cols = GENERATE(1, 3);
    Random random(1, is_complex<T>);
    const Dense a = random.block(rows, cols), b = random.block(rows, cols);
    const Complex alpha = random.value(), beta = random.value();
    const MultiVector<T> x = put<T>(device, a);
    MultiVector<T> y = put<T>(device, b);
    const double ulps = 8 * epsilon<T>, of_sum = 8 * ulps * static_cast<double>(rows);
    CHECK(x.pitch() >= rows);
    CHECK(distance(get(zeros_like(x)), Dense::Zero(rows, cols)) == 0);

    CHECK(distance(as_row(dot(x, y)), a.conjugate().cwiseProduct(b).colwise().sum()) <= of_sum);
    CHECK(distance(as_row(dotu(x, y)), a.cwiseProduct(b).colwise().sum()) <= of_sum);
    MultiVector<T> dots(device, 1, cols);
    dot(x, y, dots);
    CHECK(distance(get(dots), as_row(dot(x, y))) == 0);
    for (Index j = 0; j < cols; ++j) {
        CHECK(std::abs(norm(x)[j] - a.col(j).norm()) <= of_sum);
        CHECK(std::abs(norm(x, Norm::one)[j] - a.col(j).lpNorm<1>()) <= of_sum);
        CHECK(std::abs(norm(x, Norm::infinity)[j] - a.col(j).lpNorm<Eigen::Infinity>()) <= ulps);
    }

    axpby(narrow<T>(alpha), x, narrow<T>(beta), y);
    CHECK(distance(get(y), alpha * a + beta * b) <= ulps);
    fill(y, narrow<T>(not_a_number));
    axpby(2, x, 0, y);
    CHECK(distance(get(y), 2.0 * a) == 0);
    copy(x, y);
    scale(narrow<T>(beta), y);
    CHECK(distance(get(y), beta * a) <= ulps);
    multiply_elementwise(put<T>(device, b), x, y);
    CHECK(distance(get(y), a.cwiseProduct(b)) <= ulps);
    multiply_elementwise(x.column(0), x, y);
    CHECK(distance(get(y), a.cwiseProduct(a.col(0).replicate(1, cols))) <= ulps);
}

TEST_CASE("dot conjugates its first vector", "[vectors]") {
    ON_EVERY_DEVICE;
    const auto p = put<Complex>(device, column({{1, 2}, {3, -1}}));
    const auto q = put<Complex>(device, column({{2, -1}, {0, 1}}));
    CHECK(dot(p, q)[0] == Complex(-1, -2));
    CHECK(dotu(p, q)[0] == Complex(5, 6));
}

TEST_CASE("norms neither overflow nor underflow, and keep a NaN", "[vectors]") {
    ON_EVERY_DEVICE;
    for (const double size : {1e200, 1e-200, 1e307, 1e-310}) {
        CHECK(std::abs(norm(put<double>(device, column({3 * size, 4 * size})))[0] / size - 5) <
              1e-12);
        CHECK(std::abs(norm(put<Complex>(device, column({{3 * size, 4 * size}})))[0] / size - 5) <
              1e-12);
    }
    for (const double size : {1e30, 1e-30}) {
        CHECK(std::abs(norm(put<float>(device, column({3 * size, 4 * size})))[0] / size - 5) <
              1e-6);
    }
    for (const Norm kind : {Norm::one, Norm::two, Norm::infinity}) {
        CHECK(std::isnan(norm(put<double>(device, column({1e300, not_a_number, 2})), kind)[0]));
        CHECK(norm(put<double>(device, column({1, infinity})), kind)[0] == infinity);
        CHECK(norm(MultiVector<double>(device, 0), kind)[0] == 0);
    }
}

TEST_CASE("gather and scatter move the listed rows of every column", "[vectors]") {
    ON_EVERY_DEVICE;
    auto whole = put<double>(device, dense({{1, 10}, {2, 20}, {3, 30}}));
    MultiVector<double> part(device, 2, 2);
    const auto list = [&](const std::vector<Index>& rows) { return RowList(device, rows); };
    gather(whole, list({2, 0}), part);
    CHECK(distance(get(part), dense({{3, 30}, {1, 10}})) == 0);
    scatter(part, list({0, 1}), whole);

    CHECK_REFUSED("row 3 is out of range", gather(whole, list({0, 3}), part));
    CHECK_REFUSED("row 3 is out of range", scatter(part, list({2, 3}), whole));
    CHECK_REFUSED("row -1", list({-1}));
    CHECK_REFUSED("row 2 twice", scatter(part, list({2, 2}), whole));
    CHECK(distance(get(whole), dense({{3, 30}, {1, 10}, {3, 30}})) == 0);
}

TEST_CASE("more columns than one launch has room for", "[vectors]") {
    ON_EVERY_DEVICE;
    MultiVector<float> x(device, 2, 70'000);
    fill(x, 3);
    CHECK(dot(x, x) == std::vector<float>(70'000, 18));
}

}  // namespace
}  // namespace krylith::test
