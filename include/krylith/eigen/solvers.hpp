#pragma once

#include <Eigen/IterativeLinearSolvers>

#include <krylith/direct.hpp>
#include <krylith/eigen/convert.hpp>
#include <krylith/krylov.hpp>
#include <krylith/preconditioners.hpp>

namespace krylith::detail {

/// Eigen's diagonal preconditioners take a zero for a one.
template <Scalar T>
Operator<T> lenient_jacobi(const Device& device,
                           const Eigen::Matrix<T, Eigen::Dynamic, 1>& diagonal) {
    return jacobi(to_multivector(device, (diagonal.array() == T(0)).select(T(1), diagonal)));
}

// Ours in place of each of Eigen's preconditioners, which only its type selects.

template <Scalar T>
std::optional<Operator<T>> counterpart(const Eigen::IdentityPreconditioner* /*type*/,
                                       const Matrix<T>& /*A*/) {
    return std::nullopt;
}
template <Scalar T>
std::optional<Operator<T>> counterpart(const Eigen::DiagonalPreconditioner<T>* /*type*/,
                                       const Matrix<T>& A) {
    return lenient_jacobi<T>(A.device(), to_eigen(A.diagonal()));
}
template <Scalar T>
std::optional<Operator<T>> counterpart(const Eigen::LeastSquareDiagonalPreconditioner<T>* /*type*/,
                                       const Matrix<T>& A) {
    const HostCsr<T> csr = A.to_host();
    Eigen::Matrix<T, Eigen::Dynamic, 1> squares =
        Eigen::Matrix<T, Eigen::Dynamic, 1>::Zero(A.cols());
    for (std::size_t k = 0; k < csr.values.size(); ++k)
        squares[csr.col_indices[k]] += std::norm(csr.values[k]);
    return lenient_jacobi<T>(A.device(), squares.cwiseSqrt());
}
template <Scalar T, int UpLo, class Ordering>
std::optional<Operator<T>> counterpart(const Eigen::IncompleteCholesky<T, UpLo, Ordering>* /*type*/,
                                       const Matrix<T>& A) {
    return ic0(A);
}
template <Scalar T, class StorageIndex>
std::optional<Operator<T>> counterpart(const Eigen::IncompleteLUT<T, StorageIndex>* /*type*/,
                                       const Matrix<T>& A) {
    return ilu0(A);
}

/// The interface of Eigen's iterative solvers. Unlike those it copies the matrix, so new values
/// need `compute` or `factorize`; and it solves at once, not when the result is assigned.
template <template <krylith::Scalar> class Method, class MatrixType, int UpLo, class Preconditioner>
class EigenSolver {
public:
    using Scalar = typename MatrixType::Scalar;
    using RealScalar = Real<Scalar>;

    explicit EigenSolver(Device device = Device::best()) : device_(std::move(device)) {}
    template <class E>
    explicit EigenSolver(const Eigen::EigenBase<E>& A, Device device = Device::best())
        : device_(std::move(device)) {
        compute(A);
    }

    /// Where the preconditioner meets a bad pivot, this throws `Error`, which names the row.
    template <class E>
    EigenSolver& compute(const Eigen::EigenBase<E>& A) {
        const Matrix<Scalar> matrix = upload(A.derived());
        preconditioner_ = counterpart(static_cast<const Preconditioner*>(nullptr), matrix);
        A_ = matrix;
        solver_.reset();
        report_ = {};
        return *this;
    }
    template <class E>
    EigenSolver& analyzePattern(const Eigen::EigenBase<E>& /*A*/) {
        return *this;
    }
    template <class E>
    EigenSolver& factorize(const Eigen::EigenBase<E>& A) {
        return compute(A);
    }

    template <class B>
    auto solve(const Eigen::MatrixBase<B>& b) const {
        return run<B>(b, MultiVector<Scalar>(device_, cols(), b.cols()));
    }
    template <class B, class X>
    auto solveWithGuess(const Eigen::MatrixBase<B>& b, const Eigen::MatrixBase<X>& guess) const {
        return run<B>(b, to_multivector(device_, guess));
    }

