#pragma once

#include <Eigen/IterativeLinearSolvers>

#include <krylith/compose.hpp>
#include <krylith/eigen/iterative.hpp>
#include <krylith/krylov.hpp>
#include <krylith/preconditioners.hpp>

namespace krylith::detail {

/// Only these very types of Eigen's have a counterpart on the device. One that derives from them is
/// the user's own.
enum class EigenPreconditioner { own, identity, diagonal, column_norms, incomplete };

template <class P>
inline constexpr auto counterpart = EigenPreconditioner::own;
template <>
inline constexpr auto counterpart<Eigen::IdentityPreconditioner> = EigenPreconditioner::identity;
template <class T>
inline constexpr auto counterpart<Eigen::DiagonalPreconditioner<T>> = EigenPreconditioner::diagonal;
template <class T>
inline constexpr auto counterpart<Eigen::LeastSquareDiagonalPreconditioner<T>> =
    EigenPreconditioner::column_norms;
template <class T, int UpLo, class Ordering>
inline constexpr auto counterpart<Eigen::IncompleteCholesky<T, UpLo, Ordering>> =
    EigenPreconditioner::incomplete;
template <class T, class StorageIndex>
inline constexpr auto counterpart<Eigen::IncompleteLUT<T, StorageIndex>> =
    EigenPreconditioner::incomplete;

/// Eigen's diagonal preconditioners take a zero for a one.
template <Scalar T>
Operator<T> lenient_jacobi(const Device& device,
                           const Eigen::Matrix<T, Eigen::Dynamic, 1>& diagonal) {
    return jacobi(to_multivector(device, (diagonal.array() == T(0)).select(T(1), diagonal)));
}

template <Scalar T>
Eigen::Matrix<T, Eigen::Dynamic, 1> norms_of_columns(const Matrix<T>& A) {
    const HostCsr<T> csr = A.to_host();
    Eigen::Matrix<T, Eigen::Dynamic, 1> squares =
        Eigen::Matrix<T, Eigen::Dynamic, 1>::Zero(A.cols());
    for (std::size_t k = 0; k < csr.values.size(); ++k)
        squares[csr.col_indices[k]] += std::norm(csr.values[k]);
    return squares.cwiseSqrt();
}

/// A preconditioner in Eigen's style, which works on the host, and the matrix that it may refer to.
template <class P, class MatrixType>
struct HostPreconditioner {
    using T = typename MatrixType::Scalar;

    P preconditioner;
    MatrixType matrix;

