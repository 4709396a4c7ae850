#pragma once

#include "formats/system_matrix.hpp"

// Which rows of a matrix are constraints. All ranks make each call together.
namespace krylith::detail {

template <Scalar T>
class Constraints {
public:
    /// For each own row: whether its diagonal is zero or has the rarer sign. If no row's is, it is
    /// the rows that `have_turned_signs` finds.
    static std::vector<bool> marks(const SystemMatrix<T>& A);
    /// Whether A is like [F -G; G^T C] with a diagonal of one sign: in a minority of rows most
    /// entries have the other sign than their mirror images, and in the rest some do. It looks at a
    /// sample.
    static bool have_turned_signs(const SystemMatrix<T>& A);
    /// Whether the coefficient of the block F that they bind jumps from one cell to the next, as a
    /// viscosity does at an inclusion. It looks at a sample.
    static bool meet_jumps(const SystemMatrix<T>& F);
};

}  // namespace krylith::detail
