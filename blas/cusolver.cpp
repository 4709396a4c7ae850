#include "blas/solver_calls.hpp"
#include "blas/vendor.hpp"

namespace krylith::detail {
namespace {

template <Scalar T>
constexpr cudaDataType type = for_scalar<T>(CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F);

struct WorkspaceSizes {
    std::size_t on_device = 0, on_host = 0;
};

template <Scalar T>
WorkspaceSizes getrf_sizes(const View<const T>& A) {
    const Device& device = A.device();
    const CurrentGpu current(device.ordinal());
    WorkspaceSizes sizes;
    cuda::check(KRYLITH_VENDOR(cusolverDnXgetrf_bufferSize)(
                    cuda::cusolver(device), nullptr, A.rows(), A.cols(), type<T>, A.data(),
                    A.col_stride(), type<T>, &sizes.on_device, &sizes.on_host),
                "cusolverDnXgetrf_bufferSize");
    return sizes;
}

template <Scalar T>
WorkspaceSizes potrf_sizes(Uplo uplo, const View<const T>& A) {
    const Device& device = A.device();
    const CurrentGpu current(device.ordinal());
    WorkspaceSizes sizes;
    cuda::check(KRYLITH_VENDOR(cusolverDnXpotrf_bufferSize)(
                    cuda::cusolver(device), nullptr, for_cublas(uplo), A.rows(), type<T>, A.data(),
                    A.col_stride(), type<T>, &sizes.on_device, &sizes.on_host),
                "cusolverDnXpotrf_bufferSize");
    return sizes;
}

/// Calls `factor` with cuSOLVER's last five arguments, and waits for its `info`.
template <class Factorization>
int with_workspace(const Device& device, const char* name, WorkspaceSizes sizes,
                   Factorization factor) {
    const Buffer on_device(device, static_cast<Index>(sizes.on_device), 1),
        info(device, 1, sizeof(int));
    std::vector<std::byte> on_host(sizes.on_host);
    const CurrentGpu current(device.ordinal());
    cuda::check(factor(on_device.data(), sizes.on_device, on_host.data(), sizes.on_host,
                       static_cast<int*>(info.data())),
                name);
    int result = 0;
    download(device, {&result, info.data(), sizeof(int)});
    return result;
}

}  // namespace

template <Scalar T>
int Cusolver<T>::getrf(const View<T>& A, std::span<Index> pivots) {
    const Device& device = A.device();
    const Buffer found(device, std::ssize(pivots), sizeof(Index));
    const int info =
        with_workspace(device, "cusolverDnXgetrf", getrf_sizes<T>(A), [&](auto... rest) {
            return KRYLITH_VENDOR(cusolverDnXgetrf)(
                cuda::cusolver(device), nullptr, A.rows(), A.cols(), type<T>, A.data(),
                A.col_stride(), static_cast<Index*>(found.data()), type<T>, rest...);
        });
    download(device, {pivots.data(), found.data(), found.bytes()});
    return info;
}

template <Scalar T>
int Cusolver<T>::potrf(Uplo uplo, const View<T>& A) {
    const Device& device = A.device();
    return with_workspace(device, "cusolverDnXpotrf", potrf_sizes<T>(uplo, A), [&](auto... rest) {
        return KRYLITH_VENDOR(cusolverDnXpotrf)(cuda::cusolver(device), nullptr, for_cublas(uplo),
                                                A.rows(), type<T>, A.data(), A.col_stride(),
                                                type<T>, rest...);
    });
}

template <Scalar T>
Index Cusolver<T>::getrf_bytes(const View<const T>& A) {
    return static_cast<Index>(getrf_sizes<T>(A).on_device + sizeof(int) +
                              std::min(A.rows(), A.cols()) * sizeof(Index));
}

template <Scalar T>
Index Cusolver<T>::potrf_bytes(Uplo uplo, const View<const T>& A) {
    return static_cast<Index>(potrf_sizes<T>(uplo, A).on_device + sizeof(int));
}

KRYLITH_INSTANTIATE_CLASS(Cusolver);

}  // namespace krylith::detail
