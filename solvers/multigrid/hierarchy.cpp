#include "solvers/multigrid/hierarchy.hpp"

#include <algorithm>
#include <iomanip>

#include "device/build.hpp"
#include "formats/matrix_impl.hpp"
#include "solvers/multigrid/cycle.hpp"
#include "solvers/multigrid/dense_inverse.hpp"
#include "solvers/multigrid/diagonal_scalings.hpp"
#include "solvers/multigrid/hubs.hpp"

namespace krylith::detail {
namespace {

constexpr std::size_t max_levels = 25;

/// Bands cost a refresh time, so they are for a large matrix whose transfers are not small beside
/// it.
template <Scalar T>
bool earns_bands(const Matrix<T>& A, const Csr<T>& P) {
    return A.entries() >= Index{1} << (A.device().is_cuda() ? 25 : 22) &&
           3 * P.values.size() > A.entries() && storage_of(A).reads_bands();
}

/// Slices give a row to a thread, and so need many rows to fill a GPU.
template <Scalar T>
Matrix<T> level_matrix(Csr<T> csr) {
    const Pattern& pattern = *csr.pattern;
    const bool is_small = (pattern.rows <= 1 << 15 || pattern.entries() <= 1 << 21) &&
                          !pattern.offsets.wide() && pattern.longest_row() <= longest_walk;
    return Matrix<T>(is_small ? make_small_csr(std::move(csr)) : make_sliced(std::move(csr)));
}

/// Puts the values into the matrix, or makes the matrix the first time.
template <Scalar T>
void store(std::optional<Matrix<T>>& matrix, Csr<T> csr) {
    if (matrix) return storage_of(*matrix).store_values(csr.values.data());
    matrix = level_matrix(std::move(csr));
}

}  // namespace

template <Scalar T>
Hierarchy<T>::Hierarchy(const Matrix<T>& finest, Csr<T> entries, bool hermitian,
                        std::unique_ptr<Coarsener<T>> coarsener, LevelOptions<T> options)
    : coarsener_(std::move(coarsener)),
      options_(std::move(options)),
      counts_columns_(!hermitian),
      has_foreign_parts_(options_.smoother || options_.coarse) {
    levels_.emplace_back(finest, true);
    compute(0, std::move(entries), hermitian, true);
    const bool is_asked = options_.cycle == AmgCycle::w;
    if (is_asked || (options_.cycle == AmgCycle::automatic && coarsener_->loses_with_depth()))
        Cycling<T>::visit_twice(levels_, is_asked);
}

template <Scalar T>
bool Hierarchy<T>::refresh(Csr<T> entries, bool hermitian) {
    if (!hermitian || !has_bands()) return refresh_from(0, std::move(entries), hermitian);
    entries = {nullptr, Values<T>(finest().device())};
    return refresh_by_bands(finest());
}

template <Scalar T>
bool Hierarchy<T>::has_bands() const {
    const Level<T>& level = levels_.front();
    return level.galerkin.has_bands() && storage_of(*level.R).reads_bands();
}

template <Scalar T>
bool Hierarchy<T>::refresh_by_bands(const Matrix<T>& source) {
    return refresh_from(1, refresh_finest(source), true);
}

template <Scalar T>
bool Hierarchy<T>::refresh_from(std::size_t depth, Csr<T> entries, bool hermitian) {
    const bool was_same = hermitian == hermitian_ && !deflation_;
    deflation_.reset();
    compute(depth, std::move(entries), hermitian, false);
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
void Hierarchy<T>::compute(std::size_t depth, Csr<T> csr, bool hermitian, bool is_first) {
    hermitian_ = hermitian;
    for (std::size_t l = depth;; ++l) {
        Level<T>& level = levels_[l];
        const Matrix<T>& A = level.A;
        if (level.solver || A.rows() <= options_.coarsest_rows) return set_solver(level, csr);
        MultiVector<T> diagonal = A.diagonal();
        MultiVector<T> scaling = DiagonalScalings<T>::bounded(A, csr, diagonal, hermitian_);
        if (!options_.has_given_transfers)
            csr = Hubs<T>::untie_largest(std::move(csr), counts_columns_);
        std::optional<LevelEntries<T>> entries(
            {A, std::move(csr), std::move(diagonal), std::move(scaling), hermitian_});

        std::optional<CsrTransfer<T>> transfer = !is_first ? coarsener_->refresh(l, *entries)
                                                 : l + 1 < max_levels
                                                     ? coarsener_->coarsen(*entries)
                                                     : std::nullopt;
        std::vector<Csr<T>> bands;
        while (transfer && (bands = project(level, entries->csr, *transfer)).empty())
            transfer = coarsener_->thin_out(*entries);
        const bool is_solved =
            options_.coarse || (options_.has_given_transfers && A.rows() <= most_dense_rows);
        if (!transfer && is_solved) return set_solver(level, entries->csr);
        set_smoother(level, *entries, transfer);
        if (!transfer) return;

        if (is_first && l == 0 && hermitian && coarsener_->has_bands() &&
            earns_bands(A, transfer->P)) {
            level.galerkin.plan_bands(*entries->csr.pattern, *transfer->R->pattern);
            if (level.galerkin.has_bands()) level.transposition.reset();
        }

        // Each operand goes as soon as it can, since this is where memory peaks.
        entries.reset();
        store(level.P, std::move(transfer->P));
        store(level.R, std::move(*transfer->R));
        csr = Galerkin<T>::join(std::move(bands));
        if (level.is_oblique) hermitian_ = false;
        if (is_first) {
            levels_.emplace_back(level_matrix<T>({csr.pattern, csr.values.clone()}), false);
        } else {
            storage_of(levels_[l + 1].A).store_values(csr.values.data());
        }
    }
}

template <Scalar T>
MultiVector<T> Hierarchy<T>::take_by_bands(const Matrix<T>& source) {
    BandedScaling<T> scaling(source.diagonal());
    {
        const bool is_own = &source.impl() == &finest().impl();
        const Values<T> values(source.device(), is_own ? 0 : source.entries());
        BandCollector<T> collector(values);
        for (Index b = 0; b < Band::per_matrix; ++b) {
            const auto [first, count] = Band::of(source.rows(), b);
            const Csr<T> band = storage_of(source).band(first, count);
            scaling.add(band, first);
            if (!is_own) collector.add(band);
        }
        if (!is_own) storage_of(finest()).store_values(values.data());
    }
    return std::move(scaling).finish(finest());
}

template <Scalar T>
Csr<T> Hierarchy<T>::refresh_finest(const Matrix<T>& source) {
    Level<T>& level = levels_.front();
    const Device& device = level.A.device();
    const auto with_pattern_of = [&](const Matrix<T>& matrix) {
        return Csr<T>{storage_of(matrix).pattern(), Values<T>(device, matrix.entries())};
    };
    // Values that were not Hermitian may have left one.
    level.transposition.reset();
    std::optional<LevelEntries<T>> entries({level.A,
                                            {nullptr, Values<T>(device)},
                                            MultiVector<T>(device, 0, 0),
                                            take_by_bands(source),
                                            true});
    level.smoother->refresh(*entries);
    std::optional<Csr<T>> P = with_pattern_of(*level.P);
    coarsener_->refresh_by_bands(*entries, *P);
    entries.reset();
    storage_of(*level.P).store_values(P->values.data());
    {
        const Csr<T> R = with_pattern_of(*level.R);
        Galerkin<T>::look_up_adjoint(*P, R);
        storage_of(*level.R).store_values(R.values.data());
    }
    const Matrix<T>& next = levels_[1].A;
    Values<T> values = level.galerkin.multiply_stored(*level.R, level.A, *P, next.entries());
    P.reset();
    storage_of(next).store_values(values.data());
    return {storage_of(next).pattern(), std::move(values)};
}

template <Scalar T>
std::vector<Csr<T>> Hierarchy<T>::project(Level<T>& level, const Csr<T>& A,
                                          CsrTransfer<T>& transfer) {
    const Csr<T>& P = transfer.P;
    if (!level.galerkin.admits(A, transfer)) return {};
    level.is_oblique = transfer.R.has_value();
    if (!transfer.R) {
        if (!level.transposition) level.transposition = transposed(*P.pattern);
        transfer.R = {level.transposition->pattern,
                      Ordering<T>::arrange(level.A.device(), level.transposition->order,
                                           P.values.data(), true)};
    }
    std::vector<Csr<T>> bands = level.galerkin.multiply(A, transfer);
    if (bands.empty() || !can_refresh()) {
        level.transposition.reset();
        level.galerkin = {};
    }
    return bands;
}

template <Scalar T>
Operator<T> Hierarchy<T>::make_part(const char* what,
                                    const typename AmgOptions<T>::OperatorFunction& make,
                                    const Matrix<T>& A) {
    Operator<T> given = make(A);
    require_device("amg", what, given.device(), A.device());
    if (given.rows() != A.rows() || given.cols() != A.cols())
        refuse("amg: ", what, " is ", given.rows(), " x ", given.cols(), "; expected ", A.rows(),
               " x ", A.cols(), ", as its level is");
    for (const std::string& node : Tree::descriptions(given)) {
        std::istringstream lines(node);
        for (std::string line; std::getline(lines, line);) {
            if (line.starts_with("warning: ") && warnings_.find(line) == std::string::npos)
                warnings_ += line + "\n";
        }
    }
    return given;
}

template <Scalar T>
void Hierarchy<T>::set_solver(Level<T>& level, const Csr<T>& csr) {
    if (!options_.coarse) {
        auto [inverse, null_vectors] =
            DenseInverse<T>::of(csr, levels_.size() > 1 ? finest().entries() : 0);
        store(level.inverse, std::move(inverse));
        level.solver = level.inverse;
        if (hermitian_ && levels_.size() > 1) set_deflation(std::move(null_vectors));
    } else if (level.solver) {
        level.solver->refresh();
    } else {
        level.solver = make_part("the coarse solver", options_.coarse, level.A);
    }
}

template <Scalar T>
void Hierarchy<T>::set_deflation(MultiVector<T> vectors) {
    if (vectors.cols() == 0 || vectors.cols() > Deflation<T>::most_vectors) return;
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
        const Operator<T> S = make_part("the smoother", options_.smoother, level.A);
        level.smoother = Smoothers<T>::given(level.A, S, steps);
    } else if (transfer && transfer->coarse_numbers && !entries.hermitian) {
        level.smoother = Smoothers<T>::by_points(entries, *transfer->coarse_numbers, steps);
    } else {
        level.smoother = Smoothers<T>::chebyshev(entries, steps);
    }
}

template <Scalar T>
bool Hierarchy<T>::replayable() const {
    return std::all_of(levels_.begin(), levels_.end(), [](const Level<T>& level) {
        return level.solver ? level.solver->impl().replayable() : level.smoother->replayable();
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
    std::string table = "  level        rows     entries\n", doubled;
    double entries = 0;
    for (std::size_t l = 0; l < levels_.size(); ++l) {
        const Matrix<T>& A = levels_[l].A;
        table += text(std::setw(7), l, std::setw(12), A.rows(), std::setw(12), A.entries(), "\n");
        entries += static_cast<double>(A.entries());
        if (levels_[l].visits > 1) doubled += text(doubled.empty() ? "" : ", ", l);
    }
    const Level<T>&first = levels_.front(), &last = levels_.back();
    const std::string solver = last.solver ? last.solver->impl().describe() : "";
    return text(coarsener_->name(), " in ", sizeof(Real<T>) == 4 ? "single" : "double",
                " precision, ", levels_.size(), levels_.size() == 1 ? " level" : " levels",
                ", operator complexity ", std::fixed, std::setprecision(2),
                entries / static_cast<double>(std::max<Index>(first.A.entries(), 1)), "\n", table,
                "  ", first.smoother ? first.smoother->describe() + "; " : "",
                doubled.empty() ? "" : "two visits to level " + doubled + "; ",
                last.inverse  ? "the last level is solved densely"
                : last.solver ? "the last level is solved by " + solver.substr(0, solver.find('\n'))
                              : "coarsening stalled, so the last level is only smoothed",
                deflation_
                    ? text("; a null space of dimension ", deflation_->count(), " is set apart")
                    : "");
}

KRYLITH_INSTANTIATE_CLASS(Hierarchy);

}  // namespace krylith::detail
