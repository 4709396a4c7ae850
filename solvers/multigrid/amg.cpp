#include <krylith/multigrid.hpp>

#include <deque>
#include <iomanip>

#include <krylith/algebra.hpp>

#include "device/build.hpp"
#include "solvers/multigrid/galerkin.hpp"
#include "solvers/multigrid/level_solvers.hpp"
#include "solvers/multigrid/prolongator.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/precond/precision.hpp"
#include "solvers/precond/smoother.hpp"

namespace krylith {
namespace detail {
namespace {

constexpr std::size_t max_levels = 25;
/// Smoothing damps the eigenvalues down to the largest over this. An unsymmetric matrix has them
/// off the real axis, where a polynomial for a wider range would grow.
constexpr double hermitian_ratio = 5, general_ratio = 3;

/// Puts the values into the matrix, or makes the matrix the first time.
template <Scalar T>
void store(std::optional<Matrix<T>>& matrix, Csr<T> csr) {
    if (matrix) return storage_of(*matrix).store_values(csr.values.data());
    matrix.emplace(make_sliced(std::move(csr)));
}

template <Scalar T>
struct Level {
    Level(const Device& device, Index rows, Index vector_sets)
        : vectors(device, rows, vector_sets) {}

    std::optional<Matrix<T>> A;
    /// The last level has an inverse if it is small, and else a smoother alone.
    std::optional<Matrix<T>> inverse;
    std::optional<ChebyshevSteps<T>> smoother;
    /// To the next level.
    std::optional<Prolongator<T>> prolongator;
    std::optional<Matrix<T>> P, R;
    std::optional<Assembly> transposition;
    Galerkin<T> galerkin;
    /// One to smooth with; below the first level also b and x.
    Scratch<T> vectors;

    std::vector<const Matrix<T>*> matrices() const {
        std::vector<const Matrix<T>*> present;
        for (const auto* matrix : {&A, &inverse, &P, &R}) {
            if (*matrix) present.push_back(&**matrix);
        }
        return present;
    }
};

template <Scalar T>
class Amg final : public Preconditioner<T> {
public:
    Amg(const Matrix<T>& A, const AmgOptions<T>& options)
        : Preconditioner<T>("amg", A, true, 0), options_(options), near_null_(A.device(), 0, 0) {
        if (options.near_null_space) near_null_ = clone(*options.near_null_space);
        options_.near_null_space.reset();
        levels_.emplace_back(A.device(), A.rows(), 1).A = A;
        compute(true);
        near_null_ = MultiVector<T>(A.device(), 0, 0);
    }

    void refresh() override { compute(false); }
    std::size_t stored_bytes() const override;
    std::string describe() const;

private:
    /// All values, level by level; with `coarsens`, also the levels and their aggregates.
    void compute(bool coarsens) {
        const Matrix<T>& finest = *levels_[0].A;
        Entries<T>::invert_diagonal("amg", finest.diagonal(), false);
        Csr<T> csr = storage_of(finest).csr();
        // A dense matrix's pattern is wherever its nonzeros are now.
        if (coarsens && finest.format() == Format::dense) dense_pattern_ = csr.pattern;
        if (const auto row = dense_pattern_ ? first_different_row(*dense_pattern_, *csr.pattern)
                                            : std::nullopt) {
            refuse_row("amg", "the nonzero entries of", *row,
                       "are not where they were; expected the same pattern, or else a new amg");
        }
        const bool hermitian = Entries<T>::is_hermitian(csr);
        if (std::exchange(this->hermitian, hermitian) != hermitian) ++changes_;
        for (std::size_t l = 0; l < levels_.size(); ++l) {
            Level<T>& level = levels_[l];
            if (l > 0) store(level.A, {csr.pattern, csr.values.clone()});
            if (level.A->rows() <= options_.coarsest_rows)
                return store(level.inverse, LevelSolvers<T>::inverse(csr));
            {
                const MultiVector<T> diagonal = level.A->diagonal();
                set_smoother(level, LevelSolvers<T>::scaling(*level.A, csr, diagonal, hermitian));
                if (coarsens) coarsen(level, csr, diagonal);
            }
            if (level.prolongator) csr = descend(level, std::move(csr));
        }
    }

