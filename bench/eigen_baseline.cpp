#include "bench/eigen_baseline.hpp"

namespace krylith::bench {
namespace {

template <Scalar T, class Host>
Contender<T> contender_for(const char* method, const Host& A, Op op, Index bytes) {
    return {method, Role::baseline, [&A, op, bytes](const View<const T>& x, const View<T>& y) {
                const auto multiply = [&A, op, x, y] {
                    using Stride = Eigen::OuterStride<>;
                    const Eigen::Map<const HostBlock<T>, 0, Stride> from(
                        x.data(), x.rows(), x.cols(), Stride(x.col_stride()));
                    Eigen::Map<HostBlock<T>, 0, Stride> to(y.data(), y.rows(), y.cols(),
                                                           Stride(y.col_stride()));
                    if (op == Op::none) to.noalias() = A * from;
                    if (op == Op::transpose) to.noalias() = A.transpose() * from;
                    if (op == Op::adjoint) to.noalias() = A.adjoint() * from;
                };
                return ReadyProduct<T>{multiply, bytes};
            }};
}

}  // namespace

template <Scalar T>
Contender<T> eigen_contender(const HostMatrix<T>& A, Op op) {
    return contender_for<T>("eigen row-major", A, op,
                            A.nonZeros() * Index{sizeof(T) + 4} + 4 * (A.rows() + 1));
}

template <Scalar T>
Contender<T> eigen_contender(const HostBlock<T>& A, Op op) {
    return contender_for<T>("eigen", A, op, A.size() * Index{sizeof(T)});
}

#define KRYLITH_INSTANTIATE(T)                                       \
    template Contender<T> eigen_contender(const HostMatrix<T>&, Op); \
    template Contender<T> eigen_contender(const HostBlock<T>&, Op);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::bench
