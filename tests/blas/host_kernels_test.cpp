#include <krylith/krylith.hpp>

#include "blas/block_product.hpp"
#include "blas/host_gemm.hpp"
#include "blas/host_lu.hpp"
#include "tests/support/catch.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("the host's block product is Eigen's, in registers of each width", "[blas]",
                   float, double, std::complex<float>, std::complex<double>) {
    using T = TestType;
    using Block = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
    using kernels::numbers;
    const int widest = GENERATE(16, 32, 64), variant = GENERATE(range(0, 8));
    const bool by_rows = (variant & 1) != 0, flips_a = (variant & 2) != 0, scales = variant >= 4;
    for (const auto [rows, columns, inner] :
         {std::array{1, 1, 1}, {2, 5, 3}, {53, 1, 37}, {9, 2, 40}, {61, 11, 5}, {49, 9, 133}}) {
        CAPTURE(widest, variant, rows, columns, inner);
        const Block A = Block::Random(rows, inner), B = Block::Random(inner, columns),
                    D = Block::Random(inner, 1), transposed = A.transpose();
        Block C = Block::Random(rows + 1, columns), wanted = C;
        const Block left = flips_a ? Block(A.conjugate()) : A;
        const Block right = scales ? Block(D.col(0).asDiagonal() * B.conjugate()) : B;
        wanted.topRows(rows) -= left.lazyProduct(right);
        detail::BlockProduct<T>{rows,
                                columns,
                                inner,
                                {numbers((by_rows ? transposed : A).data()), by_rows ? inner : 1,
                                 by_rows ? 1 : rows, flips_a},
                                {numbers(B.data()), 1, inner, scales},
                                scales ? numbers(D.data()) : nullptr,
                                numbers(C.data()),
                                rows + 1}
            .subtract(widest);
        CHECK((C - wanted).norm() <= 20 * std::numeric_limits<Real<T>>::epsilon() * wanted.norm());
    }
}

TEMPLATE_TEST_CASE("the host's gemm is Eigen's, for tall and for long operands", "[blas]", double,
                   std::complex<float>) {
    using T = TestType;
    using Block = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
    const Op op = GENERATE(Op::none, Op::adjoint);
    const T beta = GENERATE(T(0), T(-1.5));
    for (const auto [rows, columns, inner] :
         {std::array{0, 3, 2}, {3, 2, 0}, {1, 1, 9001}, {7, 5, 6200}, {800, 131, 3}}) {
        CAPTURE(op, beta, rows, columns, inner);
        const Block A = Block::Random(rows, inner), B = Block::Random(inner + 2, columns);
        const Block stored = op == Op::none ? A : Block(A.adjoint());
        Block C = Block::Random(rows + 1, columns), wanted = C;
        wanted.topRows(rows) = A.lazyProduct(B.topRows(inner)) + beta * C.topRows(rows);
        if (beta == T(0)) C.topRows(rows).setConstant(NAN);
        detail::HostGemm<T>{op,       rows,     columns, inner,    stored.data(), stored.rows(),
                            B.data(), B.rows(), beta,    C.data(), C.rows()}
            .run();
        CHECK((C - wanted).norm() <= 200 * std::numeric_limits<Real<T>>::epsilon() * wanted.norm());
    }
}

TEMPLATE_TEST_CASE("the host's LU is backward stable where it must pivot", "[blas]", double,
                   std::complex<float>) {
    using T = TestType;
    using Block = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
    const int order = GENERATE(2, 8, 9, 17, 100, 290);
    CAPTURE(order);
    Block A = Block::Random(order, order);
    A.diagonal().setZero();
    const Block b = Block::Random(order, 1);
    std::vector<int> pivots(order);
    const auto solved = [&] {
        Block factors = A, x = b;
        const detail::HostLu<T> lu(order, factors.data(), pivots.data());
        lu.factor();
        lu.solve(x.data());
        return x;
    };
    const Block x = solved();
    CHECK((A.lazyProduct(x) - b).norm() <=
          10 * std::numeric_limits<Real<T>>::epsilon() * A.norm() * x.norm());
    A.col(order / 2).setZero();
    CHECK_FALSE(solved().allFinite());
}

}  // namespace
}  // namespace krylith::test
