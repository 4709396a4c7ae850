#pragma once

#include <krylith/view.hpp>

#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

template <Scalar T>
class NodeGraph {
public:
    /// How strongly nodes are tied: |a_ij| / sqrt(|a_ii a_jj|), and between nodes of several
    /// unknowns the Frobenius norm of that block. Given the one near-null vector, only the entries
    /// that draw two unknowns towards it count: for a constant, the negative ones.
    static Csr<float> of(const Csr<T>& A, const View<const T>& diagonal, int unknowns,
                         const kernels::Number<T>* near_null);
};

}  // namespace krylith::detail
