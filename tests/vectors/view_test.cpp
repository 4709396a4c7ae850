#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

TEST_CASE("a view reaches its own elements and no others", "[vectors]") {
    ON_EVERY_DEVICE;
    MultiVector<double> x(device, 3, 4);
    fill(x.columns(1, 2), 1);
    fill(x.view().block(1, 2, 2, 2), 2);
    fill(x.view().transposed().column(0).block(0, 0, 1, 1), 3);
    CHECK(distance(get(x), dense({{3, 1, 1, 0}, {0, 1, 2, 2}, {0, 1, 2, 2}})) == 0);
    CHECK(distance(get(x.view().transposed()), get(x).transpose()) == 0);
    CHECK_REFUSED("out of range", x.columns(3, 2));
    CHECK_REFUSED("out of range", x.column(-1));
}

TEST_CASE("operands of different layouts and pitches mix, and their padding stays", "[vectors]") {
    ON_EVERY_DEVICE;
    constexpr double pad = not_a_number;
    auto p_memory = put<double>(device, column({1, 2, 3, pad, pad, 4, 5, 6, pad, pad}));
    auto q_memory = put<double>(device, column({10, 40, pad, pad, 20, 50, pad, pad, 30, 60}));
    const View<double> p(device, p_memory.data(), 2, 3, 5, 1),
        q(device, q_memory.data(), 2, 3, 1, 4);

    MultiVector<double> pqt(device, 2, 2);
    DenseMatrix<double>(clone(p)).apply(q.transposed(), pqt);
    CHECK(distance(get(pqt), dense({{140, 320}, {320, 770}})) == 0);
    axpby(1, p, 1, q);
    CHECK(distance(get(q), dense({{11, 22, 33}, {44, 55, 66}})) == 0);
    CHECK(get(q_memory).array().isNaN().count() == 4);
}

TEST_CASE("the host works in the caller's own memory", "[vectors]") {
    std::vector<float> own{1, 2, 3, 4};
    scale(2, View<float>(Device::host(), own.data(), 2, 1, 2, 0));
    CHECK(own == std::vector<float>{2, 2, 6, 4});
}

TEST_CASE("bad views, shapes and overlaps are refused, and change nothing", "[vectors]") {
    ON_EVERY_DEVICE;
    const Dense values = dense({{1, 2}, {3, 4}, {5, 6}});
    auto x = put<double>(device, values);
    CHECK_REFUSED("null pointer", View<double>(device, nullptr, 2));
    CHECK_REFUSED("-2 x 1", View<double>(device, x.data(), -2));
    CHECK_REFUSED("share an address", View<double>(device, x.data(), 3, 2, 1, 2));
    CHECK_REFUSED("x is 3 x 1; expected 3 x 2", copy(x.column(0), x));
    CHECK_REFUSED("overlap", copy(x.view().block(0, 0, 2, 2), x.view().block(1, 0, 2, 2)));
    std::vector<double> host(6);
    CHECK_REFUSED("leading dimension is 2", upload(host.data(), 2, x));
    CHECK(distance(get(x), values) == 0);

    copy(x.view().block(0, 0, 1, 2), x.view().block(2, 0, 1, 2));
    CHECK(distance(get(x), dense({{1, 2}, {3, 4}, {1, 2}})) == 0);
}

TEST_CASE("a large pitched upload arrives whole", "[vectors]") {
    ON_EVERY_DEVICE;
    const auto [rows, cols] = GENERATE(table<Index, Index>({{1001, 4500}, {1'500'001, 3}}));
    const Index ld = rows + 3;
    std::vector<float> host(ld * cols, -1), back = host;
    for (Index k = 0; k < rows * cols; ++k) host[k / rows * ld + k % rows] = static_cast<float>(k);
    MultiVector<float> x(device, rows, cols);
    upload(host.data(), ld, x);
    download(x, back.data(), ld);
    CHECK(std::equal(host.begin(), host.end(), back.begin()));
}

}  // namespace
}  // namespace krylith::test