    int smoothing_steps() const {
        return options_.smoothing_steps.value_or(this->hermitian ? 2 : 4);
    }

    void set_smoother(Level<T>& level, MultiVector<T> scaling) const {
        if (level.smoother) {
            copy(scaling, level.smoother->scaling);
        } else {
            level.smoother.emplace(*level.A, std::move(scaling), 1);
        }
        level.smoother->ratio = this->hermitian ? hermitian_ratio : general_ratio;
    }

    /// Adds a level, unless it would be empty or hardly smaller.
    void coarsen(Level<T>& level, const Csr<T>& csr, const View<const T>& diagonal) {
        if (levels_.size() == max_levels) return;
        const auto unknowns =
            static_cast<int>(levels_.size() == 1 ? options_.unknowns_per_node : near_null_.cols());

        auto prolongator =
            Prolongator<T>::plan(csr, diagonal, unknowns, options_.strength, near_null_);
        const Index rows = prolongator.coarse_rows();
        if (rows == 0 || 10 * rows > 8 * level.A->rows()) return;
        level.prolongator.emplace(std::move(prolongator));
        levels_.emplace_back(this->device(), rows, 3);
    }

    /// Computes P and R, and returns the next level's matrix.
    Csr<T> descend(Level<T>& level, Csr<T> A) const {
        Csr<T> P = level.prolongator->smooth(A, level.smoother->scaling, this->hermitian);
        if (!level.transposition) level.transposition = transposed(*P.pattern);
        Csr<T> R{level.transposition->pattern,
                 Ordering<T>::arrange(this->device(), level.transposition->order, P.values.data(),
                                      true)};
        std::vector<Csr<T>> bands = level.galerkin.multiply(R, A, P);
        A = {nullptr, Values<T>(this->device())};
        store(level.P, std::move(P));
        store(level.R, std::move(R));
        return Galerkin<T>::join(std::move(bands));
    }

    void cycle(std::size_t l, const View<const T>& b, const View<T>& x) {
        Level<T>& level = levels_[l];
        if (level.inverse) return level.inverse->apply(b, x);
        const int steps = smoothing_steps();
        const View<T> other = level.vectors.get(b.cols());
        const View<T>&current = steps % 2 == 0 ? x : other, &spare = steps % 2 == 0 ? other : x;
        level.smoother->run(b, x, other, steps, true);
        if (level.P) {
            Scratch<T>& coarse = levels_[l + 1].vectors;
            const View<T> coarse_b = coarse.get(b.cols(), 1), coarse_x = coarse.get(b.cols(), 2);
            level.smoother->relax({}, b, current, spare);
            level.R->apply(spare, coarse_b);
            cycle(l + 1, coarse_b, coarse_x);
            level.P->apply(1, coarse_x, 1, current);
        }
        level.smoother->run(b, current, spare, steps, false);
    }

    void precondition(const View<const T>& x, const View<T>& y) override { cycle(0, x, y); }
    void prepare_parts(Index columns) override {
        for (Level<T>& level : levels_) {
            level.vectors.reserve(columns);
            if (level.smoother) level.smoother->relax.prepare(columns);
            for (const Matrix<T>* matrix : level.matrices()) matrix->prepare(Op::none, columns);
        }
    }
    Index revision() const override { return changes_; }

