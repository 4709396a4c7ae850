#include "blas/batched_lu.hpp"

#include "blas/host_lu.hpp"
#include "blas/vendor.hpp"

namespace krylith::detail {

template <Scalar T>
BatchedLu<T>::BatchedLu(Device device, int order, int count, T* const* matrices, int* pivots)
    : device_(std::move(device)),
      order_(order),
      count_(count),
      matrices_(matrices),
      pivots_(pivots) {
#if KRYLITH_WITH_CUDA
    if (device_.is_cuda()) {
        const auto getrf =
            for_scalar<T>(KRYLITH_VENDOR(cublasSgetrfBatched), KRYLITH_VENDOR(cublasDgetrfBatched),
                          KRYLITH_VENDOR(cublasCgetrfBatched), KRYLITH_VENDOR(cublasZgetrfBatched));
        call_cublas(device_, "cuBLAS's batched getrf", getrf, order, matrices, order, pivots,
                    pivots + Index{order} * count, count);
        return;
    }
#endif
    run_on_host(
        count, [&](Index k) { HostLu<T>(order, matrices[k], pivots + k * order).factor(); },
        length_of_dense_task(order));
}

template <Scalar T>
void BatchedLu<T>::solve(T* const* vectors) const {
#if KRYLITH_WITH_CUDA
    if (device_.is_cuda()) {
        const auto getrs =
            for_scalar<T>(KRYLITH_VENDOR(cublasSgetrsBatched), KRYLITH_VENDOR(cublasDgetrsBatched),
                          KRYLITH_VENDOR(cublasCgetrsBatched), KRYLITH_VENDOR(cublasZgetrsBatched));
        int bad_argument = 0;
        return call_cublas(device_, "cuBLAS's batched getrs", getrs, Op::none, order_, 1, matrices_,
                           order_, pivots_, vectors, order_, &bad_argument, count_);
    }
#endif
    run_on_host(count_, [&](Index k) {
        HostLu<T>(order_, matrices_[k], pivots_ + k * order_).solve(vectors[k]);
    });
}

KRYLITH_INSTANTIATE_CLASS(BatchedLu);

}  // namespace krylith::detail
