#include <krylith/multivector.hpp>

#include <krylith/kernels/runtime.hpp>

namespace krylith {
namespace {

/// Columns start on whole cache lines; short ones keep just the 16 bytes that cuSPARSE needs.
Index pitch_for(Index rows, Index cols, Index element_bytes) {
    if (rows < 0 || cols < 0) {
        detail::refuse("the shape is ", rows, " x ", cols, "; expected sizes of 0 or more");
    }
    const Index alignment = detail::checked_product(rows, element_bytes) >= 256 ? 256 : 16;
    const Index unit = alignment / element_bytes;
    return detail::ceil_div(rows, unit) * unit;
}

}  // namespace

template <Scalar T>
MultiVector<T>::MultiVector(const Device& device, Index rows, Index cols)
    : rows_(rows),
      cols_(cols),
      pitch_(pitch_for(rows, cols, sizeof(T))),
      buffer_(device, detail::checked_product(pitch_, cols), sizeof(T)) {
    detail::clear(device, buffer_.data(), buffer_.bytes());
}

KRYLITH_INSTANTIATE_CLASS(MultiVector);

}  // namespace krylith
