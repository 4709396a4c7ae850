#pragma once

#include "formats/analysis/fill.hpp"
#include "formats/analysis/row_statistics.hpp"
#include "formats/stamps.hpp"

namespace krylith::detail {

/// What depends on a matrix's values.
struct Properties {
    RowStatistics rows{};
    bool is_hermitian = false;
};

/// What depends on its pattern alone. Each part is computed when it is first asked for.
struct Structure {
    std::optional<int> block_size{};
    std::optional<Fill> guessed_fill{}, counted_fill{};
};

/// What a matrix has found out about itself, and at which stamps. It holds no device memory.
struct Analysis {
    Stamps stamps{};
    Structure structure{};
    std::optional<Properties> properties{};
};

}  // namespace krylith::detail
