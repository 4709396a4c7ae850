#include "tests/blas/ways.hpp"

namespace krylith::test {
namespace {

/// Sizes and coefficients for one round of a routine's options.
template <Scalar T>
struct Round {
    Way& way;
    Random& random;
    Index m, n, k;
    Complex alpha, beta;
    T a = narrow<T>(alpha), b = narrow<T>(beta);

    /// With beta = 0 the output starts as NaN, since it must not be read.
    Dense start(const Dense& C0) const {
        return beta == 0.0 ? Dense::Constant(C0.rows(), C0.cols(), not_a_number) : C0;
    }
    /// A matrix whose `op` has this shape.
    Dense block(Op op, Index rows, Index cols) const {
        return op == Op::none ? random.block(rows, cols) : random.block(cols, rows);
    }
};

template <Scalar T>
void in_every_round(void (*test)(const Round<T>&)) {
    ON_EVERY_DEVICE;
    Random random(123, is_complex<T>);
    for (Way& way : ways_on(device)) {
        for (const auto [m, n, k] :
             {std::array<Index, 3>{13, 11, 9}, {6, 1, 0}, {0, 2, 1}, {1, 7, 5}}) {
            CAPTURE(way.name, m, n, k);
            test({way, random, m, n, k, random.value(), m == 1 ? 0 : random.value()});
        }
    }
}

template <Scalar T>
void test_gemm(const Round<T>& r) {
    for (int options = 0; options < 9; ++options) {
        CAPTURE(options);
        const Op op_a = ops[options % 3], op_b = ops[options / 3];
        const Dense A = r.block(op_a, r.m, r.k), B = r.block(op_b, r.k, r.n),
                    C0 = r.random.block(r.m, r.n);
        const Framed<T> a(r.way, A), b(r.way, B), c(r.way, r.start(C0));
        RUN(r.way, gemm, op_a, op_b, r.a, a.view, b.view, r.b, c.view);
        CHECK(product_ratio(c.result(), r.alpha, oriented(A, op_a), oriented(B, op_b), r.beta, C0,
                            epsilon<T>) < 16);
    }
}

template <Scalar T>
void test_symm(const Round<T>& r) {
    enum { symm, hemm, spmm };
    for (int options = 0; options < (r.way.config ? 12 : 8); ++options) {
        CAPTURE(options);
        const Side side = sides[options % 2];
        const Uplo uplo = uplos[options / 2 % 2];
        const int routine = options / 4;
        const Index order = side == Side::left ? r.m : r.n;
        const Dense S = r.random.block(order, order), B = r.random.block(r.m, r.n),
                    C0 = r.random.block(r.m, r.n);
        const Dense half = triangle(S, uplo, not_a_number), A = mirrored(S, uplo, routine == hemm);
        const Framed<T> a(r.way, half), b(r.way, B), c(r.way, r.start(C0));
        if (routine == symm) RUN(r.way, symm, side, uplo, r.a, a.view, b.view, r.b, c.view);
        if (routine == hemm) RUN(r.way, hemm, side, uplo, r.a, a.view, b.view, r.b, c.view);
        if (routine == spmm) {
            std::vector<T> packed;
            for (Index k = 0; k < half.size(); ++k) {
                if (!std::isnan(half(k).real())) packed.push_back(narrow<T>(half(k)));
            }
            r.way.run({}, [&](const auto& context) {
                tiled::spmm(context, side, uplo, r.a, packed, b.view, r.b, c.view);
            });
        }
        CHECK(product_ratio(c.result(), r.alpha, side == Side::left ? A : B,
                            side == Side::left ? B : A, r.beta, C0, epsilon<T>) < 16);
    }
}

template <Scalar T>
void test_updates(const Round<T>& r) {
    enum { rank_k, rank_2k, rank_kx };
    constexpr double mark = 55;
    for (int options = 0; options < (r.way.config ? 24 : 16); ++options) {
        CAPTURE(options);
        const Uplo uplo = uplos[options % 2];
        const bool hermitian = options / 2 % 2 == 1;
        const Op mirror = hermitian ? Op::adjoint : Op::transpose,
                 op = options / 4 % 2 == 0 ? Op::none : mirror;
        const int kind = options / 8;
        const Dense A = r.block(op, r.m, r.k), B = kind == rank_k ? A : r.block(op, r.m, r.k);
        const Dense C0 = mirrored(r.random.block(r.m, r.m), uplo, hermitian);
        const Framed<T> a(r.way, A), b(r.way, B), c(r.way, triangle(r.start(C0), uplo, mark));
        const Real<T> real_a = std::real(r.a), real_b = std::real(r.b);
        if (kind == rank_k) {
            hermitian ? RUN(r.way, herk, uplo, op, real_a, a.view, real_b, c.view)
                      : RUN(r.way, syrk, uplo, op, r.a, a.view, r.b, c.view);
        } else if (kind == rank_2k) {
            hermitian ? RUN(r.way, her2k, uplo, op, r.a, a.view, b.view, real_b, c.view)
                      : RUN(r.way, syr2k, uplo, op, r.a, a.view, b.view, r.b, c.view);
        } else {
            r.way.run({}, [&](const auto& context) {
                hermitian ? tiled::herkx(context, uplo, op, r.a, a.view, b.view, real_b, c.view)
                          : tiled::syrkx(context, uplo, op, r.a, a.view, b.view, r.b, c.view);
            });
        }

        const Complex alpha = hermitian && kind == rank_k ? r.alpha.real() : r.alpha,
                      beta = hermitian ? r.beta.real() : r.beta;
        const Dense left = oriented(A, op), right = oriented(oriented(B, op), mirror);
        Dense sum = alpha * times(left, right),
              sizes = std::abs(alpha) * times(magnitudes(left), magnitudes(right));
        if (kind == rank_2k) {
            sum += oriented(sum, mirror);
            sizes += oriented(sizes, mirror);
        }
        if (hermitian) sum.diagonal().imag().setZero();
        CHECK(test_ratio(c.result(), triangle(sum + beta * C0, uplo, mark),
                         triangle(sizes + std::abs(beta) * magnitudes(C0), uplo, 0),
                         epsilon<T>) < 16);
    }
}

template <Scalar T>
void test_triangular(const Round<T>& r) {
    for (int options = 0; options < 24; ++options) {
        CAPTURE(options);
        const Side side = sides[options % 2];
        const Uplo uplo = uplos[options / 2 % 2];
        const Diag diag = diags[options / 4 % 2];
        const Op op = ops[options / 8];
        const bool left = side == Side::left;
        const Index order = left ? r.m : r.n;
        const Dense S = r.random.block(order, order) + 2 * Dense::Identity(order, order),
                    B = r.random.block(r.m, r.n);
        Dense A = oriented(triangle(S, uplo, 0), op), half = triangle(S, uplo, not_a_number);
        if (diag == Diag::unit) {
            A.diagonal().setOnes();
            half.diagonal().setConstant(not_a_number);
        }
        const Framed<T> a(r.way, half), product(r.way, B), x(r.way, B);
        RUN(r.way, trmm, side, uplo, op, diag, r.a, a.view, product.view);
        CHECK(product_ratio(product.result(), r.alpha, left ? A : B, left ? B : A, 0, B,
                            epsilon<T>) < 16);
        RUN(r.way, trsm, side, uplo, op, diag, r.a, a.view, x.view);
        CHECK(product_ratio(r.alpha * B, 1, left ? A : x.result(), left ? x.result() : A, 0, B,
                            epsilon<T>) < 16);
    }
}

TEMPLATE_TEST_CASE("gemm", "[blas]", EVERY_SCALAR) { in_every_round(test_gemm<TestType>); }

TEMPLATE_TEST_CASE("symm, hemm and spmm", "[blas]", EVERY_SCALAR) {
    in_every_round(test_symm<TestType>);
}

TEMPLATE_TEST_CASE("updates of a triangle", "[blas]", EVERY_SCALAR) {
    in_every_round(test_updates<TestType>);
}

TEMPLATE_TEST_CASE("trmm and trsm", "[blas]", EVERY_SCALAR) {
    in_every_round(test_triangular<TestType>);
}

}  // namespace
}  // namespace krylith::test
