// What stands around any library's sparse factors: the search for a way to factor that is stable,
// and the refinement of each solve.

#include "solvers/direct/sparse_inverse.hpp"

#include <krylith/interruption.hpp>
#include <krylith/solver.hpp>

#include "device/backend.hpp"
#include "formats/analysis/analyser.hpp"
#include "solvers/direct/factor_input.hpp"
#include "solvers/direct/factor_probe.hpp"
#include "vectors/blend.hpp"

namespace krylith::detail {
namespace {

enum class Library { cudss, frontal, mumps };

/// One way to factor.
struct Route {
    Library library;
    FactorForm form;
    bool matches = false;
    double pivot_floor = 0;

    bool on_gpu() const { return library == Library::cudss; }
    bool operator==(const Route& other) const = default;
};

/// The cheapest first. cuDSS pivots only within small blocks. Where that is not enough, small
/// pivots are raised so far that refinement can undo it (Li and Demmel, "Making sparse Gaussian
/// elimination scalable by static pivoting", 1998).
std::vector<Route> routes_for(FactorForm form, bool on_gpu, const Properties& A, Index rows,
                              double epsilon, bool is_unrefined) {
    const bool is_general = form == FactorForm::general, is_definite = form == FactorForm::definite;
    const Index weak = A.rows.weak;
    const double noise = 16 * epsilon;
    std::vector<Route> routes;
    // With mostly weak pivots, the equations are in another order than the unknowns.
    const bool is_shuffled = is_general && !A.is_hermitian && 2 * weak > rows;
    if (on_gpu && !is_shuffled) {
        routes.push_back({Library::cudss, form, false, noise});
        if (is_definite) return routes;
        routes.push_back({Library::cudss, form, false, std::sqrt(epsilon)});
        // The order then leaves tiny pivots only for a body that its constraints alone hold.
        if (A.rows.zero > 0 && are_few_constraints(A.rows.zero, rows))
            std::swap(routes[0], routes[1]);
    }
    if (on_gpu) routes.push_back({Library::cudss, form, true, noise});
    const bool must_pivot = is_shuffled || (is_unrefined && weak > 0 && !is_definite);
    if (!on_gpu && !(must_pivot && built_with_mumps)) routes.push_back({Library::frontal, form});
    if (built_with_mumps)
        routes.push_back({Library::mumps, form, is_general && weak > rows / 1000});
    return routes;
}

[[noreturn]] void rethrow_as_error() try { throw; } catch (const std::bad_alloc&) {
    throw Error(Error::Kind::out_of_memory, "out of memory on the host, in a sparse factorization");
}

template <Scalar T>
class SparseInverse final : public Composite<T>, public Factored {
    static constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();

public:
    SparseInverse(const SystemMatrix<T>& A, SystemMatrix<T> original,
                  std::shared_ptr<const FactorTask> task)
        : Composite<T>(task->name, A.range(), A.domain()),
          A_(A),
          original_(std::move(original)),
          task_(std::move(task)),
          options_(task_->options),
          may_use_gpu_(!options_.on_host && factors_on_gpu(A.device())),
          work_(this->scratch(A.range(), 2)) {
        if (A.rows() > 0) take_values(options_.defers);
    }

    bool replayable() const override { return !this->device().is_cuda(); }
    Index revision() const override { return factorizations_; }
    std::string describe() const override {
        if (!factors_) return name();
        constexpr const char* forms[] = {"L U", "L D L^T", is_complex<T> ? "L D L^H" : "L D L^T",
                                         "Cholesky"};
        return text(name(), "\n", forms[static_cast<int>(now_.route.form)], " by ",
                    factors_->describe(), "; ", now_.refinements, " steps of refinement",
                    now_.is_shifted ? "; singular, so its diagonal is shifted" : "");
    }
    std::vector<std::string> warnings() const override {
        std::vector<std::string> all;
        if (!factors_) return all;
        if (auto own = factors_->warning()) all.push_back(std::move(*own));
        if constexpr (built_with_cuda) {
            if (this->device().is_cuda() && !now_.route.on_gpu() && !options_.on_host)
                all.push_back(
                    text(name(), " ran on the host, since ",
                         may_use_gpu_ ? "cuDSS found no stable pivots" : cudss_obstacle()));
        }
        return all;
    }

