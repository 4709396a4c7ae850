#include "formats/sparse/triple_product.hpp"

#include "formats/matrix_impl.hpp"
#include "formats/sparse/host_spgemm.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

template <class T>
detail::Csr<T> csr_of(const Device& device, const Sparse& A) {
    return detail::storage_of(put<T>(device, A, Format::csr)).csr();
}

template <class T>
void check_product(std::optional<detail::Csr<T>> found, const Sparse& expected) {
    REQUIRE(found);
    const Sparse own = get(Matrix<T>(detail::make_csr(std::move(*found))));
    REQUIRE(own.nonZeros() == expected.nonZeros());
    CHECK(std::equal(own.innerIndexPtr(), own.innerIndexPtr() + own.nonZeros(),
                     expected.innerIndexPtr()));
    CHECK(Sparse(own - expected).norm() <= 20 * epsilon<T> * expected.norm());
}

TEMPLATE_TEST_CASE("R A P in one pass equals Eigen's, for first and for new values", "[kernels]",
                   double, std::complex<float>) {
    using T = TestType;
    const Device device = Device::best();
    Random random(150, is_complex<T>);
    struct Case {
        const char* name;
        Index coarse, fine;
        double of_r, of_a, of_p;
    };
    for (const auto& [name, coarse, fine, of_r, of_a, of_p] :
         {Case{"short and empty rows, in groups", 203, 400, 2, 3, 1.5},
          Case{"rows of R A that fill their table several times", 7, 1500, 70, 20, 3}}) {
        CAPTURE(name);
        const auto columns = static_cast<double>(fine);
        const Sparse R = random.matrix(coarse, fine, of_r / columns),
                     A = random.matrix(fine, fine, of_a / columns),
                     P = random.matrix(fine, 60, of_p / 60);
        const auto r = csr_of<T>(device, R), a = csr_of<T>(device, A), p = csr_of<T>(device, P);
        auto product = detail::TripleProduct<T>::plan(r, a, p);
        REQUIRE(product);
        const Sparse expected = R * A * P;
        CHECK_FALSE(product->multiply(r, a, p, expected.nonZeros() - 1));
        check_product<T>(product->multiply(r, a, p, expected.nonZeros()), expected);
        const Sparse squares = A.cwiseProduct(A);
        check_product<T>(product->multiply(r, csr_of<T>(device, squares), p, INT64_MAX),
                         R * squares * P);
    }
}

TEST_CASE("rows that the sample has missed get larger tables, or none", "[kernels]") {
    const Device device = Device::best();
    constexpr int rows = 9000;
    for (const int length : {600, 900}) {
        // The ten long rows also outgrow the room that the sample suggests for the result.
        std::vector<Eigen::Triplet<Complex>> ones, entries;
        for (int i = 0; i < rows; ++i) ones.emplace_back(i, i, 1);
        for (int i = 0; i < rows; ++i) {
            for (int j = 0; j < (i % 900 == 1 ? length : 1); ++j)
                entries.emplace_back(i, (i + j) % rows, 1 + j);
        }
        const Sparse P = sparse(rows, rows, entries);
        const auto identity = csr_of<double>(device, sparse(rows, rows, ones)),
                   p = csr_of<double>(device, P);
        auto product = detail::TripleProduct<double>::plan(identity, identity, p);
        REQUIRE(product);
        auto found = product->multiply(identity, identity, p, INT64_MAX);
        if (length == 900) {
            CHECK_FALSE(found);
        } else {
            check_product<double>(std::move(found), P);
        }
    }
}

TEST_CASE("R A P on the host equals Eigen's, and keeps to its limits", "[formats]") {
    const Device device = Device::host();
    Random random(151, true);
    const Sparse R = random.matrix(90, 900, 0.01), A = random.matrix(900, 900, 0.06),
                 P = random.matrix(900, 70, 0.002), expected = R * A * P;
    const Index between = Sparse(R * A).nonZeros();
    Index middle = 0;
    const auto product = [&](Index most_middle, Index most_entries) {
        return detail::HostSpgemm<Complex>::triple(
            csr_of<Complex>(device, R), csr_of<Complex>(device, A), csr_of<Complex>(device, P),
            most_middle, most_entries, middle);
    };
    check_product<Complex>(product(between, expected.nonZeros()), expected);
    CHECK(middle == between);
    CHECK_FALSE(product(between - 1, INT64_MAX));
    CHECK_FALSE(product(INT64_MAX, expected.nonZeros() - 1));

    using View = detail::CsrView<Complex>;
    const Sparse squares = A.cwiseProduct(A);
    auto kept = csr_of<Complex>(device, expected);
    detail::HostSpgemm<Complex>::fill_triple(View(csr_of<Complex>(device, R)),
                                             View(csr_of<Complex>(device, squares)),
                                             View(csr_of<Complex>(device, P)), View(kept));
    check_product<Complex>(std::move(kept), R * squares * P);
}

}  // namespace
}  // namespace krylith::test
