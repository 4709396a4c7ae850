#pragma once

#include <krylith/eigen/stand_in.hpp>
#include <krylith/solve.hpp>

namespace krylith::detail {

/// The interface of Eigen's iterative solvers, around a `Solver`. `Derived` has `set_up(A, is_new)`
/// for Eigen's matrix, which comes after the upload, and `iterate(b, x)`.
template <class Derived, class SparseType, int Triangles>
class EigenIterative
    : public EigenStandIn<EigenIterative<Derived, SparseType, Triangles>, SparseType> {
    using Base = EigenStandIn<EigenIterative, SparseType>;
    using T = typename SparseType::Scalar;
    friend Base;

public:
    enum { UpLo = Triangles };

    template <class E>
    Derived& compute(const Eigen::EigenBase<E>& A) {
        A_.reset();
        return factorize(A);
    }
    /// What is set up depends on the values, so it is the next `factorize` that analyses.
    template <class E>
    Derived& analyzePattern(const Eigen::EigenBase<E>& /*A*/) {
        A_.reset();
        info_ = Eigen::Success;
        return derived();
    }
    /// Keeps what was found for the pattern, unless A has entries outside it.
    template <class E>
    Derived& factorize(const Eigen::EigenBase<E>& A) {
        const Format format =
            is_sparse<E> && (A_ || Triangles != both_triangles) ? Format::csr : Format::automatic;
        const Matrix<T> entries =
            whole_of("compute", to_device(device_, A, format), triangle_of(Triangles));
        const bool is_new = !this->takes_values(entries);
        if (is_new)
            A_ = format == Format::automatic && Triangles == both_triangles
                     ? entries
                     : entries.convert(Format::automatic);
        report_ = {};
        this->report_on([&] { derived().set_up(A.derived(), is_new); });
        return derived();
    }

    template <class B, class X>
    Eigen::Matrix<T, Eigen::Dynamic, B::ColsAtCompileTime> solveWithGuess(
        const Eigen::MatrixBase<B>& b, const Eigen::MatrixBase<X>& guess) const {
        return this->run(b, to_multivector(device_, guess));
    }

    Derived& setTolerance(Real<T> tolerance) {
        tolerances_.rtol = tolerance;
        return derived();
    }
    /// The target for the estimate of the relative error in x; with 0, the residual alone decides.
    Derived& setErrorTolerance(Real<T> tolerance) {
        tolerances_.etol = tolerance;
        return derived();
    }
    /// A negative limit stands for the default, as in Eigen.
    Derived& setMaxIterations(Index limit) {
        tolerances_.max_iterations = limit < 0 ? std::nullopt : std::optional(limit);
        return derived();
    }
    Real<T> tolerance() const {
        return static_cast<Real<T>>(tolerances_.rtol.value_or(default_rtol<T>));
    }
    Index maxIterations() const {
        return tolerances_.max_iterations.value_or(
            default_iteration_limit(std::max(this->rows(), this->cols())));
    }

    Index iterations() const { return report_.iterations; }
    /// The true relative residual.
    Real<T> error() const { return static_cast<Real<T>>(report_.residual); }
    /// The last solve's, with the estimate of the error, any warning, and the cause of a failure.
    const Report& report() const { return report_; }

protected:
    using Base::A_, Base::device_, Base::info_, Base::refusal_;

    explicit EigenIterative(Device device) : Base(std::move(device)) {}

    static bool is_solved(const Report& report) {
        return report.converged() || report.status == Status::least_squares;
    }

    Tolerances tolerances_;

private:
    Derived& derived() { return static_cast<Derived&>(*this); }
    void solve_in_place(const View<const T>& b, const View<T>& x) const {
        if (!refusal_.empty()) refuse("solve: the set-up has failed: ", refusal_);
        report_ = static_cast<const Derived&>(*this).iterate(b, x);
        const bool gave_up =
            report_.status == Status::iteration_limit || report_.status == Status::stagnation;
        info_ = is_solved(report_) ? Eigen::Success
                : gave_up          ? Eigen::NoConvergence
                                   : Eigen::NumericalIssue;
    }

    mutable Report report_;
};

}  // namespace krylith::detail

namespace krylith::eigen {

/// Any of Krylith's solvers in Eigen's style; by default the automatic choice. With `Eigen::Lower`
/// or `Eigen::Upper`, the matrix is that triangle of a Hermitian one.
template <class M, int UpLo = detail::both_triangles>
class Solver : public detail::EigenIterative<Solver<M, UpLo>, M, UpLo> {
    using Base = detail::EigenIterative<Solver, M, UpLo>;
    using T = typename M::Scalar;
    friend Base;

public:
    explicit Solver(const Config& config = {}, Inputs inputs = {}, Device device = Device::best())
        : Base(std::move(device)), config_(detail::as_solver(config)), inputs_(std::move(inputs)) {
        if (const auto rtol = config_.value("rtol"))
            this->tolerances_.rtol = std::get<double>(*rtol);
        if (const auto limit = config_.value("max_iterations"))
            this->tolerances_.max_iterations = std::get<Index>(*limit);
    }
    explicit Solver(Device device) : Solver({}, {}, std::move(device)) {}
    template <class E>
    explicit Solver(const Eigen::EigenBase<E>& A, const Config& config = {}, Inputs inputs = {},
                    Device device = Device::best())
        : Solver(config, std::move(inputs), std::move(device)) {
        this->compute(A);
    }

private:
    /// A config with the key `refresh` leaves the preconditioner to the next solve.
    template <class E>
    void set_up(const E& /*A*/, bool is_new) {
        if (is_new) solver_.reset();
        if (!solver_) {
            solver_ = build(*this->A_, config_, inputs_);
        } else if (!config_.value("refresh")) {
            solver_->refresh();
        }
    }
    Report iterate(const View<const T>& b, const View<T>& x) const {
        return solver_->solve(b, x, this->tolerances_);
    }

    Config config_;
    Inputs inputs_;
    std::optional<krylith::Solver<T>> solver_;
};

}  // namespace krylith::eigen
