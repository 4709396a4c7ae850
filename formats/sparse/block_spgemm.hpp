#pragma once

#include "formats/sparse/block_pattern.hpp"

namespace krylith::detail {

template <Scalar T>
class BlockSpgemm {
public:
    /// A B. The pattern `of_a` covers A's, B has exactly `of_b`, and `of_result` covers their
    /// product.
    static Csr<T> multiply(const Csr<T>& A, const BlockPattern& of_a, const Csr<T>& B,
                           const BlockPattern& of_b, const BlockPattern& of_result) {
        return {std::make_shared<const Pattern>(of_result.expanded()),
                values(A, of_a, B.values, of_b, of_result)};
    }
    static Values<T> values(const Csr<T>& A, const BlockPattern& of_a, const Values<T>& b,
                            const BlockPattern& of_b, const BlockPattern& of_result);
};

}  // namespace krylith::detail
