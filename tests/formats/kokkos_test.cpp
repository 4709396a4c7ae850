#include <krylith/kokkos.hpp>

#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

template <class Data, class... Layout>
using HostView = Kokkos::View<Data, Layout..., Kokkos::HostSpace>;

TEMPLATE_TEST_CASE("Kokkos Views are multivectors in place", "[formats]", Kokkos::LayoutLeft,
                   Kokkos::LayoutRight) {
    const Device host = Device::host();
    const Kokkos::View<Kokkos::complex<double>**, TestType, Kokkos::HostSpace> block(
        Kokkos::view_alloc("block", Kokkos::AllowPadding), 1001, 3);
    block(1000, 1) = Kokkos::complex<double>(1, 2);
    scale(Complex(0, 1), as_view(host, block));
    CHECK(block(1000, 1) == Kokkos::complex<double>(-2, 1));

    fill(as_view(host, Kokkos::subview(block, Kokkos::ALL, 2)), 5);
    const typename decltype(block)::const_type readable = block;
    CHECK(norm(as_view(host, readable), Norm::one) == std::vector<double>{0, std::sqrt(5.0), 5005});
    if (Device::cuda_count() > 0) CHECK_REFUSED("Host space", as_view(Device::cuda(), block));
}

TEST_CASE("three Views are a CSR matrix in place, which keeps them alive", "[formats]") {
    const Device host = Device::host();
    const HostView<double*> values("values", 3);
    const HostView<std::size_t*> offsets("offsets", 3);
    HostView<int*> columns("columns", 3);
    offsets(1) = 2, offsets(2) = 3;
    columns(1) = 2, columns(2) = 1;
    values(0) = 1, values(1) = 2, values(2) = 3;

    const CsrMatrix<double> A = as_csr(host, 3, offsets, columns, values);
    CHECK(A.arrays().col_indices.data() == columns.data());
    CHECK_REFUSED("col_indices[1] is 2", as_csr(host, 2, offsets, columns, values));
    const HostView<double**, Kokkos::LayoutRight> strided("strided", 3, 2);
    CHECK_REFUSED("values has a stride of 2",
                  as_csr(host, 3, offsets, columns, Kokkos::subview(strided, Kokkos::ALL, 0)));
    columns = HostView<int*>("repeated", 3);
    CHECK_REFUSED("repeats a column", as_csr(host, 3, offsets, columns, values));

    values(2) = 4;
    CHECK(distance(product(A, column({1, 10, 100})), column({201, 40})) == 0);
    CHECK_REFUSED("borrows", A.set_values(std::vector<double>(3)));
}

}  // namespace
}  // namespace krylith::test
