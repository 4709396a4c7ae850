#pragma once

#include <nanobind/ndarray.h>
#include <nanobind/stl/complex.h>

#include "bindings/python/core/devices.hpp"

namespace krylith::python {

using Input = nb::ndarray<nb::ro>;
using Output = nb::ndarray<>;
/// Goes to Python as an object with `__dlpack__`.
using Exported = nb::ndarray<nb::array_api>;

/// A DLPack array of one or two dimensions, checked against the device that will work on it.
struct Layout {
    template <class Array>
    Layout(const SharedDevice& device, const Array& array)
        : data(const_cast<void*>(array.data())), dtype(array.dtype()) {
        const std::size_t ndim = array.ndim();
        if (ndim < 1 || ndim > 2)
            detail::refuse("an array has ", ndim, " dimensions; expected 1 or 2");
        rows = static_cast<Index>(array.shape(0));
        cols = ndim == 2 ? static_cast<Index>(array.shape(1)) : 1;
        row_stride = array.stride(0);
        col_stride = ndim == 2 ? array.stride(1) : rows;
        on_gpu = lies_on_gpu(device.device, array.device_type(), array.device_id());
    }

    /// As `scalar_number` counts.
    int scalar() const;
    Indices indices() const;
    Memory memory() const { return on_gpu ? Memory::device : Memory::host; }

    template <class Element>
    View<Element> view(const SharedDevice& device) const {
        if (dtype != nb::dtype<std::remove_const_t<Element>>())
            throw nb::type_error("the arrays have different dtypes");
        return {on_gpu ? device.device : device.host,
                static_cast<Element*>(data),
                rows,
                cols,
                row_stride,
                col_stride};
    }
    template <Scalar T>
    std::span<const T> values(const SharedDevice& device) const {
        require_contiguous();
        return {view<const T>(device).data(), static_cast<std::size_t>(rows)};
    }

    void* data;
    nb::dlpack::dtype dtype;
    Index rows, cols, row_stride, col_stride;
    bool on_gpu;

private:
    static bool lies_on_gpu(const Device& device, int type, int ordinal);
    void require_contiguous() const;
};

/// to = from, where either may be on the host and the other on a GPU.
template <Scalar T>
void transfer(const View<const T>& from, const View<T>& to);

/// The caller's array as a view on the device: itself, or for host memory under a GPU, a copy.
template <class Element>
class Operand {
    using T = std::remove_const_t<Element>;

public:
    Operand(const SharedDevice& device, const Layout& array, bool is_read = true)
        : given_(array.view<Element>(device)) {
        if (given_.device() == device.device) return;
        copy_.emplace(device.device, given_.rows(), given_.cols());
        if (is_read) transfer<T>(given_, *copy_);
    }
    View<Element> view() { return copy_ ? View<Element>(copy_->view()) : given_; }
    void write_back() const {
        if (copy_) transfer<T>(*copy_, given_);
    }

private:
    View<Element> given_;
    std::optional<MultiVector<T>> copy_;
};

/// A new array without gaps, in C order, on the device or the host. Made during a `Turn`, and
/// complete when `exported` is called, with the GIL.
template <Scalar T>
struct Fresh {
    Fresh(const DevicePointer& owner, bool on_gpu, Index rows, Index cols);
    View<T> view() const { return {memory->device(), memory->data(), rows, cols, cols, 1}; }
    Exported exported(std::size_t ndim) const;

    DevicePointer owner;
    Index rows, cols;
    std::shared_ptr<MultiVector<T>> memory;
};

template <Scalar T>
Fresh<T> fresh_copy(const DevicePointer& owner, bool on_gpu, const View<const T>& x) {
    Fresh<T> fresh(owner, on_gpu, x.rows(), x.cols());
    transfer(x, fresh.view());
    owner->device.synchronize();
    return fresh;
}

template <class Item>
nb::object to_numpy(std::vector<Item> items) {
    auto* kept = new std::vector<Item>(std::move(items));
    const nb::capsule keeper(kept,
                             [](void* p) noexcept { delete static_cast<std::vector<Item>*>(p); });
    return nb::cast(nb::ndarray<nb::numpy, Item>(kept->data(), {kept->size()}, keeper));
}

}  // namespace krylith::python
