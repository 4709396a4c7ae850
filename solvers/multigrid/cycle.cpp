#include "solvers/multigrid/cycle.hpp"

#include <algorithm>
#include <iomanip>

#include "formats/sparse/rounding.hpp"
#include "solvers/multigrid/walk.hpp"
#include "solvers/transform/on_blocks.hpp"
#include "solvers/transform/transformed.hpp"
#include "solvers/transform/vector_maps.hpp"

namespace krylith::detail {
namespace {

/// With convection, each level's error adds to those of the levels above it. From this one on they
/// are so small that more sweeps cost little.
constexpr std::size_t first_deep_level = 5;
constexpr int deep_steps = 3;
constexpr int lanczos_steps = 8;

/// Puts the values into the matrix, or makes the matrix the first time.
template <Scalar T>
void store(std::optional<SystemMatrix<T>>& matrix, DistributedCsr<T> csr) {
    if (matrix) return matrix->store_values(csr);
    matrix = SystemMatrix<T>::make(std::move(csr));
}

/// A cycle takes several products with a level's matrix. On a GPU, slices earn their making back
/// where it is large, unless its rows are short and of floats.
template <Scalar T>
MatrixPointer<T> make_for_smoothing(Csr<T> csr) {
    const Pattern& pattern = *csr.pattern;
    const bool gains = pattern.rows > 1 << 17 && pattern.entries() > 1 << 21 &&
                       (sizeof(T) > 4 || pattern.entries() > 20 * pattern.rows);
    return pattern.device().is_cuda() && gains ? make_sliced(std::move(csr))
                                               : make_for_own_use(std::move(csr));
}

/// S is the type of the levels.
template <Scalar T, Scalar S>
class CycleIn final : public Cycle<T> {
    static constexpr bool rounds = !std::same_as<T, S>;

public:
    explicit CycleIn(const LevelOptions<T>& options) : options_(options) {}

    void set_finest(const SystemMatrix<T>& A, const DistributedCsr<T>& entries,
                    bool may_share) override {
        if (levels_.empty()) {
            shares_finest_ = may_share && !rounds;
            levels_.emplace_back(finest_for(A, entries), rounds);
            if (rounds) ranges_.emplace(Space(A.device(), 1));
            return;
        }
        if constexpr (rounds) {
            if (!A.is_distributed() &&
                storage_of(A.block()).round_into(storage_of(levels_[0].A.block())))
                return;
        }
        if (!shares_finest_) levels_[0].A.store_values(lent(entries));
    }
    void set_matrix(std::size_t l, const DistributedCsr<T>& entries) override {
        if (l < levels_.size()) return levels_[l].A.store_values(lent(entries));
        levels_.emplace_back(SystemMatrix<S>::make(copy_of(entries), make_for_smoothing<S>), true);
    }
    std::optional<SystemMatrix<T>> matrix(std::size_t l) const override {
        if constexpr (!rounds) return levels_[l].A;
        return std::nullopt;
    }
    double largest_eigenvalue(std::size_t l, const View<const T>& inverse_diagonal,
                              double enough) const override {
        return ChebyshevSteps<S>::largest_eigenvalue(levels_[l].A, copy_of(inverse_diagonal),
                                                     lanczos_steps, enough);
    }
    void set_smoother(std::size_t l, const View<const T>& scalings, bool hermitian,
                      bool has_outliers) override {
        Level<S>& level = levels_[l];
        MultiVector<S> own = copy_of(scalings);
        const std::optional<int> steps = options_.smoothing_steps;
        if (level.smoother) return level.smoother->refresh(own, hermitian);
        if constexpr (!rounds) {
            if (options_.smoother) {
                const Operator<T> part =
                    make_part("the smoother", options_.smoother, level.A, false);
                level.smoother = Smoothers<T>::given(level.A, part, steps);
                level.has_free_layout = false;
                return;
            }
        }
        level.smoother =
            own.cols() == 2
                ? Smoothers<S>::by_points(level.A, std::move(own),
                                          steps.value_or(l < first_deep_level ? 1 : deep_steps))
                : Smoothers<S>::chebyshev(level.A, std::move(own), hermitian, has_outliers, steps);
    }
    void set_transfers(std::size_t l, const DistributedCsr<T>& P, DistributedCsr<T> R,
                       bool is_oblique) override {
        Level<S>& level = levels_[l];
        store(level.R, taken(std::move(R)));
        store(level.P, level.P ? lent(P) : copy_of(P));
        level.is_oblique = is_oblique;
    }
    void set_inverse(DistributedCsr<T> inverse) override {
        store(inverse_, taken(std::move(inverse)));
        levels_.back().solver = inverse_;
    }
    void set_given_solver() override {
        if constexpr (!rounds) {
            Level<T>& last = levels_.back();
            if (last.solver) return last.solver->refresh();
            last.has_free_layout = false;
            last.solver = make_part("the coarse solver", options_.coarse, last.A, true);
        }
    }
    void plan_visits(bool twice, bool falls_short) override {
        const bool is_asked = options_.cycle == AmgCycle::w;
        if (is_asked || (twice && options_.cycle == AmgCycle::automatic))
            Walking<S>::visit_twice(levels_, is_asked);
        if (falls_short) Walking<S>::stretch_visits(levels_);
    }
    bool visits_twice() const override { return levels_.size() > 1 && levels_[1].visits > 1; }