    AmgOptions<T> options_;
    /// Of the last level so far, while levels are added.
    MultiVector<T> near_null_;
    std::deque<Level<T>> levels_;
    std::shared_ptr<const Pattern> dense_pattern_;
    Index changes_ = 0;
};

template <Scalar T>
std::size_t Amg<T>::stored_bytes() const {
    std::size_t bytes = 0;
    for (const Level<T>& level : levels_) {
        for (const Matrix<T>* matrix : level.matrices()) bytes += matrix->stored_bytes();
        if (level.smoother) bytes += static_cast<std::size_t>(level.A->rows()) * sizeof(T);
        if (!level.transposition) continue;
        bytes += level.prolongator->bytes() + level.galerkin.bytes() +
                 level.transposition->pattern->bytes() + level.transposition->order.bytes();
    }
    return bytes - levels_[0].A->stored_bytes();
}

template <Scalar T>
std::string Amg<T>::describe() const {
    std::string table = "  level        rows     entries\n";
    double entries = 0;
    for (std::size_t l = 0; l < levels_.size(); ++l) {
        const Matrix<T>& A = *levels_[l].A;
        table += text(std::setw(7), l, std::setw(12), A.rows(), std::setw(12), A.entries(), "\n");
        entries += static_cast<double>(A.entries());
    }
    return text("smoothed aggregation in ", sizeof(Real<T>) == 4 ? "single" : "double",
                " precision, ", levels_.size(), levels_.size() == 1 ? " level" : " levels",
                ", operator complexity ", std::fixed, std::setprecision(2),
                entries / static_cast<double>(std::max<Index>(levels_[0].A->entries(), 1)), "\n",
                table, "  ", smoothing_steps(),
                this->hermitian ? " Chebyshev steps on Jacobi" : " Chebyshev steps on l1-Jacobi",
                " before and after; ",
                levels_.back().inverse
                    ? "the last level is solved densely\n"
                    : "coarsening stalled, so the last level is only smoothed\n");
}

template <Scalar T>
void check(const Matrix<T>& A, const AmgOptions<T>& options) {
    const auto require_between = [](const char* name, auto value, auto low, auto high) {
        if (!(value >= low && value <= high))
            refuse("amg: ", name, " is ", value, "; expected ", low, " to ", high);
    };
    require_between("the number of rows", require_square("amg", A).rows(), 0, INT32_MAX - 1);
    require_between("unknowns_per_node", options.unknowns_per_node, 1, 16);
    require_between("strength", options.strength, 0, 1);
    require_between("smoothing_steps", options.smoothing_steps.value_or(1), 1, 100);
    require_between("coarsest_rows", options.coarsest_rows, 1, 2048);
    if (A.rows() % options.unknowns_per_node != 0) {
        refuse("amg: the matrix has ", A.rows(), " rows; expected a multiple of the ",
               options.unknowns_per_node, " unknowns of a node");
    }
    if (const auto& vectors = options.near_null_space) {
        require_operand("amg", "near_null_space", *vectors, A.device(), A.rows(), vectors->cols());
        require_between("the number of near-null vectors", vectors->cols(), 1, 16);
        for (const Real<T> size : norm(*vectors)) {
            if (!std::isfinite(size)) refuse("amg: near_null_space holds an Inf or a NaN");
        }
    }
}

}  // namespace
}  // namespace detail

template <class T>
Multigrid<T> amg(const Matrix<T>& A, const std::type_identity_t<AmgOptions<T>>& options) {
    detail::check(A, options);
    if constexpr (std::same_as<T, Double<T>>) {
        using S = Single<T>;
        if (options.single_precision) {
            std::optional<Multigrid<S>> inner;
            const Operator<T> cycle = mixed_precision(A, [&](const Matrix<S>& narrow) {
                AmgOptions<S> same{options.unknowns_per_node,
                                   {},
                                   options.strength,
                                   options.smoothing_steps,
                                   options.coarsest_rows};
                std::optional<MultiVector<S>> vectors;
                if (options.near_null_space)
                    same.near_null_space =
                        vectors.emplace(detail::narrow_columns(*options.near_null_space)).view();
                return inner.emplace(amg(narrow, same));
            });
            return {cycle, [inner] { return inner->describe(); }};
        }
    }
    const auto cycle = std::make_shared<detail::Amg<T>>(A, options);
    return {Operator<T>(cycle), [cycle] { return cycle->describe(); }};
}

#define KRYLITH_INSTANTIATE(T) template Multigrid<T> amg(const Matrix<T>&, const AmgOptions<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
