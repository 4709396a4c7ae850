#pragma once

#include <Kokkos_Core.hpp>

#include <krylith/formats.hpp>

// Kokkos Views in place, without a copy. For Views in CUDA space, make the `Device` on the stream
// of their execution space, or fence before and synchronize after.
namespace krylith {

namespace detail {

template <class Value>
struct StandardScalar {
    using type = Value;
};
template <class R>
struct StandardScalar<Kokkos::complex<R>> {
    using type = std::complex<R>;
};
template <class Value>
struct StandardScalar<const Value> {
    using type = const typename StandardScalar<Value>::type;
};

template <class V>
void require_kokkos_space(const char* argument, const Device& device) {
    using Space = typename V::memory_space;
    const bool on_host = Kokkos::SpaceAccessibility<Kokkos::HostSpace, Space>::accessible;
    const bool fits = device.is_cuda() ? !std::is_same_v<Space, Kokkos::HostSpace> : on_host;
    if (!fits)
        refuse(argument, " is in Kokkos' ", Space::name(), " space, which ", device.name(),
               " cannot reach");
}

template <class Item, class V>
const Item* contiguous_data(const char* argument, const Device& device, const V& view) {
    static_assert(V::rank == 1, "CSR arrays are Views of rank 1");
    require_kokkos_space<V>(argument, device);
    if (view.extent(0) > 1 && view.stride(0) != 1)
        refuse(argument, " has a stride of ", view.stride(0), "; expected 1");
    return reinterpret_cast<const Item*>(view.data());
}

template <class V>
Indices kokkos_indices(const char* argument, const Device& device, const V& view) {
    using Signed = std::make_signed_t<typename V::non_const_value_type>;
    return {contiguous_data<Signed>(argument, device, view), static_cast<Index>(view.extent(0))};
}

}  // namespace detail

/// A View of rank 1 or 2, in `LayoutLeft`, `LayoutRight` or `LayoutStride`. It must outlive its
/// use.
template <class V>
requires Kokkos::is_view<V>::value auto as_view(const Device& device, const V& view) {
    using Element = typename detail::StandardScalar<typename V::value_type>::type;
    using Layout = typename V::array_layout;
    static_assert(V::rank == 1 || V::rank == 2, "a multivector is a View of rank 1 or 2");
    static_assert(std::is_same_v<Layout, Kokkos::LayoutLeft> ||
                      std::is_same_v<Layout, Kokkos::LayoutRight> ||
                      std::is_same_v<Layout, Kokkos::LayoutStride>,
                  "a multivector needs a layout with strides");
    detail::require_kokkos_space<V>("as_view: the View", device);
    return View<Element>(device, reinterpret_cast<Element*>(view.data()), view.extent(0),
                         view.extent(1), view.stride(0), V::rank == 2 ? view.stride(1) : 0);
}

/// A matrix over the three Views of compressed rows, which it keeps alive: see `CsrMatrix::borrow`.
template <class Offsets, class Columns, class Values>
requires Kokkos::is_view<Values>::value auto as_csr(const Device& device, Index cols,
                                                    const Offsets& row_offsets,
                                                    const Columns& col_indices,
                                                    const Values& values) {
    using T = typename detail::StandardScalar<typename Values::non_const_value_type>::type;
    const CsrArrays<T> arrays{
        static_cast<Index>(row_offsets.extent(0)) - 1,
        cols,
        detail::kokkos_indices("row_offsets", device, row_offsets),
        detail::kokkos_indices("col_indices", device, col_indices),
        {detail::contiguous_data<T>("values", device, values), values.extent(0)},
        0,
        Memory::device};
    return CsrMatrix<T>::borrow(
        device, arrays,
        std::make_shared<std::tuple<Offsets, Columns, Values>>(row_offsets, col_indices, values));
}

}  // namespace krylith