    void prepare(Op op, Index columns) override {
        if (columns >= columns_for_tiles && levels_[0].smoother)
            storage_of(levels_[0].A.block()).expect_many_products();
        Walking<S>::prepare(levels_, op, columns);
        if (ranges_) ranges_->reserve(columns);
    }
    void run(Op op, bool hermitian, const View<const T>& b, const View<T>& x) override {
        if constexpr (rounds) {
            const View<S> own_x = levels_[0].work(b.cols(), 1),
                          own_b = levels_[0].work(b.cols(), 2);
            const View<double> ranges = ranges_->get(b.cols());
            VectorMaps<T, S>::inward(b, {}, ranges, own_b);
            Walking<S>::run(levels_, op, hermitian, own_b, own_x);
            VectorMaps<T, S>::outward(own_x, {}, ranges, 1, {op, 1, b, 0, x});
        } else {
            Walking<T>::run(levels_, op, hermitian, b, x);
        }
    }

    bool replayable() const override {
        return !levels_[0].A.is_distributed() &&
               std::ranges::all_of(levels_, [](const Level<S>& level) {
                   return level.solver ? level.solver->impl().replayable()
                                       : level.smoother->replayable();
               });
    }
    Index revision() const override {
        Index sum = 0;
        for (const Level<S>& level : levels_) sum += level.A.impl().revision();
        return sum;
    }
    std::size_t bytes() const override {
        std::size_t sum = 0;
        for (const Level<S>& level : levels_) {
            sum += level.A.stored_bytes() + level.vectors.bytes();
            sum += level.solver ? level.solver->stored_bytes() : level.smoother->bytes();
            if (level.P) sum += level.P->stored_bytes() + level.R->stored_bytes();
        }
        return sum - (shares_finest_ ? levels_[0].A.stored_bytes() : 0);
    }
    std::string describe() const override;
    std::vector<std::string> warnings() const override { return warnings_; }

private:
    static DistributedCsr<S> copy_of(const DistributedCsr<T>& csr) {
        if constexpr (rounds) {
            return {
                {csr.pattern, RoundedValues<T>::of(csr.values)}, csr.known_rows, csr.known_columns};
        } else {
            return csr.clone();
        }
    }
    static MultiVector<S> copy_of(const View<const T>& vectors) {
        if constexpr (rounds) {
            return RoundedValues<T>::of(vectors);
        } else {
            return clone(vectors);
        }
    }
    static DistributedCsr<S> taken(DistributedCsr<T> csr) {
        if constexpr (rounds) {
            return copy_of(csr);
        } else {
            return csr;
        }
    }
    static DistributedCsr<S> lent(const DistributedCsr<T>& csr) { return taken(csr.borrowed()); }

