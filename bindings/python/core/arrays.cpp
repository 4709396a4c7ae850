#include "bindings/python/core/arrays.hpp"

namespace krylith::python {

bool Layout::lies_on_gpu(const Device& device, int type, int ordinal) {
    if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return false;
    if (type != nb::device::cuda::value && type != nb::device::cuda_managed::value)
        detail::refuse("an array has DLPack's device type ", type, "; expected the CPU or CUDA");
    if (ordinal != device.ordinal())
        detail::refuse("an array is on cuda:", ordinal, "; expected it on ", device.name(),
                       device.is_cuda() ? " or the host" : "");
    return true;
}

int Layout::scalar() const {
    for (int number = 0; number < 4; ++number) {
        if (with_scalar(number, [&]<Scalar T>() { return dtype == nb::dtype<T>(); })) return number;
    }
    throw nb::type_error(
        "an array has neither a real nor a complex dtype of single or double precision");
}

void Layout::require_contiguous() const {
    if (cols != 1 || (rows > 1 && row_stride != 1))
        detail::refuse("an array of a sparse matrix has gaps; expected a contiguous one");
}

Indices Layout::indices() const {
    require_contiguous();
    if (dtype == nb::dtype<std::int32_t>()) return {static_cast<const std::int32_t*>(data), rows};
    if (dtype == nb::dtype<std::int64_t>()) return {static_cast<const std::int64_t*>(data), rows};
    throw nb::type_error("the indices of a sparse matrix are neither int32 nor int64");
}

template <Scalar T>
void transfer(const View<const T>& from, const View<T>& to) {
    if (from.device() == to.device()) return copy(from, to);
    if (from.rows() == 0 || from.cols() == 0) return;
    const View<const T> host = to.device().is_cuda() ? from : View<const T>(to);
    if (!detail::is_column_major(host)) {
        if (detail::is_column_major(host.transposed()))
            return transfer(from.transposed(), to.transposed());
        MultiVector<T> packed = zeros_like(host);
        transfer<T>(from, packed);
        return transfer<T>(packed, to);
    }
    if (to.device().is_cuda()) return upload(from.data(), from.col_stride(), to);
    download(from, to.data(), to.col_stride());
}

template <Scalar T>
Fresh<T>::Fresh(const DevicePointer& owner, bool on_gpu, Index rows, Index cols)
    : owner(owner),
      rows(rows),
      cols(cols),
      memory(std::make_shared<MultiVector<T>>(on_gpu ? owner->device : owner->host, rows * cols)) {}

template <Scalar T>
Exported Fresh<T>::exported(std::size_t ndim) const {
    const nb::capsule keeper(new Fresh(*this),
                             [](void* self) noexcept { delete static_cast<Fresh*>(self); });
    const std::size_t shape[] = {static_cast<std::size_t>(rows), static_cast<std::size_t>(cols)};
    const Device& device = memory->device();
    return {memory->data(),
            ndim,
            shape,
            keeper,
            nullptr,
            nb::dtype<T>(),
            device.is_cuda() ? nb::device::cuda::value : nb::device::cpu::value,
            std::max(device.ordinal(), 0)};
}

#define KRYLITH_INSTANTIATE(T)                                    \
    template void transfer(const View<const T>&, const View<T>&); \
    template struct Fresh<T>;
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::python
