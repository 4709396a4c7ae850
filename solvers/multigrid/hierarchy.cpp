#include "solvers/multigrid/hierarchy.hpp"

#include "solvers/multigrid/conditioning.hpp"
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
    : coarsener_(std::move(coarsener)),
      options_(std::move(options)),
      rounds_(options_.rounds && !std::same_as<T, Single<T>>) {
    if (rounds_ && (options_.smoother || options_.coarse || options_.has_given_transfers)) {
        rounds_ = false;
        hindrance_ = "they have parts in double precision";
    }
    compute(read);
}

template <Scalar T>
void Hierarchy<T>::refresh(const Reader& read) {
    const bool was_hermitian = hermitian_, was_deflated = deflation_.has_value();
    compute([&] {
        Finest<T> finest = read();
        if (!finest.A.is_distributed()) finest_pattern_ = finest.entries.pattern;
        return finest;
    });
    if (hermitian_ != was_hermitian || was_deflated || deflation_) ++changes_;
}

template <Scalar T>
void Hierarchy<T>::compute(const Reader& read) {
    if (descend(read())) return;
    // The transfers stand, so this costs no more than a refresh.
    rounds_ = false;
    changes_ += cycle_ ? cycle_->revision() + 1 : 0;
    auto rounded = std::move(cycle_);
    const std::size_t kept = kept_transfers_;
    try {
        descend(read());
    } catch (...) {
        rounds_ = true;
        cycle_ = std::move(rounded);
        throw;
    }
    kept_transfers_ = kept;
}

template <Scalar T>
bool Hierarchy<T>::descend(Finest<T> finest) {
    const bool is_new = stages_.empty(), has_cycle = cycle_ != nullptr;
    if (is_new) counts_columns_ = !finest.hermitian;
    if (rounds_ && !Conditioning<T>::fits_a_float(finest.A.properties().rows)) {
        hindrance_ = "the rows' sizes span too wide a range";
        if (has_cycle) return false;
        rounds_ = false;
    }
    if (!has_cycle) cycle_ = Cycle<T>::make(options_, rounds_);
    std::optional<Conditioning<T>> conditioning;
    if (rounds_) conditioning.emplace(finest.diagonal);

    SystemMatrix<T> A = finest.A;
    std::optional<DistributedCsr<T>> csr = std::move(finest.entries);
    MultiVector<T> diagonal = std::move(finest.diagonal);
    bool hermitian = finest.hermitian;
    std::size_t kept = 0;
    for (std::size_t l = 0;; ++l) {
        if (is_new) stages_.push_back({ScalingHistory(A.device())});
        Stage& stage = stages_[l];
        const auto solve = [&] {
            deflation_.reset();
            if (options_.coarse) return cycle_->set_given_solver();
            // One rank has all of the level, and the others none.
            auto [inverse, null_vectors] =
                DenseInverse<T>::of(*csr, l > 0 ? finest.A.entries() : 0,
                                    !hermitian && csr->known_rows.node_size() > 1);
            if (conditioning) conditioning->note_inverse(inverse);
            cycle_->set_inverse({std::move(inverse), csr->known_rows, csr->known_columns});
            has_null_space_ = null_vectors.cols() > 0;
            if (hermitian && l > 0) set_deflation(std::move(null_vectors), finest.A);
        };
        const auto keep_finest = [&] {
            if (l == 0) cycle_->set_finest(A, *csr, finest.may_share);
            if (l == 0) A = cycle_->matrix(0).value_or(A);
        };
        if (A.range().global_rows() <= options_.coarsest_rows) {
            keep_finest();
            solve();
            break;
        }
        if (conditioning && l > 0) conditioning->note_diagonal(diagonal);
        diagonal = csr->known_rows.with_ghosts(std::move(diagonal));
        RowSurvey<T> survey(*csr, diagonal, hermitian, stage.history);
        const bool has_drifted = survey.has_drifted();
        if (l == 0 && !is_new && has_drifted && !takes_any_values())
            refuse("amg: the values have moved too far for these coarse points");
        has_old_aggregates_ = has_old_aggregates_ || (has_drifted && !is_new);
        keep_finest();
        MultiVector<T> scaling = std::move(survey).scaling(
            stage.history, [&](const View<const T>& inverse, double enough) {
                return cycle_->largest_eigenvalue(l, inverse, enough);
            });
        std::optional<LevelEntries<T>> entries(
            {A,
             options_.has_given_transfers
                 ? csr->borrowed()
                 : Hubs<T>::untie_largest(csr->borrowed(), counts_columns_),
             std::move(diagonal), std::move(scaling), hermitian, options_.coarsest_rows});

        const bool keeps = !is_new && !(has_drifted && takes_any_values());
        std::optional<Projection> projection = coarsen(l, *entries, is_new, !keeps);
        if (!projection &&
            (options_.coarse || (options_.has_given_transfers && A.rows() <= most_dense_rows))) {
            solve();
            break;
        }
        if (projection && stage.transfer->coarse_numbers && !hermitian) {
            cycle_->set_smoother(
                l,
                csr->known_rows.without_ghosts(DiagonalScalings<T>::by_points(
                    entries->diagonal, entries->scaling, *stage.transfer->coarse_numbers)),
                false, false);
        } else {
            const bool has_outliers = l == 0 && csr->known_rows.node_size() == 1 &&
                                      stage.history.largest_eigenvalue > most_usual_eigenvalue;
            cycle_->set_smoother(l, entries->own_scaling(), hermitian, has_outliers);
        }
        if (!projection) break;

        // Each operand goes as soon as it can, since this is where memory peaks.
        entries.reset();
        A = finest.A;
        csr.reset();
        const CsrTransfer<T>& transfer = stage.transfer.value();
        if (conditioning) conditioning->descend(transfer.P, projection->R);
        if (!keeps || !cycle_->has_transfers(l))
            cycle_->set_transfers(l, transfer.P, std::move(projection->R), transfer.Q.has_value());
        kept += keeps ? 1 : 0;
        if (transfer.Q) hermitian = false;
        const int node_size = projection->next.known_columns.node_size();
        cycle_->set_matrix(l + 1, projection->next);
        csr = std::move(projection->next).with_neighbours(node_size);
        A = rounds_ ? matrix_over(*csr) : cycle_->matrix(l + 1).value();
        diagonal = A.diagonal();
    }
    hermitian_ = hermitian;
    kept_transfers_ = kept;
    if (!has_cycle) cycle_->plan_visits(coarsener_->loses_with_depth(), coarsener_->falls_short());
    if (!conditioning || conditioning->allows_rounding(hermitian)) return true;
    hindrance_ = "the matrix is too ill-conditioned";
    return false;
}

template <Scalar T>
auto Hierarchy<T>::coarsen(std::size_t l, const LevelEntries<T>& entries, bool is_new,
                           bool has_drifted) -> std::optional<Projection> {
    Stage& stage = stages_[l];
    if (is_new && l + 1 < max_levels) stage.transfer = coarsener_->coarsen(entries);
    if (!is_new && has_drifted && stage.transfer) stage.transfer = coarsener_->refresh(l, entries);
    while (stage.transfer) {
        if (auto projection = project(stage, entries.csr)) {
            stage.transfer->limit = {};
            return projection;
        }
        stage.transposition.reset();
        stage.galerkin = {};
        stage.transfer = coarsener_->thin_out(entries);
    }
    return std::nullopt;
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
    deflation_.emplace(std::move(vectors), A.diagonal());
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
        sum += stage.history.signatures.bytes() + stage.galerkin.bytes();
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