    PivotSummary pivots() override {
        if (A_.rows() == 0) return {0, 1, 0, true};
        restore();
        // Refinement mends a solve with pivots that have grown, but not their product or signs.
        if (built_with_mumps && now_.route.library == Library::frontal && !factors_->is_stable() &&
            probe().refinements > 0) {
            now_.route.library = Library::mumps;
            now_.probe.reset();
            factors_.reset();
            restore();
        }
        PivotSummary found = factors_->pivots();
        found.is_hermitian = this->is_hermitian();
        found.is_singular = is_singular();
        // A definite matrix is also shifted for a negative pivot, and a raised one may not have
        // been zero.
        found.has_zero =
            now_.route.form != FactorForm::definite &&
            (now_.is_shifted || (factors_->raised_pivots() > 0 && now_.statistics.empty > 0));
        // Factors that need much refinement are those of another matrix.
        if (probe().refinements > 1) {
            found.log_size.reset();
            found.negative.reset();
        }
        return found;
    }

private:
    /// All that is needed to factor the same values again.
    struct State {
        RowStatistics statistics{};
        Route route{};
        std::shared_ptr<const Dissection> order{};
        std::vector<int> partners{};
        std::shared_ptr<const Csr<T>> entries{};
        bool is_bare = false, is_shifted = false, awaits_factors = false;
        /// The steps of each product inside a solve.
        int refinements = 0;
        std::optional<FactorProbe<T>> probe{};
    };

    const char* name() const { return task_->name; }
    FactorProbe<T>& probe() { return now_.probe ? *now_.probe : now_.probe.emplace(A_, *factors_); }
    bool is_singular() {
        return now_.is_shifted || !probe().is_stable || probe().is_singular(A_, *factors_);
    }

    void analyse() {
        factors_.reset();
        const Route& route = now_.route;
        const double room =
            route.on_gpu()
                ? static_cast<double>(Backend::of(this->device()).free_bytes().value_or(0))
                : room_on_host();
        const FactorRequest request{
            name(),
            route.form,
            route.matches,
            route.pivot_floor,
            std::min(room, options_.max_bytes ? static_cast<double>(*options_.max_bytes) : room),
            now_.order,
            now_.partners};
        if constexpr (built_with_cuda) {
            if (route.on_gpu()) factors_ = make_cudss_factorizer<T>(request, *now_.entries);
        }
        if (route.library == Library::frontal)
            factors_ = make_frontal_factorizer<T>(request, *now_.entries);
        if constexpr (built_with_mumps) {
            if (route.library == Library::mumps)
                factors_ = make_mumps_factorizer<T>(request, *now_.entries);
        }
    }

    /// False if a pivot could not be used.
    bool factor() {
        Interruption::poll_active();
        ++factorizations_;
        const bool has_pivots = factors_->factorize(*now_.entries);
        Interruption::poll_active();
        return has_pivots;
    }

    /// Takes the entries of A with that shift, and unless the analysis is `kept`, analyses them.
    void take_entries(const Csr<T>& A, double shift, bool is_kept) {
        const Route& route = now_.route;
        const bool is_general = route.form == FactorForm::general;
        // A matching would move the zeros that stand in for a diagonal, and they would fill in.
        const bool is_bare =
            is_general && route.matches && shift == 0 && now_.statistics.empty == 0;
        is_kept = is_kept && is_bare == now_.is_bare;
        auto pattern = is_kept   ? now_.entries->pattern
                       : is_bare ? A.pattern
                                 : FactorInput<T>::pattern_of(*A.pattern, !is_general);
        now_.entries = std::make_shared<const Csr<T>>(
            is_bare ? Csr<T>{pattern, A.values.clone()} : FactorInput<T>::on(pattern, A, shift));
        now_.is_bare = is_bare;
        if (is_kept) return;
        factors_.reset();
        now_.order.reset();
        // cuDSS's own order takes no care of missing pivots.
        const bool dissects = A_.rows() >= least_rows_to_dissect || now_.statistics.zero > 0;
        if (route.on_gpu() && !route.matches && dissects &&
            Neighbours::can_hold(A_.rows(), A.pattern->entries())) {
            auto& kept = original_.structure().dissection;
            dissect_once(kept, *A.pattern, FactorInput<T>::partners_of(A, now_.statistics));
            now_.order = kept;
        }
        now_.partners = route.library == Library::frontal
                            ? FactorInput<T>::partners_of(A, now_.statistics).to_host()
                            : std::vector<int>();
        analyse();
    }

