#include <krylith/kernels/array.hpp>

#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("unsorted and repeated indices are summed, in any base and width", "[formats]",
                   std::int32_t, std::int64_t) {
    ON_EVERY_DEVICE;
    const int base = GENERATE(0, 1);
    const auto based = [&](std::vector<TestType> indices) {
        for (TestType& index : indices) index += base;
        return indices;
    };
    const auto offsets = based({0, 3, 6, 8}), rows = based({0, 0, 0, 1, 1, 1, 2, 2});
    const auto columns = based({2, 0, 0, 2, 1, 0, 2, 1});
    const std::vector<double> values{1, 3, 2, -1, 4, 2, 6, 1}, doubled{2, 6, 4, -2, 8, 4, 12, 2};
    const Sparse expected = sparse(dense({{5, 0, 1}, {2, 4, -1}, {0, 1, 6}}));
    for (const Format format : formats) {
        CAPTURE(to_string(format));
        for (const Matrix<double>& A :
             {to_device(device, CsrArrays<double>{3, 3, offsets, columns, values, base}, format),
              to_device(device, CooArrays<double>{3, 3, rows, columns, values, base}, format)}) {
            CHECK(same(get(A), expected));
            CHECK(distance(product(A, column({1, 2, 3})), column({8, 7, 20})) == 0);
            CHECK(distance(get(A.diagonal()), column({5, 4, 6})) == 0);
            A.set_values(doubled);
            CHECK(same(get(A), 2.0 * expected));
        }
        CHECK(same(
            get(to_device(device, CscArrays<double>{3, 3, offsets, columns, values, base}, format)),
            oriented(expected, Op::transpose)));
    }
}

