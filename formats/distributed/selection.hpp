#pragma once

#include "formats/distributed/overlap.hpp"
#include "formats/sparse/pattern.hpp"

// Copies of rows under other numberings. Values are only moved, so their type does not matter.
namespace krylith::detail {

/// `bytes` are those of one value, and 0 for a pattern alone.
struct RawValues {
    const void* data = nullptr;
    std::size_t bytes = 0;
};

struct RowSource {
    PatternView pattern;
    const void* values;
    Numbering rows, columns;
};

struct RawCsr {
    std::shared_ptr<const Pattern> pattern;
    Buffer values;
};

/// The entries that lie in `rows` and `columns`. A row comes from the pattern, or where `ghosts`
/// are given and it is not this rank's own, from those. A row that neither has is empty.
RawCsr select_entries(const Pattern& pattern, RawValues values, const Numbering& source_rows,
                      const Numbering& source_columns, const std::optional<RowSource>& ghosts,
                      const Numbering& rows, const Numbering& columns);

struct ForeignEntry {
    /// Both count from the first row that was looked at.
    Index row, position;
    /// The global one.
    Index column;
};

/// The entries of `count` rows whose columns lie outside this rank's part of `domain`, in order.
std::vector<ForeignEntry> foreign_entries(const Pattern& pattern, Index first, Index count,
                                          const Numbering& columns, const Space& domain);

std::vector<Index> columns_of(const std::vector<ForeignEntry>& entries);

}  // namespace krylith::detail
