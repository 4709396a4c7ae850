#pragma once

#include <krylith/composite.hpp>

#include "device/total.hpp"
#include "formats/matrix_impl.hpp"

// What several preconditioners take from a matrix's entries.
namespace krylith::detail {

/// The entries strictly below the diagonal, or strictly above it.
std::shared_ptr<const Pattern> strict_triangle(const Pattern& pattern, bool upper);

template <Scalar T>
class Entries {
public:
    /// Leaves those that have no finite inverse or, where asked, are not positive, and finds the
    /// first.
    static FirstFound invert(const View<T>& pivots, bool positive);
    /// Refuses such an entry.
    static MultiVector<T> invert_diagonal(const char* call, MultiVector<T> diagonal, bool positive);
    /// Sets to zero each entry between two different fields of interleaved nodes.
    static void uncouple_fields(const Csr<T>& A, int fields);
    /// A's values on another pattern.
    static Csr<T> restrict_to(const Csr<T>& A, std::shared_ptr<const Pattern> pattern);
};

/// Refuses an A that is not square, and returns any other.
template <class Square>
const Square& require_square(const char* call, const Square& A) {
    require_square(call, A.range(), A.domain());
    return A;
}

template <class... Parts>
[[noreturn]] void refuse_row(const char* call, const char* what, Index row, const Parts&... parts) {
    refuse(call, ": ", what, " row ", row, " (counted from 0) ", parts...);
}

}  // namespace krylith::detail
