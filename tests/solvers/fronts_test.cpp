#include <krylith/krylith.hpp>

#include "solvers/direct/fronts/block_product.hpp"
#include "tests/support/catch.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("the fronts' product is Eigen's, in registers of each width", "[direct]", float,
                   double, std::complex<float>, std::complex<double>) {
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

}  // namespace
}  // namespace krylith::test
