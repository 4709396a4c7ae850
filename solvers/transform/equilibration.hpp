#pragma once

#include "formats/distributed/distributed_csr.hpp"

namespace krylith::detail {

/// Real factors that turn A into diag(left) A diag(right). Each has the own rows, or is empty where
/// it would be all ones.
template <Scalar T>
class Scaling {
public:
    std::optional<MultiVector<T>> left{}, right{};

    // These two rules give powers of two, so that nothing is rounded.
    /// Brings the diagonal near 1, and keeps the symmetry.
    static Scaling by_diagonal(const MultiVector<T>& diagonal);
    /// Brings each row's and then each column's largest entry near 1, in one process.
    static Scaling by_largest_entries(const Csr<T>& A);

    bool any() const { return left || right; }
    void apply_to(const DistributedCsr<T>& A) const;
    std::size_t bytes() const {
        return sizeof(T) *
               static_cast<std::size_t>((left ? left->rows() : 0) + (right ? right->rows() : 0));
    }
};

}  // namespace krylith::detail
