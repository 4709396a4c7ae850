#include "tests/support/meshes.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("blocks come in any order, by rows or by columns", "[formats][kernels]", double,
                   std::complex<float>) {
    using T = TestType;
    const bool by_columns = GENERATE(false, true);
    // Sorted; unsorted; and with a block given twice. The second row of blocks is empty.
    const std::vector<int> offsets{1, 4, 4, 6},
        columns = GENERATE(std::vector{1, 2, 4, 2, 3}, std::vector{4, 1, 2, 3, 2},
                           std::vector{4, 1, 4, 2, 2});
    Random random(160, is_complex<T>);
    std::vector<T> values(45);
    const auto draw_values = [&] {
        std::vector<Eigen::Triplet<Complex>> entries;
        for (int k = 0; k < 45; ++k) {
            const int block = k / 9, outer = k % 9 / 3, inner = k % 3;
            const Complex value = random.value();
            values[k] = narrow<T>(value);
            entries.emplace_back((block < 3 ? 0 : 6) + (by_columns ? inner : outer),
                                 3 * (columns[block] - 1) + (by_columns ? outer : inner), value);
        }
        return sparse(9, 12, entries);
    };
    const Sparse first = draw_values();
    const Matrix<T> A = to_device(Device::best(), BsrArrays<T>{9, 12, 3, offsets, columns, values,
                                                               1, Memory::host, true, by_columns});
    CHECK(same(get(A), first));
    const Sparse second = draw_values();
    A.set_values(values);
    CHECK(same(get(A), second));
}

TEST_CASE("blocks that do not fit their matrix are refused", "[formats]") {
    ON_EVERY_DEVICE;
    const std::vector<int> offsets{0, 1}, inside{0}, outside{1};
    const std::vector<double> values(4);
    using Arrays = BsrArrays<double>;
    CHECK_REFUSED("block_size is 0", to_device(device, Arrays{2, 2, 0, offsets, inside, values}));
    CHECK_REFUSED("multiples of the block size 2",
                  to_device(device, Arrays{2, 3, 2, offsets, inside, values}));
    CHECK_REFUSED("expected 9 for each",
                  to_device(device, Arrays{3, 3, 3, offsets, inside, values}));
    CHECK_REFUSED("col_indices[0] is 1",
                  to_device(device, Arrays{2, 2, 2, offsets, outside, values}));
    CHECK(to_device(device, Arrays{0, 4, 2, inside}).entries() == 0);
}

TEST_CASE("the block size is found, and is the default of amg and block Jacobi", "[formats]") {
    ON_EVERY_DEVICE;
    const int size = GENERATE(1, 3, 6);
    Sparse host = get(Mesh<double>{12, size}.csr());
    const Matrix<double> A = put<double>(device, host, GENERATE(Format::sliced, Format::csr));
    CHECK(A.block_size() == size);
    const Dense b = Random(161, false).block(host.rows(), 1);
    const auto agree = [&](const Operator<double>& M, const Operator<double>& N) {
        return distance(product(M, b), product(N, b)) == 0;
    };
    CHECK(agree(block_jacobi(A), block_jacobi(A, size > 1 ? size : 4)));
    CHECK(agree(amg(A), amg(A, {.unknowns_per_node = size})));
    CHECK(agree(amg(A), amg(A, {.unknowns_per_node = 1})) == (size == 1));

    CHECK(A.convert(Format::dense).block_size() == 1);
    host.prune([](Index i, Index j, Complex /*value*/) { return i != 40 || j != 41; });
    CHECK(put<double>(device, host).block_size() == 1);
}

}  // namespace
}  // namespace krylith::test
