#pragma once

#include <vector>

#include "formats/spgemm.hpp"
#include "solvers/multigrid/coarsener.hpp"

namespace krylith::detail {

/// R A P. Between single unknowns, A P is several times as large as the result, so it is made for
/// one band of rows at a time. Later products, on the same patterns, skip the counting.
template <Scalar T>
class Galerkin {
public:
    /// Comes first, and needs no R. False if the product is known to go over the transfer's limit.
    bool admits(const Csr<T>& A, const CsrTransfer<T>& transfer);
    /// No bands as soon as they are over that limit.
    std::vector<Csr<T>> multiply(const Csr<T>& A, const CsrTransfer<T>& transfer);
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
    /// In their place, where the products go by blocks.
    struct Blocks {
        BlockPattern R, AP, result;
    };
    std::optional<Blocks> blocks_;
};

}  // namespace krylith::detail
