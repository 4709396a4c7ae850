#include "cli/bench/dense_vendor.hpp"

#include <cublasXt.h>

#include <krylith/cuda_libraries.hpp>
#include <krylith/kernels/array.hpp>

#include "cli/settings.hpp"

namespace krylith::cli {

using cuda::check;

namespace {

template <Scalar T, class... Choices>
auto pick(Choices... s_d_c_z) {
    return std::get<2 * is_complex<T> + (sizeof(Real<T>) == 8)>(std::tuple(s_d_c_z...));
}

}  // namespace

std::shared_ptr<void> allocate_pinned(std::size_t bytes) {
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable), "cudaHostAlloc");
    return {memory, cudaFreeHost};
}

std::function<void()> cublas_batched_lu(const View<double>& matrices, const View<double>& b) {
    const Device& device = b.device();
    const auto order = static_cast<int>(b.rows()), count = static_cast<int>(b.cols());
    std::vector<double*> columns;
    for (const View<double>* view : {&matrices, &b}) {
        for (Index k = 0; k < count; ++k) columns.push_back(view->data() + k * view->col_stride());
    }
    const auto addresses = std::make_shared<kernels::Array<double*>>(device, columns);
    const auto pivots = std::make_shared<kernels::Array<int>>(device, Index{order + 1} * count);
    return [=] {
        int bad_argument = 0;
        check(KRYLITH_VENDOR(cublasDgetrfBatched)(cuda::cublas(device), order, addresses->data(),
                                                  order, pivots->data(),
                                                  pivots->data() + Index{order} * count, count),
              "cublasDgetrfBatched");
        check(KRYLITH_VENDOR(cublasDgetrsBatched)(
                  cuda::cublas(device), CUBLAS_OP_N, order, 1, addresses->data(), order,
                  pivots->data(), addresses->data() + count, order, &bad_argument, count),
              "cublasDgetrsBatched");
    };
}

double free_bytes_of(const Device& device) {
    std::size_t free = 0, total = 0;
    check(cudaSetDevice(device.ordinal()), "cudaSetDevice");
    check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    return static_cast<double>(free);
}

template <Scalar T>
std::function<void(Index, bool)> DenseVendor<T>::cublas_xt(const Device& device, bool symmetric,
                                                           const HostDense<T>& A,
                                                           const HostDense<T>& B,
                                                           const HostDense<T>& C) {
    cublasXtHandle_t created = nullptr;
    check(KRYLITH_VENDOR(cublasXtCreate)(&created), "cublasXtCreate");
    const std::shared_ptr<cublasXtContext> handle(created, KRYLITH_VENDOR(cublasXtDestroy));
    int ordinal = device.ordinal();
    check(KRYLITH_VENDOR(cublasXtDeviceSelect)(created, 1, &ordinal), "cublasXtDeviceSelect");
    return [=](Index tile, bool pins) {
        using Value = decltype(pick<T>(float{}, double{}, cuComplex{}, cuDoubleComplex{}));
        const auto at = [](T* data) { return reinterpret_cast<Value*>(data); };
        alignas(16) T one = 1, zero = 0;
        check(KRYLITH_VENDOR(cublasXtSetBlockDim)(handle.get(), static_cast<int>(tile)),
              "cublasXtSetBlockDim");
        check(KRYLITH_VENDOR(cublasXtSetPinningMemMode)(
                  handle.get(), pins ? CUBLASXT_PINNING_ENABLED : CUBLASXT_PINNING_DISABLED),
              "cublasXtSetPinningMemMode");
        if (symmetric) {
            check(pick<T>(KRYLITH_VENDOR(cublasXtSsymm), KRYLITH_VENDOR(cublasXtDsymm),
                          KRYLITH_VENDOR(cublasXtCsymm), KRYLITH_VENDOR(cublasXtZsymm))(
                      handle.get(), CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, C.rows(), C.cols(),
                      at(&one), at(A.data()), A.rows(), at(B.data()), B.rows(), at(&zero),
                      at(C.data()), C.rows()),
                  "cublasXt symm");
        } else {
            check(pick<T>(KRYLITH_VENDOR(cublasXtSgemm), KRYLITH_VENDOR(cublasXtDgemm),
                          KRYLITH_VENDOR(cublasXtCgemm), KRYLITH_VENDOR(cublasXtZgemm))(
                      handle.get(), CUBLAS_OP_N, CUBLAS_OP_N, C.rows(), C.cols(), A.cols(),
                      at(&one), at(A.data()), A.rows(), at(B.data()), B.rows(), at(&zero),
                      at(C.data()), C.rows()),
                  "cublasXt gemm");
        }
    };
}

template <Scalar T>
std::function<void()> DenseVendor<T>::cusolver(const View<T>& A, Pivots* pivots,
                                               const HostDense<T>* host) {
    const Device& device = A.device();
    const cudaDataType type = pick<T>(CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F);
    const Index n = A.rows(), ld = A.col_stride();
    cusolverDnHandle_t handle = cuda::cusolver(device);
    cudaStream_t stream = cuda::stream(device);
    std::size_t on_device = 0, on_host = 0;
    check(pivots != nullptr
              ? KRYLITH_VENDOR(cusolverDnXgetrf_bufferSize)(handle, nullptr, n, n, type, A.data(),
                                                            ld, type, &on_device, &on_host)
              : KRYLITH_VENDOR(cusolverDnXpotrf_bufferSize)(handle, nullptr, CUBLAS_FILL_MODE_LOWER,
                                                            n, type, A.data(), ld, type, &on_device,
                                                            &on_host),
          "cuSOLVER's workspace size");
    const auto workspace =
        std::make_shared<MultiVector<double>>(device, static_cast<Index>(on_device / 8 + 1));
    const auto results = std::make_shared<MultiVector<double>>(device, n + 1);
    return [=, host_workspace = std::vector<char>(on_host)]() mutable {
        const auto transfer = [&](void* to, Index to_ld, const void* from, Index from_ld) {
            check(cudaMemcpy2DAsync(to, to_ld * sizeof(T), from, from_ld * sizeof(T), n * sizeof(T),
                                    n, cudaMemcpyDefault, stream),
                  "cudaMemcpy2DAsync");
        };
        auto* swaps = reinterpret_cast<Index*>(results->data());
        auto* info = reinterpret_cast<int*>(swaps + n);
        if (host != nullptr) transfer(A.data(), ld, host->data(), n);
        check(pivots != nullptr
                  ? KRYLITH_VENDOR(cusolverDnXgetrf)(handle, nullptr, n, n, type, A.data(), ld,
                                                     swaps, type, workspace->data(), on_device,
                                                     host_workspace.data(), on_host, info)
                  : KRYLITH_VENDOR(cusolverDnXpotrf)(
                        handle, nullptr, CUBLAS_FILL_MODE_LOWER, n, type, A.data(), ld, type,
                        workspace->data(), on_device, host_workspace.data(), on_host, info),
              "cuSOLVER");
        if (host != nullptr) transfer(host->data(), n, A.data(), ld);
        if (pivots == nullptr) return;
        pivots->resize(n);
        check(cudaMemcpyAsync(pivots->data(), swaps, n * sizeof(Index), cudaMemcpyDeviceToHost,
                              stream),
              "cudaMemcpyAsync");
        for (Index& pivot : *pivots) --pivot;
    };
}

#define KRYLITH_INSTANTIATE(T) template class DenseVendor<T>;
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::cli
