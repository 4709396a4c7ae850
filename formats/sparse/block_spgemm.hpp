#pragma once

#include "formats/sparse/block_pattern.hpp"

namespace krylith::detail {

template <Scalar T>
class BlockSpgemm {
public:
    /// A B. The pattern `of_a` covers A's, B has exactly `of_b`, and `of_result` covers their
    /// product.
    static Csr<T> multiply(const Csr<T>& A, const BlockPattern& of_a, const Csr<T>& B,
                           const BlockPattern& of_b, const BlockPattern& of_result);
};

}  // namespace krylith::detail
