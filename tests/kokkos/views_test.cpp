#include <krylith/algebra.hpp>
#include <krylith/kokkos.hpp>

#include "tests/support/catch.hpp"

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
    scale(std::complex<double>(0, 1), as_view(host, block));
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
    const HostView<double*> x("x", 3), y("y", 2);
    x(0) = 1, x(1) = 10, x(2) = 100;
    A.apply(as_view(host, x), as_view(host, y));
    CHECK((y(0) == 201 && y(1) == 40));
    CHECK_REFUSED("borrows", A.set_values(std::vector<double>(3)));
}

TEST_CASE("our vectors are Kokkos Views in place", "[formats]") {
    const Device device = device_of();
    MultiVector<std::complex<double>> vectors(device, 5, 3);
    Kokkos::deep_copy(as_kokkos_vector(vectors.column(2)), Kokkos::complex<double>(3, 4));
    CHECK(norm(vectors, Norm::one) == std::vector<double>{0, 0, 25});
    const auto block = as_kokkos(vectors.view().transposed());
    CHECK((block.extent(0) == 3 && block.extent(1) == 5));
    CHECK(norm(as_view(device, block), Norm::one) == std::vector<double>(5, 5));
    CHECK_REFUSED("has 3 columns", as_kokkos_vector(vectors.view()));
    if (device.is_cuda())
        CHECK_REFUSED("cannot reach", as_kokkos<Kokkos::DefaultHostExecutionSpace>(vectors.view()));
}

template <class Item>
Kokkos::View<Item*> on_device(std::vector<Item> items) {
    Kokkos::View<Item*> view("items", items.size());
    Kokkos::deep_copy(view, HostView<Item*>(items.data(), items.size()));
    return view;
}

TEST_CASE("compressed rows in any order are copied to the fast format", "[formats]") {
    const Device device = device_of();
    const auto offsets = on_device<std::size_t>({0, 3, 4});
    const auto columns = on_device<int>({2, 0, 2, 1});
    const auto values = on_device<double>({1, 2, 4, 8});
    const auto mirror = [](const auto& view) {
        return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), view);
    };
    for (const Matrix<double>& A :
         {to_device(device, 3, offsets, columns, values),
          to_device(device, 3, mirror(offsets), mirror(columns), mirror(values))}) {
        CHECK(A.format() == Format::sliced);
        CHECK(A.to_host().values == std::vector<double>{2, 5, 8});
        set_values(A, on_device<double>({10, 20, 40, 80}));
        CHECK(A.to_host().values == std::vector<double>{20, 50, 80});
    }
    CHECK_REFUSED("col_indices[0] is 2", to_device(device, 2, offsets, columns, values));
}

}  // namespace
}  // namespace krylith::test
