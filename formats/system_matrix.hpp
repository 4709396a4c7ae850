#pragma once

#include "formats/distributed/distributed_matrix.hpp"

namespace krylith::detail {

/// What a wrapper tells the set-up inside it about the matrix that it hands over.
template <Scalar T>
struct Handover {
    /// Nothing else writes to the matrix, and a refresh that fails puts its values back.
    bool is_private = false;
    /// What was done to it, in words.
    std::string steps{};
    /// Its entries, where the wrapper has just had them. The next `csr()` takes them.
    std::optional<DistributedCsr<T>> entries{};
};

/// A matrix of any scalar type that another one is computed from.
struct Source {
    template <class Handle>
    Source(const Handle& A) : refresh([A] { A.refresh(); }), stamps(&A.stamps()) {}

    std::function<void()> refresh;
    const Stamps* stamps;
};

/// A shared handle to an operator with entries: a `Matrix`, or one whose rows are distributed over
/// ranks. It is the one place to ask what the matrix is like.
template <Scalar T>
class SystemMatrix : public Operator<T> {
public:
    SystemMatrix(const Matrix<T>& A) : Operator<T>(A), block_(A) {}
    /// Empty for an operator without entries. Of a distributed matrix on one rank, it is the block;
    /// of an operator that has offered its entries, their copy.
    static std::optional<SystemMatrix> of(const Operator<T>& A);
    /// From the own rows. All ranks call it together.
    static SystemMatrix make(DistributedCsr<T> entries,
                             const MatrixMaker<T>& make_block = make_for_own_use<T>);
    /// Gives a derived matrix's entries. With `plans`, the patterns are new; otherwise it may reuse
    /// what it has learnt of them.
    using Compute = std::function<DistributedCsr<T>(bool plans)>;
    /// A matrix whose `refresh()` refreshes its sources, and computes it again if one has changed.
    static SystemMatrix derive(std::vector<Source> sources, Compute compute,
                               Format format = Format::sliced);

    bool is_distributed() const { return distributed_ != nullptr; }
    bool is_dense() const { return !is_distributed() && block_.format() == Format::dense; }
    /// This rank's rows in its own columns: in one process, the whole.
    const Matrix<T>& block() const { return block_; }
    /// Of all ranks.
    Index entries() const { return is_distributed() ? distributed_->entries() : block_.entries(); }
    /// Of a square one, distributed as its rows are.
    MultiVector<T> diagonal() const;
    DistributedCsr<T> csr() const;
    DistributedCsr<T> off_process_csr() const { return distributed_->csr(false); }
    /// The own rows have the pattern that it was made with.
    void store_values(const DistributedCsr<T>& entries) const;
    /// In one process, they may have another pattern.
    void replace(DistributedCsr<T> entries) const {
        is_distributed() ? store_values(entries) : storage_of(block_).replace(std::move(entries));
    }

    const Stamps& stamps() const { return storage_of(block_).stamps; }
    // These are computed once for each stamp. All ranks ask together, and find the same.
    Properties properties() const;
    Structure& structure() const { return analysis().structure; }
    /// The largest size from 2 to 8 for which it consists of full blocks, or else 1.
    int block_size() const;

    /// Null unless a wrapper has made this handle.
    std::shared_ptr<Handover<T>> handover{};

    /// As those of `MatrixImpl`.
    std::optional<SystemMatrix> quick_copy() const;
    bool fuses_relaxation() const { return storage_of(block_).fuses_relaxation(); }
    void relax(const Relaxation<T>& relaxation, const View<const T>& x, const View<T>& y) const {
        is_distributed() ? distributed_->relax(relaxation, x, y)
                         : storage_of(block_).relax(relaxation, x, y);
    }

private:
    explicit SystemMatrix(const std::shared_ptr<DistributedMatrix<T>>& distributed)
        : Operator<T>(distributed), block_(distributed->block()), distributed_(distributed.get()) {}
    /// Without what is out of date.
    Analysis& analysis() const;

    Matrix<T> block_;
    DistributedMatrix<T>* distributed_ = nullptr;
};

}  // namespace krylith::detail