TEMPLATE_TEST_CASE("triplets are assembled from device memory", "[formats]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(3, is_complex<T>);
    std::vector<int> rows, columns;
    std::vector<T> values;
    std::vector<Eigen::Triplet<Complex>> entries;
    for (int k = 0; k < 20'000; ++k) {
        rows.push_back(static_cast<int>(random.integer(0, 2999)));
        columns.push_back(static_cast<int>(random.integer(0, 9) * 500));
        values.push_back(narrow<T>(random.value()));
        entries.emplace_back(rows.back(), columns.back(), values.back());
    }
    const kernels::Array<int> device_rows(device, rows), device_columns(device, columns);
    const kernels::Array<T> device_values(device, values);
    const SlicedMatrix<T> A(device, CooArrays<T>{3000,
                                                 5000,
                                                 {device_rows.data(), 20'000},
                                                 {device_columns.data(), 20'000},
                                                 {device_values.data(), 20'000},
                                                 0,
                                                 Memory::device});
    CHECK(same(get(A), sparse(3000, 5000, entries)));
}

TEMPLATE_TEST_CASE("any format converts to any other, transposes, and takes new values",
                   "[formats]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(4, is_complex<T>);
    Sparse host = random.matrix(41, 67, 0.15);
    host.valuePtr()[5] = 0;
    const Sparse changed = random.with_new_values(host);
    const Dense x = random.block(67, 2), xt = random.block(41, 1);
    for (const Format from : formats) {
        CAPTURE(to_string(from));
        const Matrix<T> source = put<T>(device, host, from);
        CHECK(source.describe().starts_with(to_string(from)));
        CHECK(distance(get(source.diagonal()), Dense(host).diagonal()) == 0);
        CHECK(same(get(source.transpose()), oriented(host, Op::transpose)));
        CHECK(same(get(source.adjoint()), oriented(host, Op::adjoint)));
        for (const Format to : formats) {
            CAPTURE(to_string(to));
            const Matrix<T> A = source.convert(to);
            CHECK(A.format() == to);
            CHECK(same(get(A), host));
            CHECK(product_error(A, host, xt, Op::adjoint) <= 1);
            A.set_values(values_of<T>(changed));
            CHECK(product_error(A, changed, x) <= 1);
            CHECK(product_error(A, changed, xt, Op::adjoint) <= 1);
            A.set_values(source);
            CHECK(same(get(A), host));
        }
    }
}

TEST_CASE("a source that lacks entries of the pattern gives zeros there", "[formats][kernels]") {
    ON_EVERY_DEVICE;
    const Sparse whole = Random(5, false).matrix(41, 41, 0.15),
                 part = whole.triangularView<Eigen::Upper>();
    for (const Format format : formats) {
        CAPTURE(to_string(format));
        const Matrix<double> A = put<double>(device, whole, format);
        A.set_values(put<double>(device, part));
        CHECK(distance(Dense(get(A)), Dense(part)) == 0);
        A.set_values(values_of<double>(whole));
        CHECK(same(get(A), whole));
    }
}

TEST_CASE("triplets keep an order of their own only if they are not sorted", "[formats][kernels]") {
    ON_EVERY_DEVICE;
    const std::vector<int> rows{0, 2, 2}, sorted{1, 0, 2}, unsorted{1, 2, 0}, twice{1, 2, 2};
    const std::vector<double> values{1, 2, 3};
    const auto check = [&](const std::vector<int>& columns, bool keeps, const Dense& expected) {
        const Matrix<double> A = to_device(device, CooArrays<double>{3, 3, rows, columns, values});
        CHECK(detail::has_other_order(A) == keeps);
        A.set_values(std::vector<double>{2, 4, 6});
        CHECK(same(get(A), sparse(expected)));
    };
    check(sorted, false, dense({{0, 2, 0}, {0, 0, 0}, {4, 0, 6}}));
    check(unsorted, true, dense({{0, 2, 0}, {0, 0, 0}, {6, 0, 4}}));
    check(twice, true, dense({{0, 2, 0}, {0, 0, 0}, {0, 0, 10}}));
}

TEST_CASE("bad arrays are refused by name and position", "[formats]") {
    ON_EVERY_DEVICE;
    using Ints = std::vector<int>;
    const std::vector<double> values{1, 2, 3};
    const auto make = [&](const Ints& offsets, const Ints& columns, int base = 0) {
        return to_device(device, CsrArrays<double>{2, 3, offsets, columns, values, base});
    };
    CHECK_REFUSED("col_indices[2] is 3", make({0, 1, 3}, {0, 1, 3}));
    CHECK_REFUSED("col_indices[0] is -1", make({0, 1, 3}, {-1, 1, 2}));
    CHECK_REFUSED("col_indices[1] is 0", make({1, 2, 4}, {1, 0, 2}, 1));
    CHECK_REFUSED("row_offsets[0] is 1", make({1, 2, 4}, {0, 1, 2}));
    CHECK_REFUSED("row_offsets[2] is 3", make({0, 9, 3}, {0, 1, 2}));
    CHECK_REFUSED("row_offsets has 2 items", make({0, 3}, {0, 1, 2}));
    CHECK_REFUSED("col_indices has 2 items", make({0, 1, 3}, {0, 1}));
    CHECK_REFUSED("base is 2", make({0, 1, 3}, {0, 1, 2}, 2));

    const Matrix<double> A = make({0, 1, 3}, {0, 1, 2});
    CHECK_REFUSED("values has 2 items; expected 3", A.set_values(std::vector<double>{9, 9}));
    CHECK_REFUSED("row 1 of the source", A.set_values(make({0, 1, 3}, {0, 0, 2})));
    CHECK(same(get(A), sparse(dense({{1, 0, 0}, {0, 2, 3}}))));
}

TEST_CASE("ELL refuses a matrix that padding would blow up, with its size", "[formats]") {
    ON_EVERY_DEVICE;
    constexpr int order = 70'000;
    std::vector<Eigen::Triplet<Complex>> entries{{0, 0, 1}};
    for (int k = 1; k < order; ++k) entries.insert(entries.end(), {{0, k, 1}, {k, k, 1}});
    const Matrix<double> A = put<double>(device, sparse(order, order, entries));
    CHECK_REFUSED("ELL would need 78417920000 bytes", EllMatrix<double>(A));
    Dense expected = Dense::Ones(order, 1);
    expected(0) = order;
    CHECK(distance(product(A, Dense::Ones(order, 1)), expected) == 0);

    const EllMatrix<double> ell(put<double>(device, tridiagonal(33, -1, 4, -1)));
    CHECK(ell.width() == 3);
    CHECK(ell.pitch() == 64);
}

TEMPLATE_TEST_CASE("a dense matrix is written and read with any leading dimension", "[formats]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    constexpr Index rows = 67, cols = 5, ld_in = 69, ld_out = 131;
    Random random(5, is_complex<T>);
    const Dense values = random.block(rows, cols);
    std::vector<T> in(ld_in * cols, -7), out(ld_out * cols, -9), expected = out;
    for (Index k = 0; k < rows * cols; ++k) {
        in[k / rows * ld_in + k % rows] = expected[k / rows * ld_out + k % rows] =
            narrow<T>(values(k));
    }
    const DnsDevice<T> A(device, rows, cols);
    A.write(in.data(), ld_in);
    A.read(out.data(), ld_out);
    CHECK(out == expected);
    CHECK(A.pitch() > ld_in);
    CHECK(A.pitch() < ld_out);
    CHECK(product_error(A, sparse(values), random.block(rows, 3), Op::transpose) <= 1);
    CHECK(same(get(A.adjoint()), sparse(values.adjoint())));
    CHECK(same(get(A.convert(Format::csr)), sparse(values)));
    CHECK_REFUSED("leading dimension is 66", A.read(out.data(), 66));
}

}  // namespace
}  // namespace krylith::test
