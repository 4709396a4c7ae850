#pragma once

#include "formats/distributed/distributed_csr.hpp"

namespace krylith::detail {

/// A row is a hub above this many entries: far more than the usual row, as in a power-law graph.
inline Index hub_length(const DistributedPattern& A) {
    return std::max<Index>(
        128, 32 * A.global_entries() / std::max<Index>(A.known_rows.space().global_rows(), 1));
}

/// An unknown that is tied to thousands of others is left to the smoother. Its row of P is then
/// empty, so R A P is the same without its ties, and no later pass has to walk them.
template <Scalar T>
class Hubs {
public:
    /// A, with only the diagonal in the row and the column of each such unknown. It is known by its
    /// long row or, where the pattern may be unsymmetric, by its long column.
    static DistributedCsr<T> untie_largest(DistributedCsr<T> A, bool counts_columns);
};

}  // namespace krylith::detail
