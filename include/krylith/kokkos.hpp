#pragma once

#include <Kokkos_Core.hpp>

#include <krylith/compose.hpp>
#include <krylith/formats.hpp>

// Between Kokkos' execution spaces and Views, and our devices, vectors and matrices.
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

template <class Value>
struct KokkosScalar {
    using type = Value;
};
template <class R>
struct KokkosScalar<std::complex<R>> {
    using type = Kokkos::complex<R>;
};
template <class Value>
struct KokkosScalar<const Value> {
    using type = const typename KokkosScalar<Value>::type;
};

template <class V>
inline constexpr bool host_reaches =
    Kokkos::SpaceAccessibility<Kokkos::HostSpace, typename V::memory_space>::accessible;

template <class V>
void require_kokkos_space(const char* argument, const Device& device) {
    using Space = typename V::memory_space;
    const bool fits =
        device.is_cuda() ? !std::is_same_v<Space, Kokkos::HostSpace> : host_reaches<V>;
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

template <class Values>
using ScalarOfValues = typename StandardScalar<typename Values::non_const_value_type>::type;

template <class Values>
std::span<const ScalarOfValues<Values>> kokkos_values(const Device& device, const Values& values) {
    return {contiguous_data<ScalarOfValues<Values>>("values", device, values), values.extent(0)};
}

/// Where Views that are to be copied to `device` are read.
template <class V>
Device source_of(const Device& device) {
    return std::is_same_v<typename V::memory_space, Kokkos::HostSpace> && device.is_cuda()
               ? Device::host()
               : device;
}

template <class Offsets, class Columns, class Values>
CsrArrays<ScalarOfValues<Values>> kokkos_arrays(const Device& device, Index cols,
                                                const Offsets& row_offsets,
                                                const Columns& col_indices, const Values& values) {
    if (row_offsets.extent(0) == 0) refuse("row_offsets is empty; expected one more than the rows");
    return {static_cast<Index>(row_offsets.extent(0)) - 1,
            cols,
            kokkos_indices("row_offsets", device, row_offsets),
            kokkos_indices("col_indices", device, col_indices),
            kokkos_values(device, values),
            0,
            Memory::device};
}

/// The elements of one of our views, as those of a View in `Space`.
template <class Space, class Element>
auto* kokkos_data(const View<Element>& view) {
    using Value = typename KokkosScalar<Element>::type;
    if (view.device().is_cuda() == Kokkos::SpaceAccessibility<Space, Kokkos::HostSpace>::accessible)
        refuse("as_kokkos: the view is on ", view.device().name(), ", which Kokkos' ",
               Space::name(), " space cannot reach");
    if (reinterpret_cast<std::uintptr_t>(view.data()) % alignof(Value) != 0)
        refuse("as_kokkos: the view is not aligned to the ", alignof(Value),
               " bytes that Kokkos expects");
    return reinterpret_cast<Value*>(view.data());
}

}  // namespace detail

/// The device whose work is ordered with that of an execution space, so that no fence is needed.
/// Equal spaces give equal devices. It and its objects must be gone before Kokkos is finalized.
template <class Space = Kokkos::DefaultExecutionSpace>
requires Kokkos::is_execution_space<Space>::value Device device_of(const Space& space = Space()) {
    if constexpr (requires { space.cuda_stream(); }) {
        return detail::Devices::of_stream(space.cuda_device(), space.cuda_stream(),
                                          std::make_shared<const Space>(space));
    } else {
        static_assert(Kokkos::SpaceAccessibility<Space, Kokkos::HostSpace>::accessible,
                      "Krylith runs on CUDA and on the host");
        return Device::host();
    }
}

/// Views that own nothing, over our vectors: of one contiguous column, and of any block.
template <class Element, class Space = Kokkos::DefaultExecutionSpace>
using KokkosVector =
    Kokkos::View<typename detail::KokkosScalar<Element>::type*, typename Space::memory_space,
                 Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
template <class Element, class Space = Kokkos::DefaultExecutionSpace>
using KokkosBlock =
    Kokkos::View<typename detail::KokkosScalar<Element>::type**, Kokkos::LayoutStride,
                 typename Space::memory_space, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

template <class Space = Kokkos::DefaultExecutionSpace, class Element>
KokkosBlock<Element, Space> as_kokkos(const View<Element>& view) {
    // Kokkos takes a stride of 0 for an empty View.
    const Kokkos::LayoutStride layout(view.rows(), std::max<Index>(view.row_stride(), 1),
                                      view.cols(), std::max<Index>(view.col_stride(), 1));
    return KokkosBlock<Element, Space>(detail::kokkos_data<Space>(view), layout);
}

template <class Space = Kokkos::DefaultExecutionSpace, class Element>
KokkosVector<Element, Space> as_kokkos_vector(const View<Element>& view) {
    if (view.cols() != 1 || (view.rows() > 1 && view.row_stride() != 1))
        detail::refuse("as_kokkos_vector: the view has ", view.cols(),
                       " columns and a row stride of ", view.row_stride(), "; expected 1 and 1");
    return KokkosVector<Element, Space>(detail::kokkos_data<Space>(view), view.rows());
}

/// For `make_operator`: calls `product(x, y)` with each column as a `KokkosVector`.
template <Scalar T, class Space = Kokkos::DefaultExecutionSpace, class Function>
ProductFunction<T> on_kokkos_vectors(Function product) {
    return [product = std::move(product)](const View<const T>& x, const View<T>& y) {
        for (Index j = 0; j < x.cols(); ++j)
            product(as_kokkos_vector<Space>(x.column(j)), as_kokkos_vector<Space>(y.column(j)));
    };
}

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
    return CsrMatrix<detail::ScalarOfValues<Values>>::borrow(
        device, detail::kokkos_arrays(device, cols, row_offsets, col_indices, values),
        std::make_shared<std::tuple<Offsets, Columns, Values>>(row_offsets, col_indices, values));
}

/// A copy of compressed rows, by default in the fast format. A row's entries may come in any order,
/// and those of one column are summed. Views in the host's space serve a GPU too.
template <class Offsets, class Columns, class Values>
requires Kokkos::is_view<Values>::value Matrix<detail::ScalarOfValues<Values>> to_device(
    const Device& device, Index cols, const Offsets& row_offsets, const Columns& col_indices,
    const Values& values, Format format = Format::automatic) {
    const Device source = detail::source_of<Values>(device);
    auto arrays = detail::kokkos_arrays(source, cols, row_offsets, col_indices, values);
    if (!source.is_cuda()) arrays.memory = Memory::host;
    return {device, arrays, format};
}

/// New values for such a copy, in the order of the View that it was made from.
template <class Values>
requires Kokkos::is_view<Values>::value void set_values(
    const Matrix<detail::ScalarOfValues<Values>>& A, const Values& values) {
    const Device source = detail::source_of<Values>(A.device());
    A.set_values(detail::kokkos_values(source, values),
                 source.is_cuda() ? Memory::device : Memory::host);
}

}  // namespace krylith
