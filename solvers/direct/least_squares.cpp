#include "solvers/direct/least_squares.hpp"

#include <krylith/krylov.hpp>
#include <krylith/snapshot.hpp>

#include "formats/offered.hpp"
#include "solvers/direct/augmented_system.hpp"
#include "solvers/krylov/solver_impl.hpp"

namespace krylith::detail {
namespace {

template <Scalar T>
class AugmentedLu final : public SolverImpl<T> {
public:
    AugmentedLu(const SystemMatrix<T>& A, const SolveOptions& options, Config factors,
                bool is_offered)
        : SolverImpl<T>("augmented-lu", A),
          matrix_(A),
          is_offered_(is_offered),
          own_{options.rtol, options.atol, options.max_iterations, options.etol},
          keeps_history_(options.history),
          monitor_(options.monitor),
          factors_(std::move(factors)),
          work_{Scratch<T>(A.domain(), 3), Scratch<T>(A.range(), 3)} {
        this->borrowed_part("A", A);
        factor();
    }

    FutureReport start(const View<const T>& b, const View<T>& x, const Request& request) override {
        const ProductScope scope;
        const int side = request.op == Op::none ? 0 : 1;
        const Tolerances tolerances = overridden(own_, request.tolerances);
        const Collective checked(A.range(), "solve", {columns_alike(b.cols())}, [&] {
            this->require_operands(b, x, request.op);
            work_[side].reserve(b.cols());
        });
        if (is_offered_) matrix_.refresh();
        const Values<T> now = matrix_.csr().values;
        if (holds_anywhere(A.range(), !factored_ || !factored_->equals(now.data(), now.bytes())))
            factor();
        Report report = b.cols() == 0 ? Report() : fit(side, b, x, tolerances);
        report.config = origin_.config
                            ? to_string(with_tolerances(*origin_.config,
                                                        overridden(changed_, request.tolerances)))
                            : "";
        origin_.tell(report);
        for (std::string& warning : Tree::warnings(system(side).factors()))
            report.warnings.push_back(std::move(warning));
        return std::make_shared<std::optional<Report>>(std::move(report));
    }
    void set_tolerances(const Tolerances& tolerances) override {
        judge(0).set_tolerances(tolerances);
        own_ = overridden(own_, tolerances);
        changed_ = overridden(changed_, tolerances);
    }
    std::string config() const override {
        return origin_.config ? to_string(with_tolerances(*origin_.config, changed_)) : "";
    }
    std::optional<Operator<T>> preconditioner() const override { return std::nullopt; }
    void set_origin(Origin origin) override { origin_ = std::move(origin); }
    bool has_limit() const override { return own_.max_iterations.has_value(); }
    bool replayable() const override { return false; }
    std::string describe() const override {
        return systems_[0] ? "augmented-lu\n" + systems_[0]->factors().impl().describe()
                           : "augmented-lu";
    }

private:
    using SolverImpl<T>::A;
    using Watched = typename AugmentedSystem<T>::Watched;

    void factor(bool is_wary = false) {
        is_wary_ = is_wary;
        factored_.reset();
        for (auto& own : systems_) own.reset();
        system(0);
        const Values<T> values = matrix_.csr().values;
        factored_.emplace(A.device(), values.data(), values.bytes());
    }
    void refresh_own() override { factor(); }
    /// That of A, or with 1 of its adjoint.
    AugmentedSystem<T>& system(int side) {
        auto& own = systems_[side];
        together(A.range(), [&] {
            if (own) return;
            const auto make = [&](bool is_wary) {
                own = std::make_unique<AugmentedSystem<T>>(
                    side == 0 ? matrix_.csr() : matrix_.csr().adjoint(), factors_, is_wary);
            };
            try {
                make(is_wary_);
            } catch (const Error& error) {
                // Rounding may have swallowed the smaller shift.
                if (is_wary_ || error.kind() != Error::Kind::bad_input) throw;
                make(true);
            }
        });
        return *own;
    }
    /// A solver that takes no step, and so only applies the residual rule.
    SolverImpl<T>& judge(int side) {
        if (!judges_[side]) judges_[side] = Lsmr<T>(side == 0 ? A : adjoint_view(A));
        return impl_of(judges_[side].value());
    }
    std::size_t own_bytes() const override {
        std::size_t bytes = work_[0].bytes() + work_[1].bytes();
        for (const auto& own : systems_)
            bytes += own ? own->bytes() + own->factors().stored_bytes() : 0;
        return bytes;
    }

