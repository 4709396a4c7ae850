#include "formats/matrix_impl.hpp"
#include "formats/sparse/block_spgemm.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

/// Each entry becomes a block, of which each entry is there with that probability.
Sparse blown_up(Random& random, const Sparse& A, int height, int width, double probability) {
    std::vector<Eigen::Triplet<Complex>> entries;
    for (int i = 0; i < A.rows() * height; ++i) {
        for (Sparse::InnerIterator block(A, i / height); block; ++block) {
            for (int c = 0; c < width; ++c) {
                if (random.chance(probability))
                    entries.emplace_back(i, block.col() * width + c, random.value());
            }
        }
    }
    return sparse(A.rows() * height, A.cols() * width, entries);
}

TEMPLATE_TEST_CASE("a product by blocks equals Eigen's", "[kernels]", double, std::complex<float>) {
    using T = TestType;
    const Device device = Device::best();
    Random random(140, is_complex<T>);
    // Some rows have more blocks than a warp has lanes.
    const Sparse left = random.matrix(9, 70, 0.5), right = random.matrix(70, 9, 0.2);
    const auto csr = [&](const Sparse& A) { return detail::storage_of(put<T>(device, A)).csr(); };
    for (const auto [height, inner, width] :
         {std::array{2, 3, 1}, {3, 3, 6}, {7, 6, 13}, {5, 2, 3}}) {
        const Sparse A = blown_up(random, left, height, inner, 0.7),
                     B = blown_up(random, right, inner, width, 1);
        const detail::BlockPattern of_a{csr(left).pattern, height, inner},
            of_b{csr(right).pattern, inner, width};
        const Matrix<T> C(detail::make_csr(
            detail::BlockSpgemm<T>::multiply(csr(A), of_a, csr(B), of_b, of_a * of_b)));
        CHECK(C.entries() == Sparse(left * right).nonZeros() * height * width);
        CHECK(distance(Dense(get(C)), Dense(A * B)) < 1000 * epsilon<T>);
    }
}

}  // namespace
}  // namespace krylith::test