    /// Factors without pivoting are kept only if one step of refinement undoes their growth.
    bool needs_pivoting() {
        if (factors_->is_stable()) return false;
        const double growth = factors_->growth();
        if (!(growth <= std::max(harmless_growth, 0.01 / std::sqrt(epsilon))) ||
            probe().refinements > 1)
            return true;
        // Growth and weak pivots hide how nearly singular a matrix is.
        return (growth > harmless_growth || now_.statistics.weak > 0) && is_singular();
    }

    /// Returns whether the route has given stable factors.
    bool follow(const Route& route, const Csr<T>& A, bool keeps_analysis) {
        now_.route = route;
        now_.refinements = 0;
        now_.probe.reset();
        take_entries(A, 0, keeps_analysis);
        if (!factors_) return false;
        const bool has_better = route.library == Library::frontal && built_with_mumps;
        // Constraints that repeat each other can leave a pivot block of mere rounding.
        const bool may_repeat = route.library == Library::mumps &&
                                route.form != FactorForm::general && now_.statistics.zero > 0;
        now_.is_shifted = !factor() || (may_repeat && !probe().is_stable);
        if (now_.is_shifted) {
            if (task_->refuses_singular || has_better) return false;
            now_.probe.reset();
            // One step undoes the shift outside the null space.
            now_.refinements = options_.allow_singular ? 0 : 1;
            // This much lifts a zero pivot clear of rounding, and hardly changes anything else.
            take_entries(A, 256 * epsilon, true);
            if (!factor()) {
                if (route.form == FactorForm::definite) return false;
                take_entries(A, std::sqrt(epsilon), true);
                if (!factor()) return false;
            }
        }
        if (factors_->is_stable() && !task_->refuses_singular) return true;
        if (!options_.allow_singular) now_.refinements = probe().refinements;
        if (!probe().is_stable || (has_better && needs_pivoting())) return false;
        // With pivots that were raised only to the size of rounding, refinement gains by chance.
        return !(route.on_gpu() && route.form != FactorForm::definite &&
                 route.pivot_floor <= 16 * epsilon && probe().refinements > 2 &&
                 factors_->raised_pivots() > 0);
    }

    void take_values(bool only_analyses = false) {
        const Csr<T> A = A_.csr();
        now_.statistics = MeasuredRows<T>(A_).statistics();
        const std::vector<Route> routes = routes_for(
            task_->form, may_use_gpu_, {now_.statistics, original_.properties().is_hermitian},
            A_.rows(), epsilon, options_.allow_singular);
        now_.awaits_factors = only_analyses;
        if (only_analyses) {
            // A library may decline a pattern, and then leaves no analysis.
            for (std::size_t k = 0; !factors_ && k < routes.size(); ++k) {
                now_.route = routes[k];
                take_entries(A, 0, false);
            }
            return;
        }
        // What has served the last values is tried first, with its analysis.
        bool is_done = factors_ && std::ranges::count(routes, now_.route) > 0 &&
                       follow(Route(now_.route), A, true);
        for (std::size_t k = 0; !is_done && k < routes.size(); ++k)
            is_done = follow(routes[k], A, false);
        if (!is_done && !built_with_mumps && !may_use_gpu_)
            refuse_for(Error::Cause::singular, name(),
                       ": the matrix is singular, or needs MUMPS, which this Krylith was built "
                       "without; on Debian and Ubuntu install libmumps-seq-dev");
        if (!is_done || (task_->refuses_singular && is_singular())) refuse_singular();
        this->set_hermitian(task_->form == FactorForm::definite ||
                            task_->form == FactorForm::hermitian);
    }

