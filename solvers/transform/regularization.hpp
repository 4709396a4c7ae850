#pragma once

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// Many preconditioners need a diagonal without zeros, or a positive one. A matrix with empty rows
/// or a negative diagonal can have them all the same, if they are built for a slightly changed
/// copy.
template <Scalar T>
class Regularization {
public:
    /// That of the copy.
    MultiVector<T> diagonal;
    /// The copy is `sign` times A, and if it `fills`, has an entry on the diagonal of each empty
    /// row.
    bool fills = false;
    Real<T> sign = 1;

    static Regularization of(const SystemMatrix<T>& A, bool may_fill, bool wants_positive);
    bool changes_anything() const { return fills || sign < 0; }
    /// It has an entry on each diagonal place, so its pattern suits any later values.
    DistributedCsr<T> applied_to(const SystemMatrix<T>& A) const;
};

}  // namespace krylith::detail
