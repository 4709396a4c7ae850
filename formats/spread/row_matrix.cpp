#include "formats/spread/row_matrix.hpp"

#include "device/build.hpp"

namespace krylith::detail {
namespace {

/// Where the own rows' values begin.
template <Scalar T>
IndexPointer first_own_offset(const SpreadCsr<T>& entries) {
    return CsrView<T>(entries).band(entries.known_rows.first_own(), 0).offsets;
}

}  // namespace

template <Scalar T>
std::optional<RowMatrix<T>> RowMatrix<T>::of(const Operator<T>& A) {
    if (const auto spread = std::dynamic_pointer_cast<SpreadMatrix<T>>(Handles::shared(A)))
        return A.range().spread() ? RowMatrix(spread) : RowMatrix(spread->block());
    auto impl = std::dynamic_pointer_cast<MatrixImpl<T>>(Handles::shared(A));
    return impl ? std::optional<RowMatrix>(Matrix<T>(std::move(impl))) : std::nullopt;
}

template <Scalar T>
RowMatrix<T> RowMatrix<T>::make(SpreadCsr<T> entries, const MatrixMaker<T>& make_block) {
    if (!entries.known_rows.is_spread()) return Matrix<T>(make_block(std::move(entries)));
    return RowMatrix(std::make_shared<SpreadMatrix<T>>(std::move(entries), make_block));
}

template <Scalar T>
RowMatrix<T> RowMatrix<T>::derive(const std::vector<RowMatrix>& sources,
                                  std::function<SpreadCsr<T>()> compute, Format format) {
    RowMatrix matrix =
        make(compute(), [&](Csr<T> block) { return make_in_format(std::move(block), format); });
    if (matrix.is_spread()) {
        matrix.spread_->recompute = [compute](SpreadMatrix<T>& own) {
            const SpreadCsr<T> entries = compute();
            own.store_values(entries.values.data(), first_own_offset(entries));
        };
    } else {
        storage_of(matrix.block_).recompute = std::move(compute);
    }
    for (const RowMatrix& source : sources) Handles::follow(matrix, source);
    return matrix;
}

template <Scalar T>
MultiVector<T> RowMatrix<T>::diagonal() const {
    MultiVector<T> own = block_.diagonal();
    return is_spread() ? clone(own.view().over(this->range())) : std::move(own);
}

template <Scalar T>
SpreadCsr<T> RowMatrix<T>::csr() const {
    return is_spread() ? spread_->csr() : SpreadCsr<T>::serial(storage_of(block_).csr());
}

template <Scalar T>
void RowMatrix<T>::store_values(const SpreadCsr<T>& entries) const {
    if (is_spread()) return spread_->store_values(entries.values.data(), first_own_offset(entries));
    storage_of(block_).store_values(entries.values.data());
}

template <Scalar T>
std::optional<RowMatrix<T>> RowMatrix<T>::quick_copy() const {
    std::shared_ptr<OperatorImpl<T>> copy;
    if (is_spread()) {
        copy = spread_->quick_copy();
    } else {
        copy = storage_of(block_).quick_copy();
    }
    return copy ? of(Operator<T>(copy)) : std::nullopt;
}

KRYLITH_INSTANTIATE_CLASS(RowMatrix);

}  // namespace krylith::detail