    [[noreturn]] void refuse_singular() const {
        refuse_for(
            Error::Cause::singular, name(),
            task_->form == FactorForm::definite
                ? ": the matrix is not definite, or is singular in this precision; try sparse-ldl"
                : ": the matrix is singular in this precision",
            options_.allow_singular ? ""
            : task_->refuses_singular
                ? "; if b lies in its range, say allow_singular=true and put a solver around it"
                : "; if b lies in its range, put a solver around these factors");
    }

    /// Values that were refused, or a refresh that was interrupted, leave the earlier values. Those
    /// are factored again when they are next needed.
    void restore() {
        if (now_.awaits_factors) refresh_own();
        if (factors_ || A_.rows() == 0) return;
        try {
            analyse();
            if (!factors_) throw std::bad_alloc();
            factor();
        } catch (...) {
            factors_.reset();
            throw;
        }
    }
    void refresh_own() override {
        if (A_.rows() == 0) return;
        State earlier = now_;
        try {
            take_values();
        } catch (...) {
            factors_.reset();
            now_ = std::move(earlier);
            ++factorizations_;
            rethrow_as_error();
        }
    }

    /// The adjoint is the conjugate of the transpose.
    void substitute(const View<const T>& b, const View<T>& x, Op op) {
        const bool conjugates = is_complex<T> && op != Op::none;
        const View<T> r = work_.get(b.cols());
        if (conjugates && r.data() != b.data()) copy(b, r);
        if (conjugates) Blending<T>::conjugate(r);
        factors_->solve(conjugates ? r : b, x,
                        op != Op::none && now_.route.form == FactorForm::general);
        if (conjugates) Blending<T>::conjugate(x);
    }
    /// x is a work vector of the wrapper, and so column-major, as the libraries need.
    void solve(const View<const T>& x, const View<T>& y, Op op) try {
        if (A_.rows() == 0) return;
        restore();
        const bool stands_alone = !options_.allow_singular && !ProductScope::is_inside_solve();
        if (stands_alone && is_singular()) refuse_singular();
        const View<T> r = work_.get(x.cols()), step = work_.get(x.cols(), 1);
        substitute(x, y, op);
        for (int k = stands_alone ? probe().refinements : now_.refinements; k > 0; --k) {
            copy(x, r);
            A_.apply(-1, y, 1, r, op);
            substitute(r, step, op);
            axpby(1, step, 1, y);
        }
    } catch (const std::bad_alloc&) {
        rethrow_as_error();
    }

    void multiply(const View<const T>& x, const View<T>& y) override { solve(x, y, Op::none); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        solve(x, y, Op::adjoint);
    }
    void prepare_own(Op op, Index columns) override {
        restore();
        const bool stands_alone = !options_.allow_singular && !ProductScope::is_inside_solve();
        if (A_.rows() > 0 && stands_alone) is_singular();
        if (now_.refinements > 0 || (now_.probe && now_.probe->refinements > 0))
            A_.prepare(op, columns);
    }
    std::size_t own_bytes() const override {
        return (factors_ ? factors_->device_bytes() : 0) +
               (now_.entries ? now_.entries->pattern->bytes() + now_.entries->values.bytes() : 0);
    }

    SystemMatrix<T> A_, original_;
    std::shared_ptr<const FactorTask> task_;
    SparseDirectOptions options_;
    bool may_use_gpu_;
    Scratch<T>& work_;
    State now_;
    std::unique_ptr<Factorizer<T>> factors_;
    Index factorizations_ = 0;
};

}  // namespace

template <Scalar T>
Operator<T> make_sparse_inverse(const SystemMatrix<T>& copy, const SystemMatrix<T>& original,
                                std::shared_ptr<const FactorTask> task) try {
    return Operator<T>(std::make_shared<SparseInverse<T>>(copy, original, std::move(task)));
} catch (const std::bad_alloc&) {
    rethrow_as_error();
}

#define KRYLITH_INSTANTIATE(T)                                                               \
    template Operator<T> make_sparse_inverse(const SystemMatrix<T>&, const SystemMatrix<T>&, \
                                             std::shared_ptr<const FactorTask>);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
