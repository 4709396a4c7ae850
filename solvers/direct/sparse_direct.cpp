// What stands around any library's sparse factors: scaling before, and refinement and a test after.

#include <limits>

#include <krylith/algebra.hpp>

#include "device/backend.hpp"
#include "device/build.hpp"
#include "formats/derived.hpp"
#include "solvers/direct/equilibration.hpp"
#include "solvers/direct/factorizer.hpp"
#include "solvers/direct/fill.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/precond/entries.hpp"

namespace krylith {
namespace detail {
namespace {

constexpr int max_refinements = 4;

template <Scalar T>
class SparseInverse final : public Composite<T> {
    static constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();

public:
    SparseInverse(const Matrix<T>& A, bool definite, const SparseDirectOptions& options)
        : Composite<T>(name_of(definite), require_square(name_of(definite), A).range(), A.domain()),
          A_(A),
          definite_(definite),
          options_(options),
          on_gpu_(!options.on_host && factors_on_gpu(A.device())),
          work_(this->scratch(A.range(), 3)) {
        if (options.max_bytes.value_or(0) < 0)
            refuse(name(), ": max_bytes is ", *options.max_bytes, "; expected 0 or more");
        this->set_hermitian(definite);
        if (A.rows() > 0) take(equilibrated());
    }

    bool replayable() const override { return !this->device().is_cuda(); }
    Index revision() const override { return factorizations_; }
    std::string describe() const override {
        std::string lines = name();
        if (!factors_) return lines;
        lines += text("\n", factors_->describe(), "; ", refinements_, " steps of refinement",
                      is_shifted_ ? "; singular, so its diagonal is shifted" : "");
        return lines;
    }
    std::vector<std::string> warnings() const override {
        if constexpr (built_with_cuda) {
            if (factors_ && this->device().is_cuda() && !on_gpu_ && !options_.on_host)
                return {text(name(), " ran on the host, since ", cudss_obstacle())};
        }
        return {};
    }

private:
    static const char* name_of(bool definite) { return definite ? "sparse-cholesky" : "sparse-lu"; }
    const char* name() const { return name_of(definite_); }
    const Equilibration<T>& system() const { return system_.value(); }

    Equilibration<T> equilibrated() const {
        Equilibration<T> fresh = Equilibration<T>::of(storage_of(A_).csr(), definite_);
        if (!fresh.is_finite) refuse(name(), ": the matrix holds an Inf or a NaN");
        if (definite_ && !Entries<T>::is_hermitian(fresh.scaled)) {
            refuse(name(), ": the matrix is not ", is_complex<T> ? "Hermitian" : "symmetric",
                   ", or only one triangle is stored; sparse-lu takes any");
        }
        return fresh;
    }

    std::unique_ptr<Factorizer<T>> analysed(const Csr<T>& matrix) const {
        const double room =
            on_gpu_ ? static_cast<double>(Backend::of(this->device()).free_bytes().value_or(0))
                    : 0.8 * host_memory_limit();
        const FactorRequest request{
            name(), definite_, system().has_strong_diagonal,
            options_.max_bytes ? static_cast<double>(*options_.max_bytes) : room};
        if constexpr (built_with_cuda) {
            if (on_gpu_) return make_cudss_factorizer<T>(request, matrix);
        }
        if constexpr (built_with_eigen) return make_eigen_factorizer<T>(request, matrix);
        refuse(name(), ": this Krylith was built without Eigen, so it cannot factor on the host");
    }

    /// Factors these values, and keeps the analysis unless a dense matrix's nonzeros have moved.
    void take(Equilibration<T> fresh) {
        if (system_ && first_different_row(*system().scaled.pattern, *fresh.scaled.pattern)) {
            factors_.reset();
            adjoint_factors_.reset();
            copy_.reset();
        }
        system_ = std::move(fresh);
        ++factorizations_;
        if (!factors_) factors_ = analysed(system().scaled);
        is_shifted_ = !factors_->factorize(system().scaled);
        // This much lifts a zero pivot clear of rounding, and hardly changes anything else.
        if (is_shifted_ && options_.allow_singular) system_->shift(256 * epsilon);
        if (is_shifted_ && !(options_.allow_singular && factors_->factorize(system().scaled)))
            refuse_singular();
        if (adjoint_factors_) factor_adjoint();
        if (!options_.allow_singular) confirm();
    }
    void factor_adjoint() {
        adjoint_matrix_ = Derived<T>::adjoint_of(system().scaled);
        std::unique_ptr<Factorizer<T>> factors =
            adjoint_factors_ ? std::move(adjoint_factors_) : analysed(*adjoint_matrix_);
        if (!factors->factorize(*adjoint_matrix_)) refuse_singular();
        adjoint_factors_ = std::move(factors);
    }
    [[noreturn]] void refuse_singular() const {
        refuse(
            name(),
            definite_
                ? ": the matrix is not definite, or is singular in this precision; try sparse-lu"
                : ": the matrix is singular in this precision",
            options_.allow_singular
                ? ""
                : "; if b lies in its range, say allow_singular=true and put a solver around it");
    }

