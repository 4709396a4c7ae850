#pragma once

#include "formats/sparse/spgemm.hpp"
#include "formats/sparse/triple_product.hpp"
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

/// R A P. Later products, on the same patterns, compute only values.
template <Scalar T>
class Galerkin {
public:
    /// Empty on all ranks if it goes over the factors' limit.
    std::optional<Csr<T>> multiply(const GalerkinFactors<T>& factors, const Csr<T>& R);
    std::size_t bytes() const;

private:
    /// These two give the own rows unless they find them over the limit, and count in `middle` the
    /// entries of the product in between.
    std::optional<Csr<T>> by_blocks(const GalerkinFactors<T>& factors, const Csr<T>& R,
                                    Index& middle);
    std::optional<Csr<T>> by_entries(const GalerkinFactors<T>& factors, const Csr<T>& R,
                                     Index& middle);

    struct Blocks {
        BlockPattern R, AP, result;
    };
    std::optional<Blocks> blocks_;
    std::optional<TripleProduct<T>> at_once_;
    /// Where a GPU takes two products: for few rows, or long ones.
    RowLengths ap_lengths_, lengths_;
    std::shared_ptr<const Pattern> pattern_;
};

}  // namespace krylith::detail
