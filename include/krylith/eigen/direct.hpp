#pragma once

#include <Eigen/OrderingMethods>
#include <iostream>

#include <krylith/direct.hpp>
#include <krylith/eigen/stand_in.hpp>
#include <krylith/solve.hpp>

namespace krylith::detail {

/// The interface of Eigen's sparse direct solvers. Their orderings are left to Krylith.
template <template <class> class Factors, class SparseType, int UpLo>
class EigenFactors : public EigenStandIn<EigenFactors<Factors, SparseType, UpLo>, SparseType> {
    using Base = EigenStandIn<EigenFactors, SparseType>;
    using T = typename SparseType::Scalar;
    using Base::A_, Base::device_, Base::info_, Base::refusal_;
    friend Base;

public:
    explicit EigenFactors(Device device = Device::best()) : Base(std::move(device)) {}
    template <class E>
    explicit EigenFactors(const Eigen::EigenBase<E>& A, Device device = Device::best())
        : Base(std::move(device)) {
        compute(A);
    }

    template <class E>
    EigenFactors& compute(const Eigen::EigenBase<E>& A) {
        start_over(upload(A.derived()));
        factor();
        return *this;
    }
    /// The ordering and the symbolic phase. Values that cannot be used leave those to `factorize`.
    template <class E>
    void analyzePattern(const Eigen::EigenBase<E>& A) {
        start_over(upload(A.derived()));
        this->report_on([&] { factors_ = Factors<T>(*A_, options(true)); });
        info_ = Eigen::Success;
        refusal_.clear();
    }
    /// The numeric phase. A matrix with entries outside the pattern is analysed again.
    template <class E>
    void factorize(const Eigen::EigenBase<E>& A) {
        if (const Matrix<T> entries = upload(A.derived()); !this->takes_values(entries))
            start_over(entries);
        factor();
    }
    /// From the next factorization on, each diagonal entry d is offset + scale d.
    EigenFactors& setShift(Real<T> offset, Real<T> scale = 1) {
        offset_ = offset;
        scale_ = scale;
        return *this;
    }
    /// Hints for Eigen's pivots. Krylith finds the symmetry itself, and tests its pivots.
    void isSymmetric(bool /*is*/) {}
    void setPivotThreshold(Real<T> /*threshold*/) {}

    T determinant() const {
        const LogDeterminant<T> own = own_determinant("determinant");
        return own.sign * static_cast<Real<T>>(std::exp(own.log));
    }
    T absDeterminant() const { return std::abs(determinant()); }
    T logAbsDeterminant() const {
        return static_cast<Real<T>>(own_determinant("logAbsDeterminant").log);
    }
    T signDeterminant() const { return own_determinant("signDeterminant").sign; }
    /// Krylith's own operator, as for `describe()`, `inertia` or a transposed product.
    const Operator<T>& factors() const { return good_factors("factors"); }

private:
    SparseDirectOptions options(bool defers) const {
        return {.triangle = triangle_of(UpLo), .defers = defers};
    }
    template <class E>
    Matrix<T> upload(const E& A) const {
        if (A.rows() != A.cols())
            refuse("compute: the matrix is ", A.rows(), " x ", A.cols(), "; expected a square one");
        if (offset_ == 0 && scale_ == 1) return to_device(device_, A, Format::csr);
        Eigen::SparseMatrix<T> given = A, added(A.rows(), A.cols());
        added.setIdentity();
        added.coeffs() = T(offset_) + T(scale_ - 1) * given.diagonal().array();
        return to_device(device_, given + added, Format::csr);
    }
    void start_over(const Matrix<T>& entries) {
        A_ = entries;
        factors_.reset();
        is_factored_ = false;
    }
    void factor() {
        for_singular_.reset();
        is_factored_ = true;
        this->report_on([&] {
            // Programs take the failure of Cholesky for a test, and ours takes either sign.
            if constexpr (std::same_as<Factors<T>, SparseCholesky<T>>) {
                if (A_->rows() > 0 &&
                    !(std::real(to_eigen(A_->diagonal().column(0).block(0, 0, 1, 1))(0)) > 0))
                    refuse("the matrix is not positive definite");
            }
            if (factors_) return factors_->refresh();
            factors_ = Factors<T>(*A_, options(false));
        });
        if (info_ != Eigen::Success) return;
        // A program that was written for Eigen reads no report.
        for (const std::string& sentence : Tree::warnings(*factors_)) {
            if (told_.insert(sentence).second) std::clog << "krylith: " << sentence << '\n';
        }
    }
    const Operator<T>& good_factors(const char* call) const {
        if (!is_factored_)
            refuse(call, ": there are no factors yet; call compute or factorize first");
        if (!refusal_.empty()) refuse(call, ": the factorization has failed: ", refusal_);
        return *factors_;
    }

    LogDeterminant<T> own_determinant(const char* call) const {
        // Cholesky also gives up on a regular matrix.
        if (is_factored_ && this->is_singular_ && !std::same_as<Factors<T>, SparseCholesky<T>>)
            return {0, -HUGE_VAL};
        return log_determinant(good_factors(call));
    }

    /// Eigen's factors of a singular matrix often serve a b in its range, so that is solved too.
    void solve_in_place(const View<const T>& b, const View<T>& x) const {
        if (!is_factored_ || refusal_.empty()) return good_factors("solve").apply(b, x);
        Config config("direct");
        if (UpLo != both_triangles)
            config = config.with_value("triangle", UpLo == Eigen::Lower ? "lower" : "upper");
        try {
            if (!for_singular_) for_singular_ = build(*A_, config);
            const Report report = for_singular_->solve(b, x);
            if (report.converged() || report.residual_floor > 0) return;
        } catch (const Error& error) {
            if (error.kind() != Error::Kind::bad_input || b.rows() != A_->rows()) throw;
        }
        fill(x, std::numeric_limits<Real<T>>::quiet_NaN());
    }

    Real<T> offset_ = 0, scale_ = 1;
    std::optional<Operator<T>> factors_;
    /// Whether the numeric phase has been tried since the last analysis.
    bool is_factored_ = false;
    mutable std::optional<Solver<T>> for_singular_;
    std::set<std::string> told_;
};

}  // namespace krylith::detail

// Eigen's names and template arguments: write krylith::eigen:: in place of Eigen::.
namespace krylith::eigen {

template <class M, int UpLo = Eigen::Lower, class Ordering = void>
using SimplicialLLT = detail::EigenFactors<SparseCholesky, M, UpLo>;

template <class M, int UpLo = Eigen::Lower, class Ordering = void>
using SimplicialLDLT = detail::EigenFactors<SparseLdl, M, UpLo>;

template <class M, class Ordering = void>
using SparseLU = detail::EigenFactors<SparseLu, M, detail::both_triangles>;

}  // namespace krylith::eigen