    EigenSolver& setTolerance(RealScalar tolerance) {
        tolerances_.rtol = tolerance;
        return *this;
    }
    /// The target for the estimate of the relative error in x; with 0, the residual alone decides.
    EigenSolver& setErrorTolerance(RealScalar tolerance) {
        tolerances_.etol = tolerance;
        return *this;
    }
    EigenSolver& setMaxIterations(Index limit) {
        tolerances_.max_iterations = limit;
        return *this;
    }
    EigenSolver& set_restart(Index restart) {
        options_.restart = static_cast<int>(restart);
        solver_.reset();
        return *this;
    }
    RealScalar tolerance() const {
        return static_cast<RealScalar>(tolerances_.rtol.value_or(default_rtol<Scalar>));
    }
    Index maxIterations() const {
        return tolerances_.max_iterations.value_or(
            default_iteration_limit(std::max(rows(), cols())));
    }
    Index rows() const { return A_ ? A_->rows() : 0; }
    Index cols() const { return A_ ? A_->cols() : 0; }

    Index iterations() const { return report_.iterations; }
    /// The true relative residual.
    RealScalar error() const { return static_cast<RealScalar>(report_.residual); }
    Eigen::ComputationInfo info() const {
        if (report_.converged() || report_.status == Status::least_squares) return Eigen::Success;
        const bool gave_up =
            report_.status == Status::iteration_limit || report_.status == Status::stagnation;
        return gave_up ? Eigen::NoConvergence : Eigen::NumericalIssue;
    }
    /// The last solve's, with the estimate of the error, any warning, and the cause of a failure.
    const Report& report() const { return report_; }

private:
    template <class E>
    Matrix<Scalar> upload(const E& A) const {
        if constexpr (UpLo == (Eigen::Lower | Eigen::Upper)) {
            return to_device(device_, A, Format::automatic);
        } else {
            require_triangle("compute", to_device(device_, A, Format::csr), UpLo == Eigen::Lower);
            return to_device(device_, A.template selfadjointView<UpLo>(), Format::automatic);
        }
    }
    template <class B>
    Eigen::Matrix<Scalar, Eigen::Dynamic, B::ColsAtCompileTime> run(const Eigen::MatrixBase<B>& b,
                                                                    MultiVector<Scalar> x) const {
        if (!A_) refuse("solve: there is no matrix yet; call compute first");
        if (!solver_)
            solver_ = preconditioner_ ? Method<Scalar>(*A_, *preconditioner_, options_)
                                      : Method<Scalar>(*A_, options_);
        report_ = solver_->solve(to_multivector(device_, b), x, tolerances_);
        return to_eigen(x);
    }

    Device device_;
    SolveOptions options_;
    Tolerances tolerances_;
    std::optional<Operator<Scalar>> A_, preconditioner_;
    mutable std::optional<Solver<Scalar>> solver_;
    mutable Report report_;
};

}  // namespace krylith::detail

// Eigen's names and template arguments: write krylith::eigen:: in place of Eigen::.
namespace krylith::eigen {

template <class M, int UpLo = Eigen::Lower,
          class P = Eigen::DiagonalPreconditioner<typename M::Scalar>>
using ConjugateGradient = detail::EigenSolver<Cg, M, UpLo, P>;

template <class M, int UpLo = Eigen::Lower, class P = Eigen::IdentityPreconditioner>
using MINRES = detail::EigenSolver<Minres, M, UpLo, P>;

template <class M, class P = Eigen::DiagonalPreconditioner<typename M::Scalar>>
using BiCGSTAB = detail::EigenSolver<Bicgstab, M, Eigen::Lower | Eigen::Upper, P>;

template <class M, class P = Eigen::DiagonalPreconditioner<typename M::Scalar>>
using GMRES = detail::EigenSolver<Gmres, M, Eigen::Lower | Eigen::Upper, P>;

template <class M, class P = Eigen::DiagonalPreconditioner<typename M::Scalar>>
using IDRS = detail::EigenSolver<Idr, M, Eigen::Lower | Eigen::Upper, P>;

/// Runs LSMR.
template <class M, class P = Eigen::LeastSquareDiagonalPreconditioner<typename M::Scalar>>
using LeastSquaresConjugateGradient = detail::EigenSolver<Lsmr, M, Eigen::Lower | Eigen::Upper, P>;

}  // namespace krylith::eigen
