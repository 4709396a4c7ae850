#include "solvers/multigrid/hierarchy.hpp"

#include <algorithm>
#include <iomanip>

#include "solvers/multigrid/cycle.hpp"
#include "solvers/multigrid/dense_inverse.hpp"
#include "solvers/multigrid/diagonal_scalings.hpp"
#include "solvers/multigrid/hubs.hpp"
#include "solvers/transform/on_blocks.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith::detail {
namespace {

constexpr std::size_t max_levels = 25;

/// Puts the values into the matrix, or makes the matrix the first time.
template <Scalar T>
void store(std::optional<SystemMatrix<T>>& matrix, DistributedCsr<T> csr) {
    if (matrix) return matrix->store_values(csr);
    matrix = SystemMatrix<T>::make(std::move(csr));
}

}  // namespace

template <Scalar T>
Hierarchy<T>::Hierarchy(const SystemMatrix<T>& finest, DistributedCsr<T> entries, bool hermitian,
                        std::unique_ptr<Coarsener<T>> coarsener, LevelOptions<T> options)
    : coarsener_(std::move(coarsener)),
      options_(std::move(options)),
      counts_columns_(!hermitian),
      has_foreign_parts_(options_.smoother || options_.coarse) {
    levels_.emplace_back(finest, true);
    compute(std::move(entries), hermitian, true);
    const bool is_asked = options_.cycle == AmgCycle::w;
    if (is_asked || (options_.cycle == AmgCycle::automatic && coarsener_->loses_with_depth()))
        Cycling<T>::visit_twice(levels_, is_asked);
}

template <Scalar T>
bool Hierarchy<T>::refresh(DistributedCsr<T> entries, bool hermitian) {
    const bool was_same = hermitian == hermitian_ && !deflation_;
    deflation_.reset();
    compute(std::move(entries), hermitian, false);
    return was_same && !deflation_;
}

template <Scalar T>
void Hierarchy<T>::prepare(Op op, Index columns) {
    Cycling<T>::prepare(levels_, is_hermitian() ? Op::none : op, columns);
    if (deflation_) deflation_->reserve(columns);
}

template <Scalar T>
void Hierarchy<T>::cycle(Op op, const View<const T>& b, const View<T>& x) {
    const auto run = [&](const View<const T>& from, const View<T>& to) {
        Cycling<T>::run(levels_, is_hermitian() ? Op::none : op, is_hermitian(), from, to);
    };
    deflation_ ? deflation_->around(b, x, run) : run(b, x);
}

template <Scalar T>
void Hierarchy<T>::compute(DistributedCsr<T> csr, bool hermitian, bool is_first) {
    hermitian_ = hermitian;
    for (std::size_t l = 0;; ++l) {
        Level<T>& level = levels_[l];
        const SystemMatrix<T>& A = level.A;
        if (level.solver || A.range().global_rows() <= options_.coarsest_rows)
            return set_solver(level, csr);
        MultiVector<T> diagonal = csr.known_rows.with_ghosts(A.diagonal());
        MultiVector<T> scaling = DiagonalScalings<T>::bounded(A, csr, diagonal, hermitian_);
        if (!options_.has_given_transfers)
            csr = Hubs<T>::untie_largest(std::move(csr), counts_columns_);
        std::optional<LevelEntries<T>> entries({A, std::move(csr), std::move(diagonal),
                                                std::move(scaling), hermitian_,
                                                options_.coarsest_rows});

        std::optional<CsrTransfer<T>> transfer = !is_first ? coarsener_->refresh(l, *entries)
                                                 : l + 1 < max_levels
                                                     ? coarsener_->coarsen(*entries)
                                                     : std::nullopt;
        std::optional<Projection> next;
        while (transfer && !(next = project(level, entries->csr, *transfer)))
            transfer = coarsener_->thin_out(*entries);
        const bool is_solved =
            options_.coarse || (options_.has_given_transfers && A.rows() <= most_dense_rows);
        if (!transfer && is_solved) return set_solver(level, entries->csr);
        set_smoother(level, *entries, transfer);
        if (!transfer) return;

        // Each operand goes as soon as it can, since this is where memory peaks.
        entries.reset();
        store(level.P, std::move(transfer->P));
        transfer.reset();
        store(level.R, std::move(next->R));
        csr = {Galerkin<T>::join(std::move(next->bands)), next->columns.own_only(), next->columns};
        if (level.is_oblique) hermitian_ = false;
        if (is_first) {
            levels_.emplace_back(SystemMatrix<T>::make(csr.clone()), false);
        } else {
            levels_[l + 1].A.store_values(csr);
        }
        csr = std::move(csr).with_neighbours(next->columns.node_size());
    }
}

template <Scalar T>
auto Hierarchy<T>::project(Level<T>& level, const DistributedCsr<T>& A,
                           const CsrTransfer<T>& transfer) -> std::optional<Projection> {
    const auto factors = GalerkinFactors<T>::of(A, transfer);
    if (!level.galerkin.admits(factors)) return {};
    level.is_oblique = transfer.Q.has_value();
    const DistributedCsr<T>& Q = factors.Q;
    if (!level.transposition) level.transposition = transposed(*Q.pattern);
    DistributedCsr<T> R{
        {level.transposition->pattern,
         Ordering<T>::arrange(level.A.device(), level.transposition->order, Q.values.data(), true)},
        Q.known_columns,
        Q.known_rows};
    if (!can_refresh()) level.transposition.reset();
    std::vector<Csr<T>> bands = level.galerkin.multiply(factors, R);
    if (bands.empty() || !can_refresh()) {
        level.transposition.reset();
        level.galerkin = {};
    }
    if (bands.empty()) return {};
    return Projection{std::move(R), std::move(bands), factors.P.known_columns};
}

