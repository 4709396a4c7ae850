#include <set>

#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

using Entries = std::vector<Eigen::Triplet<Complex>>;

bool uses(const auto& A, const char* encoding) {
    return A.describe().find(std::string("% ") + encoding) != std::string::npos;
}

/// Runs of rows that are empty, banded, close together, scattered or long.
Sparse patchwork(Random& random) {
    const Index rows = random.integer(1, 300);
    const Index cols = random.chance(0.5) ? random.integer(1, 400) : 150'000;
    Entries entries;
    for (Index row = 0; row < rows;) {
        const Index kind = random.integer(0, 4), length = random.integer(1, 40);
        const Index end = std::min(rows, row + random.integer(1, kind == 4 ? 2 : 70));
        for (; row < end && kind > 0; ++row) {
            const Index count = kind == 4 ? random.integer(1, 3000) : length;
            for (Index k = 0; k < count; ++k) {
                const Index col = kind == 1   ? row + 3 * k - 9
                                  : kind == 2 ? row + random.integer(-200, 200)
                                              : random.integer(0, cols - 1);
                if (col >= 0 && col < cols && random.chance(0.95))
                    entries.emplace_back(row, col, 1);
            }
        }
        row = end;
    }
    return random.with_new_values(sparse(rows, cols, entries));
}

/// Bands with holes, symmetric or Hermitian but for `flaws` values.
Sparse banded(Random& random, Op mirror, int flaws) {
    const Index order = random.integer(200, 700);
    std::set<Index> distances;
    for (int k = 0; k < 6; ++k) distances.insert(random.integer(1, 70));
    Entries entries;
    for (Index row = 0; row < order; ++row) {
        entries.emplace_back(row, row, random.value().real());
        for (const Index distance : distances) {
            if (row + distance >= order || random.chance(0.1)) continue;
            const Complex value = random.value();
            entries.emplace_back(row, row + distance, value);
            entries.emplace_back(row + distance, row,
                                 mirror == Op::adjoint ? std::conj(value) : value);
        }
    }
    Sparse A = sparse(order, order, entries);
    for (int k = 0; k < flaws; ++k) A.valuePtr()[random.integer(0, A.nonZeros() - 1)] += 0x1p-20;
    return A;
}

template <Scalar T>
void check_against(const Matrix<T>& A, const Sparse& host, Random& random) {
    CHECK(same(get(A), host));
    CHECK(distance(get(A.diagonal()), Eigen::VectorXcd(host.diagonal())) == 0);
    const Dense x = random.block(host.cols(), 1), w = random.block(host.rows(), 1);
    CHECK(product_error(A, host, x) <= 1);
    CHECK(product_error(A, host, random.block(host.cols(), random.integer(2, 10))) <= 1);
    CHECK(product_error(A, host, w, random.chance(0.5) ? Op::transpose : Op::adjoint) <= 1);

    MultiVector<T> y(A.device(), A.rows()), dots(A.device(), 1);
    A.apply_and_dot(put<T>(A.device(), x), y, put<T>(A.device(), w), dots);
    CHECK(distance(get(y), product(A, x)) == 0);
    CHECK(std::abs(get(dots)(0) - w.col(0).dot(get(y).col(0))) <=
          20 * epsilon<T> * w.norm() * get(y).norm());
}

TEMPLATE_TEST_CASE("every encoding agrees with Eigen", "[sliced]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    std::set<std::string> seen;
    for (unsigned seed = 0; seed < 12; ++seed) {
        CAPTURE(seed);
        Random random(seed, is_complex<T>);
        const Sparse host = patchwork(random), changed = random.with_new_values(host);
        const Matrix<T> A = put<T>(device, host);
        check_against(A, host, random);
        A.set_values(values_of<T>(changed));
        check_against(A, changed, random);
        for (const char* encoding : {"diagonals", "narrow", "wide", "long"}) {
            if (uses(A, encoding)) seen.insert(encoding);
        }
    }
    CHECK(seen.size() == 4);
}

TEMPLATE_TEST_CASE("symmetric and nearly symmetric values stay exact", "[sliced]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    for (unsigned seed = 0; seed < 12; ++seed) {
        CAPTURE(seed);
        Random random(seed, is_complex<T>);
        const Sparse host =
            banded(random, seed % 2 == 0 ? Op::transpose : Op::adjoint, static_cast<int>(seed % 3));
        const Matrix<T> A = put<T>(device, host);
        CHECK(uses(A, "mirrored"));
        check_against(A, host, random);

        A.set_values(values_of<T>(2.0 * host));
        CHECK(uses(A, "mirrored"));
        check_against(A, 2.0 * host, random);

        const Sparse general = random.with_new_values(host);
        A.set_values(values_of<T>(general));
        CHECK_FALSE(uses(A, "mirrored"));
        check_against(A, general, random);
    }
}

