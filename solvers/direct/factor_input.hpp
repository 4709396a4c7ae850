#pragma once

#include "formats/analysis/row_statistics.hpp"
#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// A matrix as the libraries take it: whole or its lower triangle, with an entry on each diagonal
/// place.
template <Scalar T>
struct FactorInput {
    static std::shared_ptr<const Pattern> pattern_of(const Pattern& A, bool only_lower);
    /// A's entries on such a pattern. Each diagonal one grows by 1 to 3 times `shift`, since equal
    /// shifts may cancel in the determinant.
    static Csr<T> on(std::shared_ptr<const Pattern> pattern, const Csr<T>& A, double shift);
    /// As `dissect` takes them: a row with a weak pivot follows the strong one in whose column it
    /// has its largest entry.
    static kernels::Array<int> partners_of(const Csr<T>& A, const RowStatistics& rows);
};

}  // namespace krylith::detail
