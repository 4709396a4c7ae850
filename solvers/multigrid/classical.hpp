#pragma once

#include "solvers/multigrid/coarsener.hpp"

namespace krylith::detail {

/// Coarsening that keeps some of the rows, and interpolates the others from them.
template <Scalar T>
class Classical {
public:
    /// Unless A is Hermitian, R is made from A^H as P is from A, so it leans downwind.
    static CsrTransfer<T> transfer(const LevelEntries<T>& level, double strength);
};

}  // namespace krylith::detail
