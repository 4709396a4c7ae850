#pragma once

#include "formats/vendor/vendor_matrix.hpp"

namespace krylith::detail {

template <Scalar T>
void multiply_dense_on_host(const View<const T>& a, const Product<T>& product);

void start_cublas(const Device& device);
/// gemv for one column, gemm for more.
void multiply_by_cublas(const Device& device, const Footprint& a, const VendorProduct& product);

}  // namespace krylith::detail
