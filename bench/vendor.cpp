#include "bench/vendor.hpp"

#include <krylith/cuda_libraries.hpp>

namespace krylith::bench {

using cuda::check;

namespace {

auto record_event(const Device& device) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "cudaEventCreate");
    std::shared_ptr<CUevent_st> owner(event, cudaEventDestroy);
    check(cudaEventRecord(event, cuda::stream(device)), "cudaEventRecord");
    return owner;
}

template <Scalar T>
constexpr auto blas_for() {
    if constexpr (std::same_as<T, float>)
        return std::make_tuple(float{}, KRYLITH_VENDOR(cublasSgemv), KRYLITH_VENDOR(cublasSgemm));
    if constexpr (std::same_as<T, double>)
        return std::make_tuple(double{}, KRYLITH_VENDOR(cublasDgemv), KRYLITH_VENDOR(cublasDgemm));
    if constexpr (std::same_as<T, std::complex<float>>)
        return std::make_tuple(cuComplex{}, KRYLITH_VENDOR(cublasCgemv),
                               KRYLITH_VENDOR(cublasCgemm));
    if constexpr (std::same_as<T, std::complex<double>>)
        return std::make_tuple(cuDoubleComplex{}, KRYLITH_VENDOR(cublasZgemv),
                               KRYLITH_VENDOR(cublasZgemm));
}

template <Scalar T>
void multiply_by_cublas(cublasHandle_t handle, Op op, const View<const T>& a,
                        const View<const T>& x, const View<T>& y) {
    const auto [sample, gemv, gemm] = blas_for<T>();
    using Value = std::remove_const_t<decltype(sample)>;
    const auto in = [](const T* data) { return reinterpret_cast<const Value*>(data); };
    const auto size = [](Index count) { return static_cast<int>(count); };
    alignas(16) const T one = 1, zero = 0;
    auto* out = reinterpret_cast<Value*>(y.data());
    const cublasOperation_t operation = op == Op::none        ? CUBLAS_OP_N
                                        : op == Op::transpose ? CUBLAS_OP_T
                                                              : CUBLAS_OP_C;
    if (x.cols() == 1) {
        check(gemv(handle, operation, size(a.rows()), size(a.cols()), in(&one), in(a.data()),
                   size(a.col_stride()), in(x.data()), 1, in(&zero), out, 1),
              "gemv");
    } else {
        check(gemm(handle, operation, CUBLAS_OP_N, size(y.rows()), size(y.cols()), size(x.rows()),
                   in(&one), in(a.data()), size(a.col_stride()), in(x.data()), size(x.col_stride()),
                   in(&zero), out, size(y.col_stride())),
              "gemm");
    }
}

}  // namespace

double microseconds_by_events(const Device& device, const std::function<void()>& work) {
    check(cudaSetDevice(device.ordinal()), "cudaSetDevice");
    const auto start = record_event(device);
    work();
    const auto end = record_event(device);
    device.synchronize();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "cudaEventElapsedTime");
    return 1e3 * milliseconds;
}

double gpu_cache_bytes(const Device& device) {
    int bytes = 0;
    check(cudaDeviceGetAttribute(&bytes, cudaDevAttrL2CacheSize, device.ordinal()),
          "cudaDeviceGetAttribute");
    return bytes;
}

void cublas_dot(const View<const double>& columns, const View<double>& result) {
    cublasHandle_t handle = cuda::cublas(columns.device());
    check(KRYLITH_VENDOR(cublasSetPointerMode)(handle, CUBLAS_POINTER_MODE_DEVICE),
          "cublasSetPointerMode");
    check(KRYLITH_VENDOR(cublasDdot)(handle, static_cast<int>(columns.rows()), columns.data(), 1,
                                     columns.column(1).data(), 1, result.data()),
          "cublasDdot");
}

double plain_upload_seconds(const Device& device,
                            const std::vector<std::span<const std::byte>>& arrays) {
    double seconds = 0;
    for (const auto& array : arrays) {
        MultiVector<float> target(device, std::ssize(array) / 4 + 1);
        seconds += wall_seconds(device, [&] {
            check(cudaMemcpy(target.data(), array.data(), array.size(), cudaMemcpyHostToDevice),
                  "cudaMemcpy");
            check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
        });
    }
    return seconds;
}

template <Scalar T>
Contender<T> cublas_contender(const DenseMatrix<T>& A, Op op, Index columns) {
    return {columns == 1 ? "cublas gemv" : "cublas gemm", Role::baseline,
            [=](const View<const T>& x, const View<T>& y) {
                cublasHandle_t handle = cuda::cublas(A.device());
                return ReadyProduct<T>{
                    [=, a = A.view()] { multiply_by_cublas(handle, op, a, x, y); },
                    static_cast<Index>(A.stored_bytes())};
            }};
}

#define KRYLITH_INSTANTIATE(T) \
    template Contender<T> cublas_contender(const DenseMatrix<T>&, Op, Index);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::bench
