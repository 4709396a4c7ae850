#pragma once

#include "formats/spread/spread_matrix.hpp"

namespace krylith::detail {

/// A shared handle to an operator with entries: a `Matrix`, or one whose rows are spread over
/// ranks.
template <Scalar T>
class RowMatrix : public Operator<T> {
public:
    RowMatrix(const Matrix<T>& A) : Operator<T>(A), block_(A) {}
    /// Empty for an operator without entries. Of a spread matrix on one rank, it is the block.
    static std::optional<RowMatrix> of(const Operator<T>& A);
    /// From the own rows. All ranks call it together.
    static RowMatrix make(SpreadCsr<T> entries,
                          const MatrixMaker<T>& make_block = make_for_own_use<T>);
    /// A matrix whose entries `compute` gives, now and after its sources on each refresh.
    static RowMatrix derive(const std::vector<RowMatrix>& sources,
                            std::function<SpreadCsr<T>()> compute, Format format = Format::sliced);

    bool is_spread() const { return spread_ != nullptr; }
    /// This rank's rows in its own columns: in one process, the whole.
    const Matrix<T>& block() const { return block_; }
    /// Of all ranks.
    Index entries() const { return is_spread() ? spread_->entries() : block_.entries(); }
    /// Of a square one, spread as its rows are.
    MultiVector<T> diagonal() const;
    SpreadCsr<T> csr() const;
    /// The own rows have the pattern that it was made with.
    void store_values(const SpreadCsr<T>& entries) const;

    /// As those of `MatrixImpl`.
    std::optional<RowMatrix> quick_copy() const;
    bool fuses_relaxation() const { return storage_of(block_).fuses_relaxation(); }
    void relax(const Relaxation<T>& relaxation, const View<const T>& x, const View<T>& y) const {
        is_spread() ? spread_->relax(relaxation, x, y) : storage_of(block_).relax(relaxation, x, y);
    }

private:
    explicit RowMatrix(const std::shared_ptr<SpreadMatrix<T>>& spread)
        : Operator<T>(spread), block_(spread->block()), spread_(spread.get()) {}

    Matrix<T> block_;
    SpreadMatrix<T>* spread_ = nullptr;
};

}  // namespace krylith::detail