    /// Leaves x in the first set of work vectors, and returns the estimates of its error.
    std::vector<double> shortest_fit(int side, const View<const T>& b, const View<const T>& guess,
                                     double wanted) {
        const View<T> x = work_[side].get(b.cols()), change = work_[side].get(b.cols(), 1),
                      earlier = work_[side].get(b.cols(), 2);
        std::vector<double> errors = system(side).solve(b, {}, wanted, Watched::solution);
        system(side).copy_solution(x);
        // The part of the change that lies in A's null space is the residual of a fit by A^H. It
        // may be far longer than x, and take digits with it, which another round puts back.
        for (int round = 0; system(side).is_rank_deficient() && round < 4; ++round) {
            copy(x, earlier);
            if (round > 0) {
                system(side).solve(b, x, wanted, Watched::solution);
                system(side).copy_solution(change);
                axpby(1, change, 1, x);
            }
            copy(x, change);
            axpby(-1, guess, 1, change);
            system(1 - side).solve(change, {}, wanted, Watched::image);
            system(1 - side).copy_residual(change);
            axpby(-1, change, 1, x);
            if (round == 0) continue;
            axpby(-1, x, 1, earlier);
            const std::vector<Real<T>> moved = norm(earlier), sizes = norm(x);
            for (std::size_t j = 0; j < errors.size(); ++j)
                errors[j] = moved[j] == 0 ? 0 : moved[j] < sizes[j] ? moved[j] / sizes[j] : 1;
            if (std::ranges::max(errors) <= wanted) break;
        }
        return errors;
    }

    Report fit(int side, const View<const T>& b, const View<T>& x, const Tolerances& tolerances) {
        constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();
        const Request only_judge{{tolerances.rtol, tolerances.atol, 0, 0}};
        const View<T> found = work_[side].get(b.cols());
        const double rtol = tolerances.rtol.value_or(default_rtol<T>),
                     wanted = std::min(default_rtol<T>, tolerances.etol.value_or(100 * rtol));
        copy(x, found);
        Report guess = judge(side).solve(b, found, only_judge);
        if (tolerances.max_iterations == 0) return guess;

        std::vector<double> errors = shortest_fit(side, b, x, wanted);
        if (!is_wary_ && system(side).is_rank_deficient() && !(std::ranges::max(errors) <= 1e-2)) {
            factor(true);
            errors = shortest_fit(side, b, x, wanted);
        }

        // Where rows and columns both depend on others, rounding in the heavy ones decides which x
        // is the shortest, and no step shows that.
        const bool is_doubly_deficient =
            system(side).is_rank_deficient() && system(1 - side).is_rank_deficient();
        const double of_columns = is_doubly_deficient ? system(1 - side).unevenness() : 1;
        const double unseen =
            epsilon * of_columns * std::min(of_columns, system(side).unevenness());
        const Report fitted = judge(side).solve(b, found, only_judge);
        const std::vector<Real<T>> b_norms = norm(b.over(side == 0 ? A.range() : A.domain()));
        std::vector<Outcome> outcomes;
        for (Index j = 0; j < b.cols(); ++j) {
            const ColumnReport &own = fitted.columns[j], &before = guess.columns[j];
            if (own.status == Status::non_finite || before.status == Status::non_finite) {
                outcomes.push_back(
                    {Status::non_finite, 1, before.residual, 0, HUGE_VAL, HUGE_VAL, false});
                continue;
            }
            copy(found.column(j), x.column(j));
            const double relative = std::max(rtol, tolerances.atol.value_or(0) / b_norms[j]),
                         given = error_target(tolerances.etol.value_or(-1), relative),
                         target = given > 0 ? given : 100 * relative;
            const bool is_right = errors[j] <= std::max(target, 4 * epsilon);
            outcomes.push_back({!is_right                         ? Status::stagnation
                                : own.status == Status::converged ? Status::converged
                                                                  : Status::least_squares,
                                1, own.residual, 0,
                                b_norms[j] > 0 ? std::max(errors[j], std::min(unseen, 1.0)) : 0,
                                given > 0 ? given : HUGE_VAL, is_right || own.residual_is_met});
        }
        A.device().synchronize();
        // The whole counts as one iteration.
        Report report = report_of(outcomes);
        for (std::size_t j = 0; keeps_history_ && j < outcomes.size(); ++j)
            report.columns[j].history = {guess.columns[j].residual, outcomes[j].residual};
        // Nothing is left to stop.
        if (monitor_) monitor_({1, report.residual});
        return report;
    }

