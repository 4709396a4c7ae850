#pragma once

#include "solvers/multigrid/convection.hpp"
#include "solvers/transform/rules.hpp"

namespace krylith::detail {

/// Coarsening takes a matrix to be symmetric but for convection, and to nearly annihilate a
/// constant. Rows or unknowns in different units hide both. These scalings bring them back: the
/// hierarchy is built for diag(left) A diag(right).
template <Scalar T>
struct Equilibration {
    Scaling<T> scaling{};
    /// Of the scaled matrix.
    Convection convection{};

    /// A and `diagonal` have the neighbours too. The unknowns' units are guessed only with
    /// `expects_constant`.
    static Equilibration of(const DistributedCsr<T>& A, const View<const T>& diagonal,
                            bool hermitian, bool expects_constant);
};

}  // namespace krylith::detail