template <Scalar T>
Operator<T> Hierarchy<T>::make_part(const char* what,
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

template <Scalar T>
void Hierarchy<T>::set_solver(Level<T>& level, const DistributedCsr<T>& csr) {
    if (!options_.coarse) {
        // One rank has all of the level, and the others none.
        auto [inverse, null_vectors] =
            DenseInverse<T>::of(csr, levels_.size() > 1 ? finest().entries() : 0,
                                !hermitian_ && csr.known_rows.node_size() > 1);
        store(level.inverse, {std::move(inverse), csr.known_rows, csr.known_columns});
        level.solver = level.inverse;
        has_null_space_ = null_vectors.cols() > 0;
        if (hermitian_ && levels_.size() > 1) set_deflation(std::move(null_vectors));
    } else if (level.solver) {
        level.solver->refresh();
    } else {
        level.solver = make_part("the coarse solver", options_.coarse, level.A, true);
    }
}

template <Scalar T>
void Hierarchy<T>::set_deflation(MultiVector<T> vectors) {
    const Index count = sum_over(finest().range(), vectors.cols());
    if (count == 0 || count > Deflation<T>::most_vectors) return;
    if (vectors.rows() == 0) vectors = MultiVector<T>(vectors.device(), 0, count);
    for (auto level = levels_.rbegin() + 1; level != levels_.rend(); ++level) {
        MultiVector<T> finer(level->A.range(), vectors.cols());
        level->P->apply(vectors, finer);
        vectors = std::move(finer);
    }
    deflation_.emplace(std::move(vectors), finest().diagonal());
}

template <Scalar T>
void Hierarchy<T>::set_smoother(Level<T>& level, const LevelEntries<T>& entries,
                                const std::optional<CsrTransfer<T>>& transfer) {
    if (level.smoother) return level.smoother->refresh(entries);
    const std::optional<int> steps = options_.smoothing_steps;
    if (options_.smoother) {
        const Operator<T> S = make_part("the smoother", options_.smoother, level.A, false);
        level.smoother = Smoothers<T>::given(level.A, S, steps);
    } else if (transfer && transfer->coarse_numbers && !entries.hermitian) {
        level.smoother = Smoothers<T>::by_points(entries, *transfer->coarse_numbers, steps);
    } else {
        level.smoother = Smoothers<T>::chebyshev(entries, steps);
    }
}

template <Scalar T>
bool Hierarchy<T>::replayable() const {
    return !finest().is_distributed() &&
           std::all_of(levels_.begin(), levels_.end(), [](const Level<T>& level) {
               return level.solver ? level.solver->impl().replayable()
                                   : level.smoother->replayable();
           });
}

template <Scalar T>
std::size_t Hierarchy<T>::bytes() const {
    std::size_t sum = coarsener_->bytes() + (deflation_ ? deflation_->bytes() : 0);
    for (const Level<T>& level : levels_) {
        sum += level.A.stored_bytes() + level.vectors.bytes() + level.galerkin.bytes();
        sum += level.solver ? level.solver->stored_bytes() : level.smoother->bytes();
        if (level.P) sum += level.P->stored_bytes() + level.R->stored_bytes();
        if (level.transposition)
            sum += level.transposition->pattern->bytes() + level.transposition->order.bytes();
    }
    return sum;
}

template <Scalar T>
std::string Hierarchy<T>::describe() const {
    std::string table = text("  level        rows     entries",
                             finest().is_distributed() ? "  ranks" : "", "\n"),
                doubled;
    double entries = 0;
    for (std::size_t l = 0; l < levels_.size(); ++l) {
        const SystemMatrix<T>& A = levels_[l].A;
        table += text(std::setw(7), l, std::setw(12), A.range().global_rows(), std::setw(12),
                      A.entries(),
                      A.is_distributed() ? text(std::setw(7), busy_ranks(A.range())) : "", "\n");
        entries += static_cast<double>(A.entries());
        if (levels_[l].visits > 1) doubled += text(doubled.empty() ? "" : ", ", l);
    }
    const Level<T>&first = levels_.front(), &last = levels_.back();
    return text(coarsener_->name(), " in ", sizeof(Real<T>) == 4 ? "single" : "double",
                " precision, ", levels_.size(), levels_.size() == 1 ? " level" : " levels",
                ", operator complexity ", std::fixed, std::setprecision(2),
                entries / static_cast<double>(std::max<Index>(first.A.entries(), 1)), "\n", table,
                "  ", first.smoother ? first.smoother->describe() + "; " : "",
                doubled.empty() ? "" : "two visits to level " + doubled + "; ",
                last.inverse  ? "the last level is solved densely"
                : last.solver ? "the last level is solved by " + name_of(*last.solver)
                              : "coarsening stalled, so the last level is only smoothed",
                deflation_
                    ? text("; a null space of dimension ", deflation_->count(), " is set apart")
                    : "");
}

KRYLITH_INSTANTIATE_CLASS(Hierarchy);

}  // namespace krylith::detail
