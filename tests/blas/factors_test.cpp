#include <sys/mman.h>

#include "tests/blas/ways.hpp"

namespace krylith::test {
namespace {

/// Checks P A = L U, and that no multiplier is larger than partial pivoting allows.
void check_lu(Dense A, const Dense& factors, const Pivots& pivots, double epsilon) {
    const Index count = std::min(A.rows(), A.cols());
    REQUIRE(std::ssize(pivots) == count);
    for (Index k = 0; k < count; ++k) A.row(k).swap(A.row(pivots[k]));
    Dense L = triangle(factors.leftCols(count), Uplo::lower, 0);
    L.diagonal().setOnes();
    CHECK(residual_ratio(L, triangle(factors.topRows(count), Uplo::upper, 0), A, epsilon) < 30);
    CHECK(distance(L, 0 * L) <= 1.4143);
}

Dense positive_definite(Random& random, Index order) {
    return mirrored(random.block(order, order), Uplo::lower, true) +
           2 * static_cast<double>(order) * Dense::Identity(order, order);
}

Index bad_pivot(const std::function<void()>& factor) {
    try {
        factor();
    } catch (const PivotError& error) {
        CHECK(std::string(error.what()).find("pivot " + std::to_string(error.pivot())) !=
              std::string::npos);
        return error.pivot();
    }
    return -1;
}

TEMPLATE_TEST_CASE("LU", "[blas]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(124, is_complex<T>);
    for (Way& way : ways_on(device)) {
        for (const auto [m, n] :
             {std::array<Index, 2>{23, 23}, {17, 6}, {6, 17}, {1, 1}, {0, 0}, {0, 3}}) {
            CAPTURE(way.name, m, n);
            const Dense A = random.block(m, n), B = random.block(m, m == 1 ? 1 : 7);
            const Framed<T> a(way, A);
            Pivots pivots;
            way.run([&] { pivots = blas::getrf(a.view); },
                    [&](const auto& context) { pivots = tiled::getrf(context, a.view); });
            check_lu(A, a.result(), pivots, epsilon<T>);
            if (m != n) continue;
            for (const Op op : ops) {
                const Framed<T> x(way, B);
                RUN(way, getrs, op, a.view, pivots, x.view);
                CHECK(residual_ratio(oriented(A, op), x.result(), B, epsilon<T>) < 30);
            }
            const Framed<T> again(way, A), x(way, B);
            RUN(way, gesv, again.view, x.view);
            CHECK(residual_ratio(A, x.result(), B, epsilon<T>) < 30);
        }
    }
}

TEMPLATE_TEST_CASE("Cholesky", "[blas]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(125, is_complex<T>);
    for (Way& way : ways_on(device)) {
        for (const Index order : {23, 1, 0}) {
            for (const Uplo uplo : uplos) {
                CAPTURE(way.name, order, uplo == Uplo::lower);
                const Dense A = positive_definite(random, order), B = random.block(order, 6);
                const Framed<T> a(way, triangle(A, uplo, 55)),
                    again(way, triangle(A, uplo, not_a_number)), x(way, B), y(way, B);
                RUN(way, potrf, uplo, a.view);
                CHECK(distance(a.result(), triangle(a.result(), uplo, 55)) == 0);
                const Dense L = oriented(triangle(a.result(), uplo, 0),
                                         uplo == Uplo::lower ? Op::none : Op::adjoint);
                CHECK(residual_ratio(L, L.adjoint(), A, epsilon<T>) < 30);
                RUN(way, potrs, uplo, a.view, x.view);
                CHECK(residual_ratio(A, x.result(), B, epsilon<T>) < 30);
                RUN(way, posv, uplo, again.view, y.view);
                CHECK(residual_ratio(A, y.result(), B, epsilon<T>) < 30);
            }
        }
    }
}

TEST_CASE("a bad pivot is reported, and the right-hand side stays", "[blas]") {
    ON_EVERY_DEVICE;
    Random random(126, false);
    const Dense B = random.block(20, 2);
    for (Way& way : ways_on(device)) {
        for (const double fault : {0.0, not_a_number, infinity}) {
            CAPTURE(way.name, fault);
            Dense A = positive_definite(random, 20);
            A.row(13).setZero();
            A.col(13).setZero();
            A(13, 13) = fault;
            const Framed<double> a(way, A), again(way, A), b(way, B);
            CHECK(bad_pivot([&] { RUN(way, gesv, a.view, b.view); }) == 13);
            CHECK(bad_pivot([&] { RUN(way, posv, Uplo::upper, again.view, b.view); }) == 13);
            CHECK(distance(b.result(), B) == 0);
        }
    }
}

TEST_CASE("LU finds a NaN in any place", "[blas]") {
    ON_EVERY_DEVICE;
    for (Index place = 0; place < 18; ++place) {
        Dense A = Random(128, false).block(6, 3);
        A(place) = not_a_number;
        CHECK(bad_pivot([&] { blas::getrf(put<double>(device, A)); }) == place / 6);
    }
}

TEST_CASE("LU of a matrix whose offsets pass 2^31", "[huge]") {
    ON_EVERY_DEVICE;
    // Of all that memory, only the ends of the columns are touched.
    constexpr Index order = 35, ld = Index{1} << 26, bytes = order * ld * sizeof(float);
    std::shared_ptr<void> memory;
    if (device.is_cuda()) {
        const auto buffer = std::make_shared<MultiVector<float>>(device, order * ld);
        memory = {buffer, buffer->data()};
    } else {
        memory = {mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                  [](void* p) { munmap(p, bytes); }};
        if (memory.get() == MAP_FAILED) SKIP("needs 10 GB of address space");
    }
    const Dense A = Random(127, false).block(order, order);
    const View<float> spread(device, static_cast<float*>(memory.get()), order, order, 1, ld);
    copy(put<float>(device, A), spread);
    const Pivots pivots = blas::getrf(spread);
    check_lu(A, get(clone(spread)), pivots, epsilon<float>);
}

}  // namespace
}  // namespace krylith::test