    /// The cycle has a finest matrix of its own, so that it stays whole when A gets new values.
    SystemMatrix<S> finest_for(const SystemMatrix<T>& A, const DistributedCsr<T>& entries) const {
        if constexpr (rounds) {
            if (auto copy = A.is_distributed() ? nullptr : storage_of(A.block()).rounded_copy())
                return Matrix<S>(std::move(copy));
        } else {
            if (shares_finest_) return SystemMatrix<T>::of(A).value();
            if (const auto copy = A.quick_copy()) return *copy;
        }
        // A distributed matrix copies its own rows out anyway.
        return SystemMatrix<S>::make(A.is_distributed() ? lent(entries) : copy_of(entries),
                                     make_for_many_products<S>);
    }

    Operator<T> make_part(const char* what, const typename AmgOptions<T>::OperatorFunction& make,
                          const SystemMatrix<T>& A, bool needs_whole);

    LevelOptions<T> options_;
    std::deque<Level<S>> levels_;
    std::optional<SystemMatrix<S>> inverse_;
    /// The powers of two that keep each column within the range of a float.
    std::optional<Scratch<double>> ranges_;
    std::vector<std::string> warnings_;
    bool shares_finest_ = false;
};

template <Scalar T, Scalar S>
Operator<T> CycleIn<T, S>::make_part(const char* what,
                                     const typename AmgOptions<T>::OperatorFunction& make,
                                     const SystemMatrix<T>& A, bool needs_whole) {
    const auto checked = [&](const Matrix<T>& own) {
        Operator<T> part = make(own);
        require_device("amg", what, part.device(), own.device());
        if (part.rows() != own.rows() || part.cols() != own.cols())
            refuse("amg: ", what, " is ", part.rows(), " x ", part.cols(), "; expected ",
                   own.rows(), " x ", own.cols(), ", as its level is");
        return part;
    };
    const auto on_blocks = [&](const SystemMatrix<T>& own, const Inputs& /*inputs*/) {
        return on_each_block<T>(own, checked);
    };
    Operator<T> given =
        !A.is_distributed() ? checked(A.block())
        : needs_whole && !is_on_one_rank(A.range())
            ? transformed<T>(A, {}, {.redistribution = Redistribution::gathering(A.range())},
                             on_blocks)
            : on_blocks(A, {});
    for (const std::string& sentence : Tree::warnings(given)) {
        if (std::ranges::count(warnings_, sentence) == 0) warnings_.push_back(sentence);
    }
    return given;
}

template <Scalar T, Scalar S>
std::string CycleIn<T, S>::describe() const {
    const Level<S>&first = levels_.front(), &last = levels_.back();
    const bool is_distributed = first.A.is_distributed();
    std::string table =
                    text("  level        rows     entries", is_distributed ? "  ranks" : "", "\n"),
                doubled;
    double entries = 0;
    for (std::size_t l = 0; l < levels_.size(); ++l) {
        const SystemMatrix<S>& A = levels_[l].A;
        table += text(std::setw(7), l, std::setw(12), A.range().global_rows(), std::setw(12),
                      A.entries(),
                      A.is_distributed() ? text(std::setw(7), busy_ranks(A.range())) : "", "\n");
        entries += static_cast<double>(A.entries());
        if (levels_[l].visits > 1) doubled += text(doubled.empty() ? "" : ", ", l);
    }
    return text(rounds ? "rounded to " : "in ", sizeof(Real<S>) == 4 ? "single" : "double",
                " precision, ", levels_.size(), levels_.size() == 1 ? " level" : " levels",
                ", operator complexity ", std::fixed, std::setprecision(2),
                entries / static_cast<double>(std::max<Index>(first.A.entries(), 1)), "\n", table,
                "  ", first.smoother ? first.smoother->describe() + "; " : "",
                doubled.empty() ? "" : "two visits to level " + doubled + "; ",
                inverse_      ? "the last level is solved densely"
                : last.solver ? "the last level is solved by " + name_of(*last.solver)
                              : "coarsening stalled, so the last level is only smoothed");
}

}  // namespace

template <Scalar T>
std::unique_ptr<Cycle<T>> Cycle<T>::make(const LevelOptions<T>& options, bool rounds) {
    if (rounds) return std::make_unique<CycleIn<T, Single<T>>>(options);
    return std::make_unique<CycleIn<T, T>>(options);
}

KRYLITH_INSTANTIATE_CLASS(Cycle);

}  // namespace krylith::detail
