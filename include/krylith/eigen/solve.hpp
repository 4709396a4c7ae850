#pragma once

#include <krylith/eigen/convert.hpp>
#include <krylith/solve.hpp>

namespace krylith {

namespace detail {
template <class X>
concept EigenDense = std::same_as<typename X::StorageKind, Eigen::Dense>;
}

/// Copies A and b to the device, solves there, and copies the result to x. A vector or matrix x
/// that is empty is resized; any other holds the first guess.
template <class E, class B, class X>
requires detail::EigenDense<std::remove_cvref_t<X>> Report
solve(const Eigen::EigenBase<E>& A, const Eigen::MatrixBase<B>& b, X&& x, const Config& config = {},
      const Inputs& inputs = {}, const Device& device = Device::best()) {
    using T = typename E::Scalar;
    constexpr bool can_resize =
        std::derived_from<std::remove_cvref_t<X>, Eigen::PlainObjectBase<std::remove_cvref_t<X>>>;
    const bool is_fresh = can_resize && x.size() == 0 &&
                          (std::remove_cvref_t<X>::ColsAtCompileTime != 1 || b.cols() == 1);
    if (b.rows() != A.rows())
        detail::refuse("solve: b has ", b.rows(), " rows; expected ", A.rows());
    if (!is_fresh && (x.rows() != A.cols() || x.cols() != b.cols()))
        detail::refuse("solve: x is ", x.rows(), " x ", x.cols(), "; expected ", A.cols(), " x ",
                       b.cols());
    MultiVector<T> solution =
        is_fresh ? MultiVector<T>(device, A.cols(), b.cols()) : to_multivector(device, x);
    Report report = build(to_device(device, A, Format::automatic), config, inputs)
                        .solve(to_multivector(device, b), solution);
    x = to_eigen(solution);
    return report;
}

/// The same for sparse right-hand sides. x is dense.
template <class E, class B, class X>
requires detail::EigenDense<std::remove_cvref_t<X>> Report
solve(const Eigen::EigenBase<E>& A, const Eigen::SparseMatrixBase<B>& b, X&& x,
      const Config& config = {}, const Inputs& inputs = {}, const Device& device = Device::best()) {
    return krylith::solve(A, b.toDense(), std::forward<X>(x), config, inputs, device);
}

}  // namespace krylith