    SystemMatrix<T> matrix_;
    /// It is a copy of what a format has offered, and no product of that format tests x.
    bool is_offered_;
    /// The options' tolerances with what `set_tolerances` has changed, and those changes alone.
    Tolerances own_, changed_;
    bool keeps_history_;
    std::function<bool(const Progress&)> monitor_;
    Config factors_;
    Origin origin_;
    std::unique_ptr<AugmentedSystem<T>> systems_[2];
    std::optional<Solver<T>> judges_[2];
    Scratch<T> work_[2];
    /// No count of changes would do, since a caller may write into borrowed arrays or a view.
    std::optional<Snapshot> factored_;
    bool is_wary_ = false;
};

/// Whether LSMR fails to find a random x again from A x.
template <Scalar T>
bool lacks_full_rank(const Operator<T>& A, Index iterations) {
    constexpr bool is_single = std::same_as<Real<T>, float>;
    MultiVector<T> x(A.domain(), 2), b(A.range());
    Algebra<T>::fill_randomly(x.column(1));
    A.apply(x.column(1), b);
    Lsmr<T>(A, {.rtol = is_single ? 1e-6 : 1e-11, .max_iterations = iterations, .etol = 0})
        .solve(b, x.column(0));
    axpby(-1, x.column(1), 1, x.column(0));
    // A null vector takes about as much of x as one element has.
    const std::vector<Real<T>> sizes = norm(x);
    return !(sizes[0] <= (is_single ? 1e-4 * sizes[1] : 1e-4));
}

}  // namespace

template <Scalar T>
Solver<T> make_augmented_lu(const Operator<T>& A, const std::optional<Operator<T>>& preconditioner,
                            const SolveOptions& options, const SparseDirectOptions& factors) {
    if (preconditioner) refuse("augmented-lu takes no preconditioner");
    const auto matrix = SystemMatrix<T>::of(A);
    if (!matrix) refuse("augmented-lu needs the entries of a matrix, and A has only products");
    // cuDSS does not pivot freely enough to show a deficient rank, and x is then not the shortest.
    Config lu = "sparse-lu(allow_singular=true, on_host=true)";
    if (factors.max_bytes) lu = lu.with_value("max_bytes", *factors.max_bytes);
    return Solver<T>(std::make_shared<AugmentedLu<T>>(
        *matrix, options, lu, dynamic_cast<const Offered<T>*>(&A.impl()) != nullptr));
}

template <Scalar T>
std::string doubt_about_rank(const Operator<T>& A, const std::optional<Operator<T>>& M,
                             Report& report) {
    const Index rows = A.range().global_rows(), cols = A.domain().global_rows(),
                iterations = 4 * report.iterations + 100;
    if (!M) {
        // The test doubles the work, and the factors of a large matrix may cost far more.
        const bool hides = std::min(rows, cols) <= 300 &&
                           lacks_full_rank(rows < cols ? adjoint_view(A) : A, iterations);
        return hides ? "A may have singular values too small for it to find" : "";
    }
    if (!lacks_full_rank(A * *M, iterations)) return "";
    report.error_estimate = HUGE_VAL;
    for (ColumnReport& column : report.columns) column.error_estimate = HUGE_VAL;
    return report.warnings.emplace_back("A may lack full rank, and x is then not the shortest");
}

#define KRYLITH_INSTANTIATE(T)                                                                   \
    template Solver<T> make_augmented_lu(const Operator<T>&, const std::optional<Operator<T>>&,  \
                                         const SolveOptions&, const SparseDirectOptions&);       \
    template std::string doubt_about_rank(const Operator<T>&, const std::optional<Operator<T>>&, \
                                          Report&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
