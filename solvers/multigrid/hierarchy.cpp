#include "solvers/multigrid/hierarchy.hpp"

#include "solvers/multigrid/dense_inverse.hpp"
#include "solvers/multigrid/hubs.hpp"

namespace krylith::detail {
namespace {

constexpr std::size_t max_levels = 25;
/// Of D^-1 A for a scalar problem. It is 2 on a good mesh, and flat elements raise it to 4.
constexpr double most_usual_eigenvalue = 3.2;

/// For a few products. It may not outlive the entries.
template <Scalar T>
SystemMatrix<T> matrix_over(const DistributedCsr<T>& entries) {
    return SystemMatrix<T>::make(entries.borrowed(), [](Csr<T> block) {
        return block.pattern->offsets.wide() || block.pattern->longest_row() > longest_walk
                   ? make_sliced(std::move(block))
                   : make_small_csr(std::move(block));
    });
}

/// Where a cycle's matrix holds the same pattern, that one counts it.
std::size_t bytes_if_alone(const std::shared_ptr<const Pattern>& pattern) {
    return pattern.use_count() == 1 ? pattern->bytes() : 0;
}

}  // namespace

template <Scalar T>
Hierarchy<T>::Hierarchy(const Reader& read, std::unique_ptr<Coarsener<T>> coarsener,
                        LevelOptions<T> options)
    : coarsener_(std::move(coarsener)), options_(std::move(options)) {
    Finest<T> finest = read();
    counts_columns_ = !finest.hermitian;
    // A matrix that is inverted as a whole has no levels to round.
    if (options_.rounds && !std::same_as<T, Single<T>> &&
        finest.A.range().global_rows() > options_.coarsest_rows) {
        if (options_.smoother || options_.coarse || options_.has_given_transfers)
            hindrance_ = "they have parts in double precision";
        rounds_ = hindrance_.empty() && fits_a_float(finest);
    }
    if (descend(std::move(finest))) return;
    cycle_.reset();
    stop_rounding(read);
    kept_transfers_ = 0;
}

template <Scalar T>
void Hierarchy<T>::refresh(const Reader& read) {
    const bool was_hermitian = hermitian_;
    std::optional<Finest<T>> finest = read();
    if (!finest->A.is_distributed()) finest_pattern_ = finest->entries.pattern;
    const bool is_done = (!rounds_ || fits_a_float(*finest)) && descend(std::move(*finest));
    finest.reset();
    if (!is_done) stop_rounding(read);
    if (hermitian_ != was_hermitian || deflation_) ++changes_;
}

template <Scalar T>
bool Hierarchy<T>::fits_a_float(const Finest<T>& finest) {
    if (Conditioning<T>::fits_a_float(finest.A.properties().rows)) return true;
    hindrance_ = "the rows' sizes span too wide a range";
    return false;
}

template <Scalar T>
void Hierarchy<T>::stop_rounding(const Reader& read) {
    const auto forget_cycle = [&] {
        for (Stage& stage : stages_) stage.is_handed_over = false;
    };
    changes_ += cycle_ ? cycle_->revision() + 1 : 0;
    std::unique_ptr<Cycle<T>> rounded = std::move(cycle_);
    rounds_ = false;
    forget_cycle();
    try {
        descend(read());
    } catch (...) {
        rounds_ = true;
        cycle_ = std::move(rounded);
        forget_cycle();
        throw;
    }
}

template <Scalar T>
bool Hierarchy<T>::descend(Finest<T> finest) {
    const bool has_cycle = cycle_ != nullptr;
    if (!has_cycle) cycle_ = Cycle<T>::make(options_, rounds_);
    Descent at{finest.A, std::move(finest.entries), std::move(finest.diagonal), finest.hermitian,
               stages_.empty()};
    if (rounds_) at.conditioning.emplace(at.diagonal);
    kept_transfers_ = 0;
    while (std::optional<Projection> projection = set_level(at, finest))
        step_down(at, std::move(*projection));
    hermitian_ = at.hermitian;
    if (!has_cycle) cycle_->plan_visits(coarsener_->loses_with_depth(), coarsener_->falls_short());
    if (!rounds_ || at.conditioning.value().allows_rounding(hermitian_ && !cycle_->visits_twice()))
        return true;
    hindrance_ = "the matrix is too ill-conditioned";
    return false;
}

template <Scalar T>
auto Hierarchy<T>::set_level(Descent& at, const Finest<T>& finest) -> std::optional<Projection> {
    const std::size_t l = at.depth;
    if (at.is_new) stages_.push_back({ScalingHistory(at.A.device())});
    Stage& stage = stages_[l];
    const Overlap known = at.csr.known_rows;
    std::optional<RowSurvey<T>> survey;
    if (at.A.range().global_rows() > options_.coarsest_rows) {
        if (at.conditioning && l > 0) at.conditioning->note_diagonal(at.diagonal);
        at.diagonal = known.with_ghosts(std::move(at.diagonal));
        survey.emplace(at.csr, at.diagonal, at.hermitian, stage.history, l == 0);
    }
    const bool has_drifted = survey && !at.is_new && survey->has_drifted();
    if (l == 0) {
        if (has_drifted && !takes_any_values())
            refuse("amg: the values have moved too far for these coarse points");
        cycle_->set_finest(at.A, at.csr, finest.may_share);
        at.A = cycle_->matrix(0).value_or(at.A);
    }
    if (!survey) {
        set_solver(at, finest.A);
        return std::nullopt;
    }
    has_old_aggregates_ = has_old_aggregates_ || has_drifted || survey->has_other_links();
    // The history begins anew here, so a refresh that fails below must leave this for the next.
    stage.is_outdated = stage.is_outdated || (has_drifted && takes_any_values());
    MultiVector<T> scaling =
        std::move(*survey).scaling(stage.history, [&](const View<const T>& inverse, double enough) {
            return cycle_->largest_eigenvalue(l, inverse, enough);
        });
    const LevelEntries<T> entries{at.A,
                                  options_.has_given_transfers
                                      ? at.csr.borrowed()
                                      : Hubs<T>::untie_largest(at.csr.borrowed(), counts_columns_),
                                  std::move(at.diagonal),
                                  std::move(scaling),
                                  at.hermitian,
                                  options_.coarsest_rows};

    if (at.is_new && l + 1 < max_levels) stage.transfer = coarsener_->coarsen(entries);
    if (stage.transfer && stage.is_outdated) {
        stage.is_handed_over = false;
        stage.transfer = coarsener_->refresh(l, entries);
        stage.is_outdated = false;
    }
    std::optional<Projection> projection;
    while (stage.transfer && !(projection = project(stage, entries.csr))) {
        stage.transposition.reset();
        stage.galerkin = {};
        stage.transfer = coarsener_->thin_out(entries);
    }
    if (!projection &&
        (options_.coarse || (options_.has_given_transfers && at.A.rows() <= most_dense_rows))) {
        set_solver(at, finest.A);
    } else if (stage.transfer && stage.transfer->coarse_numbers && !at.hermitian) {
        const auto& numbers = *stage.transfer->coarse_numbers;
        cycle_->set_smoother(l,
                             known.without_ghosts(DiagonalScalings<T>::by_points(
                                 entries.diagonal, entries.scaling, numbers)),
                             false, false);
    } else {
        const bool has_outliers = l == 0 && known.node_size() == 1 &&
                                  stage.history.largest_eigenvalue > most_usual_eigenvalue;
        cycle_->set_smoother(l, entries.own_scaling(), at.hermitian, has_outliers);
    }
    return projection;
}

template <Scalar T>
void Hierarchy<T>::step_down(Descent& at, Projection projection) {
    // Each operand goes as soon as it can, since this is where memory peaks.
    at.csr.release();
    Stage& stage = stages_[at.depth];
    CsrTransfer<T>& transfer = stage.transfer.value();
    transfer.limit = {};
    if (at.conditioning) at.conditioning->descend(transfer.P, projection.R);
    if (stage.is_handed_over) {
        ++kept_transfers_;
    } else {
        cycle_->set_transfers(at.depth, transfer.P, std::move(projection.R),
                              transfer.Q.has_value());
        stage.is_handed_over = true;
    }
    if (transfer.Q) at.hermitian = false;
    cycle_->set_matrix(++at.depth, projection.next);
    const int node_size = projection.next.known_columns.node_size();
    at.csr = std::move(projection.next).with_neighbours(node_size);
    at.A = rounds_ ? matrix_over(at.csr) : cycle_->matrix(at.depth).value();
    at.diagonal = at.A.diagonal();
}

template <Scalar T>
void Hierarchy<T>::set_solver(Descent& at, const SystemMatrix<T>& finest) {
    if (options_.coarse) return cycle_->set_given_solver();
    // One rank has all of the level, and the others none.
    auto [inverse, null_vectors] =
        DenseInverse<T>::of(at.csr, at.depth > 0 ? finest.entries() : 0,
                            !at.hermitian && at.csr.known_rows.node_size() > 1);
    if (at.conditioning) at.conditioning->note_inverse(inverse);
    cycle_->set_inverse({std::move(inverse), at.csr.known_rows, at.csr.known_columns});
    has_null_space_ = null_vectors.cols() > 0;
    if (deflation_) ++changes_;
    deflation_.reset();
    if (at.hermitian && at.depth > 0) set_deflation(std::move(null_vectors), finest);
}

template <Scalar T>
auto Hierarchy<T>::project(Stage& stage, const DistributedCsr<T>& A) -> std::optional<Projection> {
    const auto factors = GalerkinFactors<T>::of(A, stage.transfer.value());
    const DistributedCsr<T>& Q = factors.Q;
    if (!stage.transposition) stage.transposition = transposed(*Q.pattern);
    DistributedCsr<T> R{{stage.transposition->pattern,
                         Ordering<T>::arrange(Q.values.device(), stage.transposition->order,
                                              Q.values.data(), true)},
                        Q.known_columns,
                        Q.known_rows};
    std::optional<Csr<T>> next = stage.galerkin.multiply(factors, R);
    if (!next) return std::nullopt;
    const Overlap& columns = factors.P.known_columns;
    return Projection{std::move(R), {std::move(*next), columns.own_only(), columns}};
}

template <Scalar T>
void Hierarchy<T>::set_deflation(MultiVector<T> vectors, const SystemMatrix<T>& A) {
    const Index count = sum_over(A.range(), vectors.cols());
    if (count == 0 || count > Deflation<T>::most_vectors) return;
    if (vectors.rows() == 0) vectors = MultiVector<T>(vectors.device(), 0, count);
    for (auto stage = stages_.rbegin() + 1; stage != stages_.rend(); ++stage) {
        const SystemMatrix<T> P = matrix_over(stage->transfer.value().P);
        MultiVector<T> finer(P.range(), vectors.cols());
        P.apply(vectors, finer);
        vectors = std::move(finer);
    }
    const MultiVector<T> diagonal = A.diagonal();
    deflation_.emplace(std::move(vectors), diagonal);
    if (count > 1) return;
    // Where the rows sum to zero, the one null vector is the constant and no weak mode in disguise.
    MultiVector<T> ones(A.domain()), sums(A.range());
    fill(ones, 1);
    A.apply(ones, sums);
    if (norm(sums)[0] <= 2 * std::numeric_limits<Real<T>>::epsilon() * norm(diagonal)[0])
        has_null_space_ = false;
}

template <Scalar T>
void Hierarchy<T>::prepare(Op op, Index columns) {
    cycle_->prepare(is_hermitian() ? Op::none : op, columns);
    if (deflation_) deflation_->reserve(columns);
}

template <Scalar T>
void Hierarchy<T>::cycle(Op op, const View<const T>& b, const View<T>& x) {
    const auto run = [&](const View<const T>& from, const View<T>& to) {
        cycle_->run(is_hermitian() ? Op::none : op, is_hermitian(), from, to);
    };
    deflation_ ? deflation_->around(b, x, run) : run(b, x);
}

template <Scalar T>
std::size_t Hierarchy<T>::bytes() const {
    std::size_t sum = coarsener_->bytes() + cycle_->bytes() +
                      (deflation_ ? deflation_->bytes() : 0) + bytes_if_alone(finest_pattern_);
    for (const Stage& stage : stages_) {
        sum += stage.history.signatures.bytes() + stage.history.depths.bytes() +
               stage.galerkin.bytes();
        if (!stage.transfer) continue;
        const CsrTransfer<T>& transfer = *stage.transfer;
        sum += bytes_if_alone(transfer.P.pattern) + transfer.P.values.bytes() +
               bytes_if_alone(stage.transposition.value().pattern) +
               stage.transposition->order.bytes();
        if (transfer.Q) sum += transfer.Q->pattern->bytes() + transfer.Q->values.bytes();
        if (transfer.coarse_numbers) sum += transfer.coarse_numbers->bytes();
    }
    return sum;
}

template <Scalar T>
std::string Hierarchy<T>::describe() const {
    return text(coarsener_->name(), " ", cycle_->describe(),
                deflation_
                    ? text("; a null space of dimension ", deflation_->count(), " is set apart")
                    : "",
                hindrance_.empty() ? "" : "; the levels are not rounded, since " + hindrance_,
                kept_transfers_ == 0 ? ""
                                     : text("; the last refresh kept ", kept_transfers_, " of ",
                                            stages_.size() - 1, " interpolations"));
}

KRYLITH_INSTANTIATE_CLASS(Hierarchy);

}  // namespace krylith::detail