    /// A library may report success whatever it found. One step of inverse iteration gives the
    /// hardest b, whose true residual tells a singular matrix, and how much refinement is needed.
    void confirm() {
        const Csr<T>& scaled = system().scaled;
        if (copy_) {
            storage_of(*copy_).store_values(scaled.values.data());
        } else {
            copy_.emplace(make_sliced(Csr<T>{scaled.pattern, scaled.values.clone()}));
        }
        MultiVector<T> vectors(A_.range(), 4);
        const View<T> b = vectors.column(0), x = vectors.column(1), r = vectors.column(2),
                      step = vectors.column(3);
        Algebra<T>::fill_randomly(r);
        factors_->solve(r, b, false);
        scale(1 / norm(b)[0], b);
        factors_->solve(b, x, false);
        double residual = std::numeric_limits<double>::infinity();
        for (refinements_ = 0;; ++refinements_) {
            copy(b, r);
            copy_->apply(-1, x, 1, r);
            const auto sizes = norm(vectors.columns(1, 2));
            const double earlier = std::exchange(residual, sizes[1]);
            if (residual <= 32 * epsilon * (sizes[0] + 1) || !(residual < earlier / 2) ||
                refinements_ == max_refinements) {
                if (!(residual < 0.1 && epsilon * sizes[0] < 1)) refuse_singular();
                return;
            }
            factors_->solve(r, step, false);
            axpby(1, step, 1, x);
        }
    }

    void solve_scaled(const View<const T>& b, const View<T>& x, Op op) {
        const bool has_own = op != Op::none && adjoint_factors_;
        (has_own ? adjoint_factors_ : factors_)->solve(b, x, op != Op::none && !has_own);
    }
    void solve(const View<const T>& x, const View<T>& y, Op op) {
        const Index columns = x.cols();
        const View<T> b = work_.get(columns), r = work_.get(columns, 1),
                      step = work_.get(columns, 2);
        multiply_elementwise(op == Op::none ? system().rows : system().columns, x, b);
        solve_scaled(b, y, op);
        for (int k = 0; k < refinements_; ++k) {
            copy(b, r);
            copy_->apply(-1, y, 1, r, op);
            solve_scaled(r, step, op);
            axpby(1, step, 1, y);
        }
        multiply_elementwise(op == Op::none ? system().columns : system().rows, y, y);
    }

    void multiply(const View<const T>& x, const View<T>& y) override { solve(x, y, Op::none); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        solve(x, y, Op::adjoint);
    }
    void prepare_own(Op op, Index columns) override {
        if (op != Op::none && !factors_->has_adjoint() && !adjoint_factors_) factor_adjoint();
        if (refinements_ > 0) copy_->prepare(op, columns);
    }
    /// Values that are refused leave the factors of the earlier ones, which are computed again.
    void refresh_own() override {
        if (!system_) return;
        Equilibration<T> fresh = equilibrated();
        const Equilibration<T>& now = system();
        Equilibration<T> earlier{{now.scaled.pattern, now.scaled.values.clone()},
                                 clone(now.rows),
                                 clone(now.columns),
                                 true,
                                 now.has_strong_diagonal};
        try {
            take(std::move(fresh));
        } catch (const Error&) {
            take(std::move(earlier));
            throw;
        }
    }
    std::size_t own_bytes() const override {
        if (!system_) return 0;
        return factors_->device_bytes() +
               (adjoint_factors_ ? adjoint_factors_->device_bytes() : 0) +
               system().scaled.pattern->bytes() + system().scaled.values.bytes() +
               (copy_ ? copy_->stored_bytes() : 0) +
               2 * static_cast<std::size_t>(A_.rows()) * sizeof(T);
    }

    Matrix<T> A_;
    bool definite_;
    SparseDirectOptions options_;
    bool on_gpu_, is_shifted_ = false;
    Scratch<T>& work_;
    std::optional<Equilibration<T>> system_;
    /// The scaled matrix, for the residuals of the refinement.
    std::optional<Matrix<T>> copy_;
    /// For a library that cannot solve with the adjoint of its factors.
    std::optional<Csr<T>> adjoint_matrix_;
    std::unique_ptr<Factorizer<T>> factors_, adjoint_factors_;
    int refinements_ = 0;
    Index factorizations_ = 0;
};

template <Scalar T>
Operator<T> sparse_inverse(const Matrix<T>& A, bool definite, const SparseDirectOptions& options) {
    try {
        const Operator<T> inverse(std::make_shared<SparseInverse<T>>(A, definite, options));
        note_coverage<T>(inverse, A, Coverage::all_modes);
        return Handles::follow(inverse, A);
    } catch (const std::bad_alloc&) {
        throw Error(Error::Kind::out_of_memory,
                    "out of memory on the host, in a sparse factorization");
    }
}

}  // namespace

std::string& cudss_hint() {
    static std::string path;
    return path;
}

}  // namespace detail

template <Scalar T>
SparseLu<T>::SparseLu(const Matrix<T>& A, const SparseDirectOptions& options)
    : Operator<T>(detail::sparse_inverse(A, false, options)) {}

template <Scalar T>
SparseCholesky<T>::SparseCholesky(const Matrix<T>& A, const SparseDirectOptions& options)
    : Operator<T>(detail::sparse_inverse(A, true, options)) {}

KRYLITH_INSTANTIATE_CLASS(SparseLu);
KRYLITH_INSTANTIATE_CLASS(SparseCholesky);

}  // namespace krylith