    void set_up(bool is_new) {
        if (is_new) {
            preconditioner.compute(matrix);
        } else {
            preconditioner.factorize(matrix);
        }
        if (preconditioner.info() != Eigen::Success)
            refuse("the preconditioner refused the matrix");
    }
    Operator<T> on(const Device& device) const {
        const auto apply = [this](const View<const T>& r, const View<T>& z) {
            for (Index j = 0; j < r.cols(); ++j) {
                const Eigen::Matrix<T, Eigen::Dynamic, 1> given = to_eigen(r.column(j)),
                                                          result = preconditioner.solve(given);
                if (result.size() != z.rows())
                    refuse("the preconditioner gave ", result.size(), " rows; expected ", z.rows());
                upload(result.data(), result.size(), z.column(j));
            }
        };
        return make_operator<T>(device, matrix.cols(), matrix.cols(), apply);
    }
};

/// One of Eigen's iterative solvers, by its method and the type of its preconditioner.
template <template <class> class Method, class SparseType, int UpLo, class P>
class EigenMethod
    : public EigenIterative<EigenMethod<Method, SparseType, UpLo, P>, SparseType, UpLo> {
    using Base = EigenIterative<EigenMethod, SparseType, UpLo>;
    using T = typename SparseType::Scalar;
    using Base::A_, Base::device_, Base::tolerances_;
    using enum EigenPreconditioner;
    friend Base;

public:
    using Preconditioner = P;

    explicit EigenMethod(Device device = Device::best()) : Base(std::move(device)) {}
    template <class E>
    explicit EigenMethod(const Eigen::EigenBase<E>& A, Device device = Device::best())
        : Base(std::move(device)) {
        this->compute(A);
    }

    P& preconditioner() { return host_->preconditioner; }
    const P& preconditioner() const { return host_->preconditioner; }
    EigenMethod& set_restart(Index restart) {
        options_.restart = static_cast<int>(restart);
        solver_.reset();
        return *this;
    }

private:
    /// Eigen gives a preconditioner for least squares the normal equations, which LSMR cannot.
    static constexpr bool takes_normal_equations =
        std::same_as<Method<T>, Lsmr<T>> && counterpart<P> == own;

    template <class E>
    void set_up(const E& A, bool is_new) {
        solver_.reset();
        M_.reset();
        if constexpr (counterpart<P> == diagonal) {
            M_ = lenient_jacobi<T>(device_, to_eigen(A_->diagonal()));
        } else if constexpr (counterpart<P> == column_norms) {
            M_ = lenient_jacobi<T>(device_, norms_of_columns(*A_));
        } else if constexpr (counterpart<P> == own) {
            host_->matrix = A;
            host_->set_up(is_new);
            M_ = host_->on(device_);
        } else if constexpr (counterpart<P> == incomplete) {
            const auto earlier = std::exchange(chosen_, std::nullopt);
            if (earlier && !is_new) earlier->refresh();
            chosen_ = earlier && !is_new ? *earlier : build(*A_);
        }
    }

    Report iterate(const View<const T>& b, const View<T>& x) const {
        if constexpr (counterpart<P> == incomplete) {
            if (!M_) return choose_or_fall_back(b, x);
        }
        if constexpr (takes_normal_equations) {
            if (!solver_) solver_ = Cg<T>(adjoint_view<T>(*A_) * *A_, *M_, options_);
            MultiVector<T> projected(device_, A_->cols(), b.cols());
            A_->apply(b, projected, Op::adjoint);
            return solver_->solve(projected, x, tolerances_);
        } else {
            return run_method(b, x);
        }
    }
    Report run_method(const View<const T>& b, const View<T>& x) const {
        if (!solver_) solver_ = M_ ? Method<T>(*A_, *M_, options_) : Method<T>(*A_, options_);
        return solver_->solve(b, x, tolerances_);
    }

    /// Factors with fill and pivots do not suit a GPU, so the automatic choice stands for them.
    /// Where that fails, as under a limit that was meant for Eigen's, those are computed after all.
    Report choose_or_fall_back(const View<const T>& b, const View<T>& x) const {
        MultiVector<T> other = clone(x);
        Report first = chosen_->solve(b, x, tolerances_);
        if (Base::is_solved(first) || first.residual_floor > 0 || A_->rows() != A_->cols() ||
            !std::isfinite(first.residual))
            return first;
        // Eigen's incomplete Cholesky asserts that the whole diagonal is stored.
        SparseType ones(A_->rows(), A_->cols());
        ones.setIdentity();
        host_->matrix = SparseType(to_eigen(*A_)) + T(0) * ones;
        host_->preconditioner.compute(host_->matrix);
        if (host_->preconditioner.info() != Eigen::Success) return first;
        M_ = host_->on(device_);
        Report second = run_method(b, other);
        if (!Base::is_solved(second) && !(second.residual < first.residual)) return first;
        copy(other, x);
        second.attempts.push_back({first.config, to_string(first)});
        second.warnings.emplace_back("Eigen's own incomplete factors ran on the host");
        return second;
    }

    SolveOptions options_;
    /// Apart, since an operator refers to it.
    std::unique_ptr<HostPreconditioner<P, SparseType>> host_ =
        std::make_unique<HostPreconditioner<P, SparseType>>();
    std::optional<Solver<T>> chosen_;
    mutable std::optional<Operator<T>> M_;
    mutable std::optional<Solver<T>> solver_;
};

}  // namespace krylith::detail

// Eigen's names and template arguments: write krylith::eigen:: in place of Eigen::.
namespace krylith::eigen {

template <class M, int UpLo = Eigen::Lower,
          class P = Eigen::DiagonalPreconditioner<typename M::Scalar>>
using ConjugateGradient = detail::EigenMethod<Cg, M, UpLo, P>;

template <class M, int UpLo = Eigen::Lower, class P = Eigen::IdentityPreconditioner>
using MINRES = detail::EigenMethod<Minres, M, UpLo, P>;

template <class M, class P = Eigen::DiagonalPreconditioner<typename M::Scalar>>
using BiCGSTAB = detail::EigenMethod<Bicgstab, M, detail::both_triangles, P>;

template <class M, class P = Eigen::DiagonalPreconditioner<typename M::Scalar>>
using GMRES = detail::EigenMethod<Gmres, M, detail::both_triangles, P>;

template <class M, class P = Eigen::DiagonalPreconditioner<typename M::Scalar>>
using IDRS = detail::EigenMethod<Idr, M, detail::both_triangles, P>;

/// Runs LSMR.
template <class M, class P = Eigen::LeastSquareDiagonalPreconditioner<typename M::Scalar>>
using LeastSquaresConjugateGradient = detail::EigenMethod<Lsmr, M, detail::both_triangles, P>;

}  // namespace krylith::eigen