TEMPLATE_TEST_CASE("an Inf or a NaN in x reaches only the rows that refer to it", "[sliced]", float,
                   Complex) {
    ON_EVERY_DEVICE;
    for (unsigned seed = 0; seed < 12; ++seed) {
        CAPTURE(seed);
        Random random(seed, is_complex<TestType>);
        const Sparse host = seed % 3 == 0 ? banded(random, Op::adjoint, 0) : patchwork(random);
        Dense x = random.block(host.cols(), seed % 2 == 0 ? 1 : 5);
        for (const Index row : {Index{0}, host.cols() - 1,
                                random.integer(0, std::min(host.rows(), host.cols()) - 1)}) {
            x(row, 0) = random.chance(0.5) ? infinity : not_a_number;
        }
        const Dense y = product(put<TestType>(device, host), x);
        CHECK((y.array().isFinite() == times(host, x).array().isFinite()).all());
    }
}

TEST_CASE("a large skewed matrix gives the same bits every time", "[sliced]") {
    ON_EVERY_DEVICE;
    const Index order = device.is_cuda() ? 400'000 : 40'000;
    Random random(6, false);
    Entries entries;
    for (Index row = 0; row < order; ++row) {
        const Index length = row % 9973 == 0 ? 5000 : random.integer(0, row % 50 == 0 ? 300 : 6);
        for (Index k = 0; k < length; ++k) {
            const Index col = random.integer(0, random.chance(0.5) ? order - 1 : 999);
            entries.emplace_back(row, col, random.value() / 3.0);
        }
    }
    const Sparse host = sparse(order, order, entries);
    for (const Index columns : {1, 9}) {
        const Dense x = random.block(order, columns);
        const Matrix<double> A = put<double>(device, host);
        CHECK(product_error(A, host, x) <= 1);
        CHECK(distance(product(A, x), product(put<double>(device, host), x)) == 0);
    }
}

TEST_CASE("popular columns are renumbered, and nothing but the speed shows it",
          "[sliced][kernels]") {
    ON_EVERY_DEVICE;
    constexpr Index rows = 40'000, cols = 1 << 19;
    Random random(7, false);
    std::vector<Index> offsets{0}, columns;
    for (Index row = 0; row < rows; ++row) {
        const Index gap = row % 4001 == 0 ? 150 : random.integer(1500, 12'000);
        for (Index col = row % 5; col < cols; col += random.integer(1, 2 * gap)) {
            if (col > 2 * gap && random.chance(0.5)) col += 1023 - col % 1024;
            columns.push_back(col);
        }
        offsets.push_back(std::ssize(columns));
    }
    Sparse host(rows, cols);
    host.resizeNonZeros(std::ssize(columns));
    std::copy(offsets.begin(), offsets.end(), host.outerIndexPtr());
    std::copy(columns.begin(), columns.end(), host.innerIndexPtr());
    host = random.with_new_values(host);

    const Matrix<float> A = put<float>(device, host);
    CHECK(A.describe().find("renumbered") != std::string::npos);
    check_against(A, host, random);
}

TEST_CASE("rows that reach all over a long x", "[sliced][kernels]") {
    ON_EVERY_DEVICE;
    const Index rows = 3000, cols = device.is_cuda() ? 4'000'000 : 200'000;
    Random random(8, true);
    Entries entries;
    for (Index row = 0; row < rows; ++row) {
        const Index length = row == 77 ? 2000 : random.integer(10, 20);
        for (Index k = 0; k < length; ++k)
            entries.emplace_back(row, row < 64 ? row + k : random.integer(0, cols - 1), 1);
    }
    const Sparse host = random.with_new_values(sparse(rows, cols, entries));
    const Dense x = random.block(cols, 1), y0 = random.block(rows, 1);
    auto y = put<Complex>(device, y0);
    put<Complex>(device, host).apply(Complex(1, 2), put<Complex>(device, x), 3, y);
    CHECK(product_error(get(y), {1, 2}, host, x, 3, y0, epsilon<double>) <= 1);
}

TEST_CASE("a stencil takes fewer bytes than CSR, and says why", "[sliced]") {
    ON_EVERY_DEVICE;
    const Matrix<double> general = put<double>(device, laplacian(100, 0.5));
    const Matrix<double> symmetric = put<double>(device, laplacian(100));
    CHECK(general.format() == Format::sliced);
    CHECK(general.describe().find("100.0% diagonals") != std::string::npos);
    CHECK(general.stored_bytes() < general.convert(Format::csr).stored_bytes() * 7 / 10);
    CHECK(symmetric.stored_bytes() < general.stored_bytes() * 7 / 10);
}

}  // namespace
}  // namespace krylith::test
