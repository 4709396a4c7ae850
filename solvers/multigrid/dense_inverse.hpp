#pragma once

#include <krylith/multivector.hpp>

#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// The dense inverse of more rows would take longer than all the rest of the set-up.
inline constexpr int most_dense_rows = 2048;

/// The inverse of a small matrix, with a full pattern. Of a singular one it is the pseudo-inverse,
/// plus a modest term on the null space that keeps it regular. An empty row gives zeros.
template <Scalar T>
struct DenseInverse {
    Csr<T> inverse;
    /// Without those of empty rows.
    MultiVector<T> null_vectors;

    /// A was summed from so many rounded `terms`, whose errors can hide that it is singular.
    static DenseInverse of(const Csr<T>& A, Index terms, bool has_unlike_fields);
};

}  // namespace krylith::detail
