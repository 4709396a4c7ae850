#pragma once

#include <vector>

#include "formats/sparse/spgemm.hpp"
#include "solvers/multigrid/coarsener.hpp"

namespace krylith::detail {

/// All that a rank needs for its own rows of R A P, so that the product itself does not
/// communicate. The rows of A and P that it lacks come from their owners; in one process, it
/// borrows them all.
template <Scalar T>
struct GalerkinFactors {
    /// The adjoint of R; the rows of A that R reaches; and the rows of P that those reach.
    DistributedCsr<T> Q, A, P;
    /// The same between the nodes, where the transfer has those.
    struct Nodes {
        BlockPattern Q, A, P;
    };
    std::optional<Nodes> nodes;
    /// For the sum over the ranks.
    FillLimit limit;

    static GalerkinFactors of(const DistributedCsr<T>& A, const CsrTransfer<T>& transfer);
};

/// R A P. Between single unknowns, A P is several times as large as the result, so it is made for
/// one band of rows at a time. Later products, on the same patterns, skip the counting.
template <Scalar T>
class Galerkin {
public:
    /// Comes first, and needs no R. False if the product is known to go over the transfer's limit.
    bool admits(const GalerkinFactors<T>& factors);
    /// No bands as soon as they are over that limit.
    std::vector<Csr<T>> multiply(const GalerkinFactors<T>& factors, const Csr<T>& R);
    /// The bands as one matrix; a step of its own, so that the caller can free the operands first.
    static Csr<T> join(std::vector<Csr<T>> bands);

    std::size_t bytes() const {
        return (ap_lengths_ ? ap_lengths_->bytes() : 0) +
               (blocks_ ? blocks_->R.blocks->bytes() + blocks_->AP.blocks->bytes() +
                              blocks_->result.blocks->bytes()
                        : 0);
    }

private:
    RowLengths ap_lengths_;
    std::vector<RowLengths> band_lengths_;
    /// In place of all these, where the products go by blocks.
    struct Blocks {
        BlockPattern R, AP, result;
    };
    std::optional<Blocks> blocks_;
};

}  // namespace krylith::detail
