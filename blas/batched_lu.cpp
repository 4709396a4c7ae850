#include "blas/batched_lu.hpp"

#include "blas/solver_calls.hpp"
#include "blas/vendor.hpp"

namespace krylith::detail {
namespace {

#if KRYLITH_WITH_CUDA
template <Scalar T>
auto cublas_addresses(T* const* addresses) {
    using Value = decltype(for_scalar<T>(float{}, double{}, cuComplex{}, cuDoubleComplex{}));
    return reinterpret_cast<Value* const*>(addresses);
}
#endif

}  // namespace

template <Scalar T>
BatchedLu<T>::BatchedLu(Device device, int order, int count, T* const* matrices, int* pivots)
    : device_(std::move(device)),
      order_(order),
      count_(count),
      matrices_(matrices),
      pivots_(pivots) {
#if KRYLITH_WITH_CUDA
    if (device_.is_cuda()) {
        const CurrentGpu current(device_.ordinal());
        const auto getrf = for_scalar<T>(cublasSgetrfBatched, cublasDgetrfBatched,
                                         cublasCgetrfBatched, cublasZgetrfBatched);
        cuda::check(getrf(cuda::cublas(device_), order, cublas_addresses(matrices), order, pivots,
                          pivots + Index{order} * count, count),
                    "cuBLAS's batched getrf");
        return;
    }
#endif
    for (Index k = 0; k < count; ++k) HostLapack<T>::getrf(order, matrices[k], pivots + k * order);
}

template <Scalar T>
void BatchedLu<T>::solve(T* const* vectors) const {
#if KRYLITH_WITH_CUDA
    if (device_.is_cuda()) {
        const CurrentGpu current(device_.ordinal());
        const auto getrs = for_scalar<T>(cublasSgetrsBatched, cublasDgetrsBatched,
                                         cublasCgetrsBatched, cublasZgetrsBatched);
        int bad_argument = 0;
        cuda::check(
            getrs(cuda::cublas(device_), CUBLAS_OP_N, order_, 1, cublas_addresses(matrices_),
                  order_, pivots_, cublas_addresses(vectors), order_, &bad_argument, count_),
            "cuBLAS's batched getrs");
        return;
    }
#endif
    for (Index k = 0; k < count_; ++k)
        HostLapack<T>::getrs(order_, matrices_[k], pivots_ + k * order_, vectors[k]);
}

KRYLITH_INSTANTIATE_CLASS(BatchedLu);

}  // namespace krylith::detail
