#pragma once

#include "formats/spread/row_matrix.hpp"

namespace krylith::detail {

/// Many preconditioners need a diagonal without zeros, or a positive one. A matrix with empty rows
/// or a negative diagonal gets them all the same, through a copy that is mended.
template <Scalar T>
struct Mending {
    /// Follows A on refresh. It is `sign` times A, with an entry on the diagonal of each empty row.
    RowMatrix<T> matrix;
    Real<T> sign;

    /// Empty where A is fine as it is, or where mending cannot help.
    static std::optional<Mending> of(const RowMatrix<T>& A, bool wants_positive);
    /// The diagonal of a `Matrix` or an `mpi::Matrix`, with a value of its sign in each empty row.
    static MultiVector<T> diagonal(const Operator<T>& A);

    /// From a preconditioner of `matrix` to one of A.
    Operator<T> around(const Operator<T>& M) const;
};

}  // namespace krylith::detail
