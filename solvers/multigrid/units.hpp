#pragma once

#include <krylith/multivector.hpp>

#include "solvers/multigrid/convection.hpp"

namespace krylith::detail {

/// Coarsening takes a matrix to be symmetric but for convection, and to nearly annihilate a
/// constant. Rows or unknowns in different units hide both. These scalings bring them back: the
/// hierarchy is built for diag(left) A diag(right).
template <Scalar T>
struct Units {
    /// Each has the own rows, or is empty where it would be all ones.
    std::optional<MultiVector<T>> left{}, right{};
    /// Of the scaled matrix.
    Convection convection{};

    /// Scales A's values in place; A and `diagonal` have the neighbours too. The unknowns' units
    /// are guessed only with `expects_constant`.
    static Units remove(SpreadCsr<T>& A, const View<const T>& diagonal, bool hermitian,
                        bool expects_constant);

    bool any() const { return left || right; }
    std::size_t bytes() const {
        return sizeof(T) *
               static_cast<std::size_t>((left ? left->rows() : 0) + (right ? right->rows() : 0));
    }
};

}  // namespace krylith::detail
