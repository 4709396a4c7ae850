#pragma once

#include <krylith/direct.hpp>
#include <krylith/eigen/convert.hpp>

namespace krylith::detail {

inline constexpr int both_triangles = Eigen::Lower | Eigen::Upper;

constexpr Triangle triangle_of(int uplo) {
    return uplo == Eigen::Lower   ? Triangle::lower
           : uplo == Eigen::Upper ? Triangle::upper
                                  : Triangle::both;
}

/// What all solvers with Eigen's interface share. Unlike Eigen's they copy the matrix, and they
/// solve at once, not when the result is assigned. `Derived` has `analyzePattern`, `factorize`, and
/// `solve_in_place(b, x)`, which sets `info_`.
template <class Derived, class SparseType>
class EigenStandIn {
public:
    using MatrixType = SparseType;
    using Scalar = typename MatrixType::Scalar;
    using RealScalar = Real<Scalar>;
    using StorageIndex = typename MatrixType::StorageIndex;

    template <class B>
    Eigen::Matrix<Scalar, Eigen::Dynamic, B::ColsAtCompileTime> solve(
        const Eigen::MatrixBase<B>& b) const {
        return run(b, MultiVector<Scalar>(device_, cols(), b.cols()));
    }
    /// A panel of columns at a time, so that no dense matrix as wide as b is ever held.
    template <class B>
    Eigen::SparseMatrix<Scalar, Eigen::ColMajor, StorageIndex> solve(
        const Eigen::SparseMatrixBase<B>& b) const {
        using Columns = Eigen::SparseMatrix<Scalar, Eigen::ColMajor, StorageIndex>;
        constexpr Index panel = 64;
        const Columns given = b;
        Columns x(cols(), b.cols());
        Eigen::ComputationInfo first_failure = Eigen::Success;
        for (Index first = 0; first < b.cols(); first += panel) {
            const auto some =
                solve(given.middleCols(first, std::min(panel, b.cols() - first)).toDense());
            if (first_failure == Eigen::Success) first_failure = info_;
            for (Index j = 0; j < some.cols(); ++j) {
                x.startVec(first + j);
                for (Index i = 0; i < some.rows(); ++i) {
                    if (some(i, j) != Scalar(0)) x.insertBack(i, first + j) = some(i, j);
                }
            }
        }
        x.finalize();
        if (first_failure != Eigen::Success) info_ = first_failure;
        return x;
    }

    Index rows() const { return A_ ? A_->rows() : 0; }
    Index cols() const { return A_ ? A_->cols() : 0; }
    Eigen::ComputationInfo info() const { return info_; }
    /// Why the last `compute` or `factorize` has failed; empty if it has not.
    const std::string& lastErrorMessage() const { return refusal_; }

protected:
    explicit EigenStandIn(Device device) : device_(std::move(device)) {}
    /// A copy would share its matrix with the original, which Eigen's solvers forbid too.
    EigenStandIn(EigenStandIn&&) noexcept = default;
    EigenStandIn& operator=(EigenStandIn&&) noexcept = default;
    ~EigenStandIn() = default;

    template <class B>
    Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic> run(const Eigen::MatrixBase<B>& b,
                                                              MultiVector<Scalar> x) const {
        if (!A_) refuse("solve: there is no matrix yet; call compute first");
        static_cast<const Derived*>(this)->solve_in_place(to_multivector(device_, b), x);
        return to_eigen(x);
    }

    /// Returns false, and leaves the matrix alone, if these entries lie outside its pattern.
    bool takes_values(const Matrix<Scalar>& entries) const {
        if (!A_ || entries.rows() != rows() || entries.cols() != cols()) return false;
        try {
            A_->set_values(entries);
            return true;
        } catch (const Error& error) {
            if (error.kind() != Error::Kind::bad_input) throw;
            return false;
        }
    }
    /// Values that `set_up` refuses are reported as Eigen does, by `info()`.
    template <class SetUp>
    void report_on(const SetUp& set_up) {
        info_ = Eigen::InvalidInput;
        is_singular_ = false;
        refusal_ = "the set-up did not finish";
        try {
            set_up();
            info_ = Eigen::Success;
            refusal_.clear();
        } catch (const Error& error) {
            refusal_ = error.what();
            is_singular_ = error.cause() == Error::Cause::singular;
            // The rest is advice on options that these classes lack.
            if (is_singular_) refusal_ = refusal_.substr(0, refusal_.find(';'));
            if (error.kind() != Error::Kind::bad_input || error.cause() == Error::Cause::input)
                throw;
            info_ = Eigen::NumericalIssue;
        }
    }

    Device device_;
    std::optional<Matrix<Scalar>> A_;
    mutable Eigen::ComputationInfo info_ = Eigen::Success;
    std::string refusal_;
    bool is_singular_ = false;
};

}  // namespace krylith::detail
