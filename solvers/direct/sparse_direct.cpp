// What stands around any library's sparse factors: equilibration before, and a test and refinement
// after.

#include <limits>

#include <krylith/algebra.hpp>

#include "device/backend.hpp"
#include "formats/analysis/analyser.hpp"
#include "formats/analysis/fill.hpp"
#include "formats/sparse/derived.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/direct/factorizer.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith {
namespace detail {
namespace {

constexpr int max_refinements = 4;

const char* sparse_name(bool definite) { return definite ? "sparse-cholesky" : "sparse-lu"; }

/// The inverse of a matrix that is equilibrated already.
template <Scalar T>
class SparseInverse final : public Composite<T> {
    static constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();

public:
    SparseInverse(const SystemMatrix<T>& A, bool definite, const SparseDirectOptions& options)
        : Composite<T>(sparse_name(definite), A.range(), A.domain()),
          A_(A),
          definite_(definite),
          options_(options),
          on_gpu_(!options.on_host && factors_on_gpu(A.device())),
          work_(this->scratch(A.range(), 2)) {
        if (options.max_bytes.value_or(0) < 0)
            refuse(name(), ": max_bytes is ", *options.max_bytes, "; expected 0 or more");
        this->set_hermitian(definite);
        has_strong_diagonal_ = has_strong_diagonal();
        if (A.rows() > 0) take_values();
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
    const char* name() const { return sparse_name(definite_); }
    bool has_strong_diagonal() const {
        return definite_ || A_.properties().rows.weak <= A_.rows() / 1000;
    }

    std::unique_ptr<Factorizer<T>> analysed(const Csr<T>& matrix) const {
        const double room =
            on_gpu_ ? static_cast<double>(Backend::of(this->device()).free_bytes().value_or(0))
                    : 0.8 * host_memory_limit();
        const FactorRequest request{
            name(), definite_, has_strong_diagonal_,
            options_.max_bytes ? static_cast<double>(*options_.max_bytes) : room};
        if constexpr (built_with_cuda) {
            if (on_gpu_) return make_cudss_factorizer<T>(request, matrix);
        }
        if constexpr (built_with_eigen) return make_eigen_factorizer<T>(request, matrix);
        refuse(name(), ": this Krylith was built without Eigen, so it cannot factor on the host");
    }

    Csr<T> shifted(const Csr<T>& entries, double shift) const {
        MultiVector<T> ones(A_.range());
        fill(ones, 1);
        return Spgemm<T>::add(1, entries, static_cast<Real<T>>(shift),
                              Derived<T>::on_diagonal(ones));
    }
    /// Only the first call analyses the pattern. False if a pivot could not be used.
    bool factor(Csr<T> entries) {
        entries_ = std::move(entries);
        ++factorizations_;
        if (!factors_) factors_ = analysed(*entries_);
        if (!factors_->factorize(*entries_)) return false;
        if (adjoint_factors_) factor_adjoint();
        return true;
    }
    void take_values() {
        // Even a shift of 0 puts an entry on each diagonal place, as the libraries need.
        is_shifted_ = !factor(shifted(A_.csr(), 0));
        // This much lifts a zero pivot clear of rounding, and hardly changes anything else.
        if (is_shifted_ &&
            !(options_.allow_singular && factor(shifted(entries_.value(), 256 * epsilon))))
            refuse_singular();
        if (!options_.allow_singular) confirm();
    }
    void factor_adjoint() {
        adjoint_matrix_ = Derived<T>::adjoint_of(entries_.value());
        std::unique_ptr<Factorizer<T>> factors =
            adjoint_factors_ ? std::move(adjoint_factors_) : analysed(*adjoint_matrix_);
        if (!factors->factorize(*adjoint_matrix_)) refuse_singular();
        adjoint_factors_ = std::move(factors);
    }
    [[noreturn]] void refuse_singular() const {
        refuse_for(
            Error::Cause::singular, name(),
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
            A_.apply(-1, x, 1, r);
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

    void substitute(const View<const T>& b, const View<T>& x, Op op) {
        const bool has_own = op != Op::none && adjoint_factors_;
        (has_own ? adjoint_factors_ : factors_)->solve(b, x, op != Op::none && !has_own);
    }
    /// x is a work vector of the wrapper, and so column-major, as the libraries need.
    void solve(const View<const T>& x, const View<T>& y, Op op) {
        const View<T> r = work_.get(x.cols()), step = work_.get(x.cols(), 1);
        substitute(x, y, op);
        for (int k = 0; k < refinements_; ++k) {
            copy(x, r);
            A_.apply(-1, y, 1, r, op);
            substitute(r, step, op);
            axpby(1, step, 1, y);
        }
    }

    void multiply(const View<const T>& x, const View<T>& y) override { solve(x, y, Op::none); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        solve(x, y, Op::adjoint);
    }
    void prepare_own(Op op, Index columns) override {
        if (op != Op::none && !factors_->has_adjoint() && !adjoint_factors_) factor_adjoint();
        if (refinements_ > 0) A_.prepare(op, columns);
    }
    /// Values that are refused leave the factors of the earlier ones, which are computed again.
    void refresh_own() override {
        if (!entries_) return;
        // The wrapper answers this with a new analysis, which lets the pivots leave the diagonal.
        if (has_strong_diagonal_ && !has_strong_diagonal())
            refuse(name(), ": the diagonal has become weak");
        Csr<T> earlier{entries_->pattern, entries_->values.clone()};
        const std::pair before(is_shifted_, refinements_);
        try {
            take_values();
        } catch (const Error&) {
            factor(std::move(earlier));
            std::tie(is_shifted_, refinements_) = before;
            throw;
        }
    }
    std::size_t own_bytes() const override {
        if (!entries_) return 0;
        return factors_->device_bytes() +
               (adjoint_factors_ ? adjoint_factors_->device_bytes() : 0) +
               entries_->pattern->bytes() + entries_->values.bytes();
    }

    SystemMatrix<T> A_;
    bool definite_;
    SparseDirectOptions options_;
    bool on_gpu_, is_shifted_ = false, has_strong_diagonal_ = true;
    Scratch<T>& work_;
    /// What was factored.
    std::optional<Csr<T>> entries_;
    /// For a library that cannot solve with the adjoint of its factors.
    std::optional<Csr<T>> adjoint_matrix_;
    std::unique_ptr<Factorizer<T>> factors_, adjoint_factors_;
    int refinements_ = 0;
    Index factorizations_ = 0;
};

template <Scalar T>
Operator<T> sparse_inverse(const Matrix<T>& A, bool definite, const SparseDirectOptions& options) {
    const char* name = sparse_name(definite);
    const auto equilibrate = [=, whole = SystemMatrix<T>(require_square(name, A))](
                                 const DistributedCsr<T>& entries, const MultiVector<T>& diagonal) {
        if (whole.properties().rows.non_finite > 0)
            refuse(name, ": the matrix holds an Inf or a NaN");
        if (!definite) return Scaling<T>::by_largest_entries(entries);
        Symmetry<T>::require(name, whole, "; expected both triangles; sparse-lu takes any matrix");
        return Scaling<T>::by_diagonal(diagonal);
    };
    try {
        Operator<T> inverse = set_up<SparseInverse<T>, T>(
            A, {.positive = definite, .equilibrate = equilibrate}, definite, options);
        note_coverage<T>(inverse, A, Coverage::all_modes);
        return inverse;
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

/// `growth` is the size of the factors over that of a Cholesky factor.
static Effort effort_of_factors(const Sizes& A, const Config& config, double growth) {
    const double flops = A.flop() * A.fill.flops;
    if (A.factors_on_gpu && config.value("on_host") != Config::Value(true)) {
        // cuDSS is slow to start, and then dissects the graph level by level on the host.
        return {.set_up = {.flops = growth * flops},
                .on_host = {.lookups = 3e6 + 25 * A.rows * std::log2(A.rows + 1) + 5 * A.entries}};
    }
    // Short columns are eliminated one by one, and read an entry for each pair of flops.
    const Work numeric =
        growth == 1 && A.fill.flops < long_columns * A.fill.entries
            ? Work{.bytes = A.fill.flops * (A.scalar_bytes + 4) / 2,
                   .lookups = 1.5 * A.fill.entries,
                   .flops = flops}
            : Work{.lookups = 4 * A.fill.entries, .flops = flops} * std::max(1.0, growth / 2);
    // Permuting and converting the entries takes as long as ordering them.
    return {.on_host = Work{.lookups = 2 * lookups_to_order * A.entries} + numeric};
}

Effort effort_of_sparse_cholesky(const Sizes& A, const Config& config) {
    return effort_of_factors(A, config, 1);
}

Effort effort_of_sparse_lu(const Sizes& A, const Config& config) {
    // Pivots that leave the diagonal spoil the order.
    return effort_of_factors(A, config, A.has_full_diagonal ? 2 : 8);
}

Effort effort_of_augmented_lu(const Sizes& A, const Config& /*config*/) {
    // The graph is taken for that of a 2-D mesh.
    Sizes system = A;
    system.fill = {10 * A.entries, 10 * A.entries * std::sqrt(A.entries)};
    return effort_of_factors(system, "sparse-lu(on_host=true)", 8);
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
