#pragma once

#include <krylith/types.hpp>

namespace krylith::detail {

/// Counts the writes to a matrix. Whatever is computed from the matrix keeps a copy of these, and
/// so knows when it is out of date.
struct Stamps {
    Index pattern = 0, values = 0;
    /// The caller can write to the matrix's memory, so an equal count proves nothing. The pattern
    /// of a dense matrix is wherever its nonzeros are.
    bool hides_pattern = false, hides_values = false;

    bool has_pattern_of(const Stamps& earlier) const {
        return !hides_pattern && pattern == earlier.pattern;
    }
    bool has_values_of(const Stamps& earlier) const {
        return !hides_values && values == earlier.values;
    }
};

}  // namespace krylith::detail
