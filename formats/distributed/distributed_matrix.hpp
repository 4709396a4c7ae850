#pragma once

#include <krylith/composite.hpp>

#include "formats/distributed/off_process.hpp"
#include "formats/matrix_impl.hpp"

namespace krylith::detail {

template <Scalar T>
using MatrixMaker = std::function<MatrixPointer<T>(Csr<T>)>;

/// A rank's product is that of its *block*, its rows in its own columns, during which the halo
/// travels. Then comes that of its *off-process block*: the rows that reach other ranks' columns,
/// in those columns. With one rank it is the block's alone, and a graph can record it.
template <Scalar T>
class DistributedMatrix : public OperatorImpl<T>, public AccurateResiduals<T> {
public:
    /// All ranks call it together. `make_block` picks the block's format.
    DistributedMatrix(DistributedCsr<T> entries, const MatrixMaker<T>& make_block);

    /// As that of `MatrixImpl`, and null on all ranks if on any.
    std::shared_ptr<DistributedMatrix> quick_copy() const;

    const Matrix<T>& block() const { return own_.block; }
    /// Of all ranks.
    Index entries() const { return entries_; }
    Index own_entries() const { return own_.block.entries() + own_.off_process.entries(); }
    Index halo_size() const { return std::ssize(own_.columns.ghosts()); }
    /// Without `with_block`, only the entries in other ranks' columns.
    DistributedCsr<T> csr(bool with_block = true) const;
    /// Row by row, from the position `*first` on.
    void store_values(const kernels::Number<T>* values, IndexPointer first = {});
    /// As `MatrixImpl::relax`, where the block has that.
    void relax(const Relaxation<T>& relaxation, const View<const T>& x, const View<T>& y);

    void prepare(Op op, Index columns) override;
    void prepare_residual(Op op, Index columns) override;
    void apply(const Product<T>& p) override;
    void apply_and_dot(const View<const T>& x, const View<T>& y, const View<const T>& w,
                       const View<T>& dots) override;
    void accurate_residual(const Residual<T>& wanted) override;
    bool replayable() const override { return is_alone(); }
    void refresh() override {
        if (follow_sources) together(this->range(), follow_sources);
    }
    std::string describe() const override;
    std::size_t stored_bytes() const override;

    /// As those of `MatrixImpl`.
    Analysis analysis;
    std::function<void()> follow_sources;

private:
    struct OwnRows {
        Matrix<T> block, off_process;
        OffProcessPlaces places;
        Overlap rows, columns;
    };

    explicit DistributedMatrix(OwnRows own);
    static OwnRows split(DistributedCsr<T> entries, const MatrixMaker<T>& make_block);
    bool is_alone() const { return !this->range().distribution(); }
    /// Returns the other ranks' elements of x.
    View<T> exchange_halo(const View<const T>& x, const std::function<void()>& meanwhile);
    View<T> off_process_product(const View<const T>& x, const std::function<void()>& meanwhile);
    void apply_transposed(const Product<T>& p);

    OwnRows own_;
    Halo& halo_;
    Index entries_, most_ghosts_;
    Scratch<T> partial_sums_;
    kernels::Array<RowSum<T>> off_process_sums_;
};

}  // namespace krylith::detail
