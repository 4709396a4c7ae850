#pragma once

#include "formats/analysis/fill.hpp"
#include "formats/analysis/row_statistics.hpp"
#include "formats/ordering/dissection.hpp"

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

/// What depends on a matrix's values.
struct Properties {
    RowStatistics rows{};
    bool is_hermitian = false;
};

/// What depends on its pattern alone. Each part is computed when it is first asked for.
struct Structure {
    std::optional<int> block_size{};
    std::optional<std::optional<Fill>> glanced_fill{};
    std::optional<Fill> guessed_fill{}, counted_fill{};
    std::shared_ptr<const Dissection> dissection{};
};

/// What a matrix has found out about itself, and at which stamps. It holds no device memory.
struct Analysis {
    Stamps stamps{};
    Structure structure{};
    std::optional<Properties> properties{};
};

}  // namespace krylith::detail
