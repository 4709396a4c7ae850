#include "device/cuda/handle.hpp"
#include "formats/dense/products.hpp"

namespace krylith::detail {
namespace {

template <class Value, class Gemv, class Gemm>
void multiply_as(Gemv gemv, Gemm gemm, cublasHandle_t handle, const Footprint& a,
                 const VendorProduct& p) {
    constexpr cublasOperation_t operations[] = {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C};
    const cublasOperation_t op = operations[static_cast<int>(p.op)];
    const auto in = [](const void* data) { return static_cast<const Value*>(data); };
    auto* y = static_cast<Value*>(p.y);
    if (p.columns == 1) {
        return cuda::check(gemv(handle, op, a.rows, a.cols, in(p.alpha), in(a.data), a.col_stride,
                                in(p.x), 1, in(p.beta), y, 1),
                           "cuBLAS gemv");
    }
    const bool plain = p.op == Op::none;
    cuda::check(
        gemm(handle, op, CUBLAS_OP_N, plain ? a.rows : a.cols, p.columns, plain ? a.cols : a.rows,
             in(p.alpha), in(a.data), a.col_stride, in(p.x), p.x_ld, in(p.beta), y, p.y_ld),
        "cuBLAS gemm");
}

}  // namespace

void start_cublas(const Device& device) { cuda::cublas(device); }

void multiply_by_cublas(const Device& device, const Footprint& a, const VendorProduct& product) {
    const CurrentGpu current(device.ordinal());
    cublasHandle_t handle = cuda::cublas(device);
    if (product.device_scalars) {
        cuda::check(KRYLITH_VENDOR(cublasSetPointerMode)(handle, CUBLAS_POINTER_MODE_DEVICE),
                    "cublasSetPointerMode");
    }
    switch (product.type) {
        case VendorProduct::Type::real32:
            return multiply_as<float>(KRYLITH_VENDOR(cublasSgemv_64),
                                      KRYLITH_VENDOR(cublasSgemm_64), handle, a, product);
        case VendorProduct::Type::real64:
            return multiply_as<double>(KRYLITH_VENDOR(cublasDgemv_64),
                                       KRYLITH_VENDOR(cublasDgemm_64), handle, a, product);
        case VendorProduct::Type::complex32:
            return multiply_as<cuComplex>(KRYLITH_VENDOR(cublasCgemv_64),
                                          KRYLITH_VENDOR(cublasCgemm_64), handle, a, product);
        case VendorProduct::Type::complex64:
            return multiply_as<cuDoubleComplex>(KRYLITH_VENDOR(cublasZgemv_64),
                                                KRYLITH_VENDOR(cublasZgemm_64), handle, a, product);
    }
}

}  // namespace krylith::detail
