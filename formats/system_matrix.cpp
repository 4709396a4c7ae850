#include "formats/system_matrix.hpp"

#include "formats/analysis/analyser.hpp"
#include "formats/offered.hpp"

namespace krylith::detail {
namespace {

/// Of one pattern. It overwrites the values of `old`.
template <Scalar T>
bool have_equal_values(const Csr<T>& fresh, const Csr<T>& old) {
    axpby(1, fresh.values_as_column(), -1, old.values_as_column());
    return norm(old.values_as_column(), Norm::one)[0] == 0;
}

}  // namespace

template <Scalar T>
std::optional<SystemMatrix<T>> SystemMatrix<T>::of(const Operator<T>& A) {
    if (const auto distributed =
            std::dynamic_pointer_cast<DistributedMatrix<T>>(Handles::shared(A)))
        return A.range().distribution() ? SystemMatrix(distributed)
                                        : SystemMatrix(distributed->block());
    if (const auto* offered = dynamic_cast<const Offered<T>*>(&A.impl())) return offered->matrix();
    auto impl = std::dynamic_pointer_cast<MatrixImpl<T>>(Handles::shared(A));
    return impl ? std::optional<SystemMatrix>(Matrix<T>(std::move(impl))) : std::nullopt;
}

template <Scalar T>
SystemMatrix<T> SystemMatrix<T>::make(DistributedCsr<T> entries, const MatrixMaker<T>& make_block) {
    if (!entries.known_rows.is_distributed()) return Matrix<T>(make_block(std::move(entries)));
    return SystemMatrix(std::make_shared<DistributedMatrix<T>>(std::move(entries), make_block));
}

template <Scalar T>
SystemMatrix<T> SystemMatrix<T>::derive(std::vector<Source> sources, Compute compute,
                                        Format format) {
    SystemMatrix matrix = make(compute(true), [&](Csr<T> block) {
        return format == Format::sliced && !block.pattern->device().is_cuda()
                   ? make_for_own_use(std::move(block))
                   : make_in_format(std::move(block), format);
    });
    const auto stamps_of = [](const SystemMatrix& own, const std::vector<Source>& sources) {
        std::vector<Stamps> stamps{own.stamps()};
        for (const Source& source : sources) stamps.push_back(*source.stamps);
        return stamps;
    };
    std::vector<Stamps> first = stamps_of(matrix, sources);
    // The matrix owns this function, which therefore must not own the matrix.
    auto follow = [weak = std::weak_ptr(Handles::shared<T>(matrix)), seen = std::move(first),
                   stamps_of, sources = std::move(sources),
                   compute = std::move(compute)]() mutable {
        const SystemMatrix own = of(Operator<T>(weak.lock())).value();
        for (const Source& source : sources) source.refresh();
        const auto all_have = [&](bool (Stamps::*same)(const Stamps&) const) {
            return holds_everywhere(own.range(),
                                    std::ranges::equal(stamps_of(own, sources), seen, same));
        };
        if (all_have(&Stamps::has_values_of)) return;
        if (all_have(&Stamps::has_pattern_of)) {
            own.store_values(compute(false));
        } else if (DistributedCsr<T> fresh = compute(true);
                   own.is_distributed() ||
                   first_different_row(*fresh.pattern, *own.csr().pattern)) {
            own.replace(std::move(fresh));
        } else if (!have_equal_values<T>(fresh, own.csr())) {
            // Some sources hide their writes, and mostly have had none, or only new values.
            own.store_values(fresh);
        }
        seen = stamps_of(own, sources);
    };
    (matrix.is_distributed() ? matrix.distributed_->follow_sources
                             : storage_of(matrix.block_).follow_sources) = std::move(follow);
    return matrix;
}

template <Scalar T>
MultiVector<T> SystemMatrix<T>::diagonal() const {
    MultiVector<T> own = block_.diagonal();
    return is_distributed() ? clone(own.view().over(this->range())) : std::move(own);
}

template <Scalar T>
DistributedCsr<T> SystemMatrix<T>::csr() const {
    if (handover && handover->entries)
        return std::exchange(handover->entries, std::nullopt).value();
    return is_distributed() ? distributed_->csr()
                            : DistributedCsr<T>::serial(storage_of(block_).csr());
}

template <Scalar T>
void SystemMatrix<T>::store_values(const DistributedCsr<T>& entries) const {
    if (is_distributed())
        return distributed_->store_values(
            entries.values.data(),
            CsrView<T>(entries).band(entries.known_rows.first_own(), 0).offsets);
    storage_of(block_).store_values(entries.values.data());
}

template <Scalar T>
Analysis& SystemMatrix<T>::analysis() const {
    Analysis& kept = is_distributed() ? distributed_->analysis : storage_of(block_).analysis;
    if (holds_everywhere(this->range(), stamps().has_values_of(kept.stamps))) return kept;
    kept.properties.reset();
    if (!holds_everywhere(this->range(), stamps().has_pattern_of(kept.stamps))) kept.structure = {};
    kept.stamps = stamps();
    return kept;
}

template <Scalar T>
Properties SystemMatrix<T>::properties() const {
    std::optional<Properties>& kept = analysis().properties;
    if (kept) return *kept;
    // The entries that were handed over are for the set-up.
    const SystemMatrix A = of(*this).value();
    const MeasuredRows<T> rows(A);
    Properties found{rows.statistics()};
    together(this->range(), [&] { found.is_hermitian = Symmetry<T>::holds(A, rows, found.rows); });
    return kept.emplace(found);
}

template <Scalar T>
int SystemMatrix<T>::block_size() const {
    if (is_dense()) return 1;
    if (const std::optional<int> known = structure().block_size) return *known;
    const int size = block_size_of(properties().rows, this->range(), this->domain(), [&] {
        return is_distributed()
                   ? distributed_->csr().shape()
                   : DistributedPattern::from_global(storage_of(block_).pattern(),
                                                     Overlap(this->range()), this->domain());
    });
    return structure().block_size.emplace(size);
}

template <Scalar T>
std::optional<SystemMatrix<T>> SystemMatrix<T>::quick_copy() const {
    std::shared_ptr<OperatorImpl<T>> copy;
    if (is_distributed()) {
        copy = distributed_->quick_copy();
    } else {
        copy = storage_of(block_).quick_copy();
    }
    return copy ? of(Operator<T>(copy)) : std::nullopt;
}

template <class T>
std::optional<Matrix<T>> as_matrix(const Operator<T>& A) {
    const auto matrix = SystemMatrix<T>::of(A);
    return matrix && !matrix->is_distributed() ? std::optional(matrix->block()) : std::nullopt;
}

KRYLITH_INSTANTIATE_CLASS(SystemMatrix);
#define KRYLITH_INSTANTIATE(T) template std::optional<Matrix<T>> as_matrix(const Operator<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
