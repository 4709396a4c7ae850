#include "tests/blas/ways.hpp"

namespace krylith::test {
namespace {

double taxicab(Complex value) { return std::abs(value.real()) + std::abs(value.imag()); }

TEMPLATE_TEST_CASE("level 1, with offsets and strides", "[blas]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(120, is_complex<T>);
    for (const Index n : {0, 1, 37}) {
        CAPTURE(n);
        // x is every third element of a column, from the third on, and y a row of a matrix.
        const Dense long_column = random.block(3 * n + 2, 1), matrix = random.block(4, n);
        MultiVector<T> of_x = put<T>(device, long_column), of_y = put<T>(device, matrix);
        const View<T> x = of_x.view().strided(2, n, 3), y = of_y.view().row(1);
        const Dense x0 = Dense::NullaryExpr(n, 1, [&](Index k) { return long_column(2 + 3 * k); });
        const Dense y0 = matrix.row(1).transpose(), zero = Dense::Zero(1, 1);

        CHECK(product_ratio(column({Complex(blas::dot(x, y))}), 1, x0.transpose(), y0, 0, zero,
                            epsilon<T>) < 16);
        CHECK(product_ratio(column({Complex(blas::dotc(x, y))}), 1, x0.adjoint(), y0, 0, zero,
                            epsilon<T>) < 16);
        CHECK(std::abs(blas::nrm2(x) - x0.norm()) <= 16 * epsilon<T> * x0.norm());
        double sum = 0;
        Index largest = -1;
        for (Index k = 0; k < n; ++k) {
            sum += taxicab(y0(k));
            if (largest < 0 || taxicab(y0(k)) > taxicab(y0(largest))) largest = k;
        }
        CHECK(std::abs(blas::asum(y) - sum) <= 16 * epsilon<T> * sum);
        CHECK(blas::iamax(y) == largest);

        blas::swap(x, y);
        CHECK((distance(get(x), y0) == 0 && distance(get(y), x0.transpose()) == 0));
        blas::scal(-2, x);
        blas::axpy(0.5, x, y);
        CHECK(distance(get(y), (x0 - y0).transpose()) == 0);
        blas::copy(put<T>(device, x0), x);
        blas::copy(put<T>(device, y0), y);
        CHECK((distance(get(of_x), long_column) == 0 && distance(get(of_y), matrix) == 0));
    }
}

TEMPLATE_TEST_CASE("level 2", "[blas]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    Random random(121, is_complex<T>);
    const Complex alpha = random.value(), beta = random.value();
    const T a = narrow<T>(alpha), b = narrow<T>(beta);
    for (const Way& way : {Way{"views", device}, Way{"strided views", device, true}}) {
        for (const auto& [m, n] : {std::pair<Index, Index>{13, 9}, {1, 0}, {0, 4}, {1, 1}}) {
            CAPTURE(way.name, m, n);
            const Dense A = random.block(m, n), u = random.block(m, 1), v = random.block(n, 1);
            for (const Op op : ops) {
                const Dense &x = op == Op::none ? v : u, &y0 = op == Op::none ? u : v;
                const Framed<T> y(way, y0);
                blas::gemv(op, a, Framed<T>(way, A).view, Framed<T>(way, x).view, b, y.view);
                CHECK(product_ratio(y.result(), alpha, oriented(A, op), x, beta, y0, epsilon<T>) <
                      16);
            }
            const Dense S = random.block(m, m), w = random.block(m, 1);
            for (const bool conjugates : {false, true}) {
                const Framed<T> sum(way, A), left(way, u), right(way, v);
                conjugates ? blas::gerc(a, left.view, right.view, sum.view)
                           : blas::ger(a, left.view, right.view, sum.view);
                CHECK(product_ratio(sum.result(), alpha, u,
                                    oriented(v, conjugates ? Op::adjoint : Op::transpose), 1, A,
                                    epsilon<T>) < 16);
                for (const Uplo uplo : uplos) {
                    const Framed<T> half(way, triangle(S, uplo, not_a_number)), y(way, w);
                    conjugates ? blas::hemv(uplo, a, half.view, left.view, b, y.view)
                               : blas::symv(uplo, a, half.view, left.view, b, y.view);
                    CHECK(product_ratio(y.result(), alpha, mirrored(S, uplo, conjugates), u, beta,
                                        w, epsilon<T>) < 16);
                }
            }
            for (int options = 0; options < 12; ++options) {
                const Uplo uplo = uplos[options % 2];
                const Diag diag = diags[options / 2 % 2];
                const Op op = ops[options / 4];
                Dense meant = triangle(S, uplo, 0);
                if (diag == Diag::unit) meant.diagonal().setOnes();
                const Framed<T> x(way, u);
                blas::trsv(uplo, op, diag, Framed<T>(way, triangle(S, uplo, not_a_number)).view,
                           x.view);
                CHECK(residual_ratio(oriented(meant, op), x.result(), u, epsilon<T>) < 30);
            }
        }
    }
}

TEST_CASE("BLAS refuses wrong arguments, and changes nothing", "[blas]") {
    ON_EVERY_DEVICE;
    const Dense values = Random(122, true).block(6, 6);
    MultiVector<Complex> A = put<Complex>(device, values), other(device, 6, 4);
    const View<Complex> x = A.column(0), square = A.block(0, 1, 4, 4);
    CHECK_REFUSED("x has 6 elements; expected 4", blas::axpy(1, x, other.view().row(0)));
    CHECK_REFUSED("x is 6 x 6; expected one column or one row", blas::scal(2, A));
    CHECK_REFUSED("x and y overlap", blas::swap(x, A.view().row(2)));
    CHECK_REFUSED("out of range", x.strided(1, 3, 3));
    CHECK_REFUSED("the step is 0", x.strided(1, 3, 0));
    CHECK_REFUSED("A and y overlap", blas::gemv(Op::none, 1, A, other.column(0), 0, x));
    CHECK_REFUSED("B is 6 x 4; expected 4 x 6",
                  blas::gemm(Op::none, Op::none, 1, other, other, 0, A));
    CHECK_REFUSED("A and C overlap",
                  blas::herk(Uplo::lower, Op::none, 1, A.block(1, 0, 4, 2), 0, square));
    CHECK_REFUSED("op is adjoint", blas::syrk(Uplo::lower, Op::adjoint, 1, other, 0, square));
    CHECK_REFUSED("expected a square one",
                  blas::trsm(Side::left, Uplo::lower, Op::none, Diag::unit, 1, other, A));
    CHECK_REFUSED("B is 6 x 4; expected 4 x 4", blas::gesv(square, other));
    CHECK_REFUSED("pivot 2 is 1; expected 2 to 3",
                  blas::getrs(Op::none, other.block(0, 0, 4, 4), Pivots{0, 1, 1, 3}, square));
    if (device.is_cuda())
        CHECK_REFUSED(
            "A is on the device host",
            blas::syrk(Uplo::lower, Op::none, 1, MultiVector<Complex>(Device::host(), 6), 0, A));
    CHECK(distance(get(A), values) == 0);
}

TEST_CASE("float stays float unless TF32 is allowed", "[blas]") {
    ON_EVERY_DEVICE;
    constexpr Index n = 512;
    const float fine = 1 + 0x1p-14F;
    const DenseMatrix<float> A(device, n, n);
    MultiVector<float> ones(device, n, n), C(device, n, n);
    fill(A.writable_view(), fine);
    fill(ones, 1);
    const auto mean = [&] {
        blas::gemm(Op::none, Op::none, 1.0F / n, A, ones, 0, C);
        return get(C.block(5, 7, 1, 1))(0).real();
    };
    CHECK(mean() == fine);
    device.allow_tf32(true);
    CHECK(mean() == (device.is_cuda() ? 1 : fine));
    device.allow_tf32(false);
    CHECK(mean() == fine);
}

}  // namespace
}  // namespace krylith::test
