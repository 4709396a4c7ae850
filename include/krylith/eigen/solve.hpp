#pragma once

#include <krylith/eigen/convert.hpp>
#include <krylith/solve.hpp>

namespace krylith {

namespace detail {

template <class X>
concept EigenDense = std::same_as<typename X::StorageKind, Eigen::Dense>;

/// Returns whether x is to be resized, and so holds no guess.
template <class B, class X>
bool require_eigen_shapes(Index rows, Index cols, const B& b, const X& x) {
    const bool is_fresh = std::derived_from<X, Eigen::PlainObjectBase<X>> && x.size() == 0 &&
                          (X::ColsAtCompileTime != 1 || b.cols() == 1);
    if (b.rows() != rows) refuse("solve: b has ", b.rows(), " rows; expected ", rows);
    if (!is_fresh && (x.rows() != cols || x.cols() != b.cols()))
        refuse("solve: x is ", x.rows(), " x ", x.cols(), "; expected ", cols, " x ", b.cols());
    return is_fresh;
}

template <class E>
struct EigenBridge {
    template <Scalar T, EigenDense X>
    static Report solve(const Solver<T>& solver, const E& b, X& x, const Tolerances& tolerances) {
        static_assert(std::same_as<typename E::Scalar, T> && std::same_as<typename X::Scalar, T>,
                      "b and x need the solver's scalar type");
        const Device& device = solver.device();
        MultiVector<T> solution = require_eigen_shapes(solver.cols(), solver.rows(), b, x)
                                      ? MultiVector<T>(device, solver.rows(), b.cols())
                                      : to_multivector(device, x);
        Report report = solver.solve(to_multivector(device, b), solution, tolerances);
        x = to_eigen(solution);
        return report;
    }

    static Inputs& set(Inputs& inputs, const std::string& name, const E& object) {
        if constexpr (is_sparse<E>) {
            return inputs.put_movable(name, to_device(Device::host(), object, Format::csr));
        } else if constexpr (std::integral<typename E::Scalar>) {
            static_assert(E::IsVectorAtCompileTime, "labels are a vector");
            const Eigen::Matrix<Index, Eigen::Dynamic, 1> labels = object.template cast<Index>();
            return inputs.set(name, Indices(labels.data(), labels.size()));
        } else {
            return inputs.set(name, to_multivector(Device::host(), object));
        }
    }
};

}  // namespace detail

/// A solver together with its copy of one of Eigen's matrices.
template <Scalar T>
class SolverWithMatrix : public Solver<T> {
public:
    SolverWithMatrix(const Matrix<T>& A, const Config& config, const Inputs& inputs)
        : Solver<T>(build(A, config, inputs)), A_(A) {}

    const Matrix<T>& matrix() const { return A_; }
    /// New values within the pattern. The next solve looks after the preconditioner.
    template <class E>
    void set_values(const Eigen::EigenBase<E>& A) const {
        krylith::set_values(A_, A);
    }

private:
    Matrix<T> A_;
};

/// Copies A to the device, and sets up a solver for it there.
template <class E>
SolverWithMatrix<typename E::Scalar> build(const Eigen::EigenBase<E>& A, const Config& config = {},
                                           const Inputs& inputs = {},
                                           const Device& device = Device::best()) {
    return {to_device(device, A, Format::automatic), config, inputs};
}

/// Copies A and b to the device, solves there, and copies the result to x. A vector or matrix x
/// that is empty is resized; any other holds the first guess.
template <class E, class B, class X>
requires detail::EigenDense<std::remove_cvref_t<X>> Report
solve(const Eigen::EigenBase<E>& A, const Eigen::MatrixBase<B>& b, X&& x, const Config& config = {},
      const Inputs& inputs = {}, const Device& device = Device::best()) {
    detail::require_eigen_shapes(A.rows(), A.cols(), b, x);
    return krylith::build(A, config, inputs, device).solve(b.derived(), x);
}

/// The same for sparse right-hand sides. x is dense.
template <class E, class B, class X>
requires detail::EigenDense<std::remove_cvref_t<X>> Report
solve(const Eigen::EigenBase<E>& A, const Eigen::SparseMatrixBase<B>& b, X&& x,
      const Config& config = {}, const Inputs& inputs = {}, const Device& device = Device::best()) {
    return krylith::solve(A, b.toDense(), std::forward<X>(x), config, inputs, device);
}

}  // namespace krylith
