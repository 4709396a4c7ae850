#include "formats/distributed/selection.hpp"

#include <algorithm>

#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct MapColumn {
    Numbering from, to;
    Index* map;
    KRYLITH_FUNCTION void operator()(Index j) const { map[j] = to.local(from.global(j)); }
};

/// For each of the source's columns its new number. Empty where searching costs less.
Array<Index> column_map(const Device& device, const Numbering& from, const Numbering& to,
                        Index entries) {
    Array<Index> map(device, from.size() <= entries ? from.size() : 0);
    for_each(device, map.size(), MapColumn{from, to, map.data()});
    return map;
}

/// With `lengths` it only counts.
struct SelectRow {
    PatternTeams teams[2];
    RowSource sources[2];
    const Index* maps[2];
    bool has_ghosts;
    Numbering rows, columns;
    Index* lengths;
    PatternView result{};
    std::size_t value_bytes = 0;
    void* values = nullptr;

    template <class Word>
    KRYLITH_FUNCTION void move(const void* from, Index k, Index to) const {
        memcpy(static_cast<Word*>(values) + to, static_cast<const Word*>(from) + k, sizeof(Word));
    }
    KRYLITH_FUNCTION void put(const RowSource& source, Index k, Index to, Index column) const {
        result.columns.set(to, column);
        if (value_bytes == 4) move<float>(source.values, k, to);
        if (value_bytes == 8) move<double>(source.values, k, to);
        if (value_bytes == 16) move<Complex<double>>(source.values, k, to);
    }
    KRYLITH_FUNCTION void put_shifted(const RowSource& source, Index first, Index start,
                                      Index count, Index shift,
                                      [[maybe_unused]] Index thread) const {
        const IndexPointer from = source.pattern.columns;
#ifdef __CUDA_ARCH__
        for (Index k = teams[0].team.lane(thread); k < count; k += teams[0].team.size)
            put(source, first + k, start + k, from[first + k] + shift);
#else
        const IndexPointer to = result.columns;
        for (Index k = 0; k < count; ++k) to.set(start + k, from[first + k] + shift);
        if (value_bytes == 0) return;
        memcpy(static_cast<char*>(values) + start * value_bytes,
               static_cast<const char*>(source.values) + first * value_bytes, count * value_bytes);
#endif
    }
    /// Most rows have only columns that are own in both numberings, and so are just shifted.
    KRYLITH_FUNCTION bool is_inner(const RowSource& source, Index row, Index shift) const {
        if (row < 0 || source.pattern.length(row) == 0) return false;
        const Index first = source.pattern.columns[source.pattern.offsets[row]],
                    last = source.pattern.columns[source.pattern.offsets[row + 1] - 1];
        return source.columns.is_own(first) && source.columns.is_own(last) &&
               columns.is_own(first + shift) && columns.is_own(last + shift);
    }
    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Team team = teams[0].team;
        const Index i = team.row(thread), wanted = i < rows.size() ? rows.global(i) : -1;
        const int which = has_ghosts && !sources[0].rows.is_own(sources[0].rows.local(wanted));
        const RowSource source = sources[which];
        const Index *map = maps[which], row = source.rows.local(wanted);
        const Index shift =
            source.columns.first - source.columns.below - columns.first + columns.below;
        const bool shifts = is_inner(source, row, shift);
        const Index start = lengths == nullptr && wanted >= 0 ? result.offsets[i] : 0;
        Index column = 0;
        Index count = teams[which].pick_entries(
            thread, shifts ? -1 : row,
            [&](Index k) {
                const Index j = source.pattern.columns[k];
                column = map != nullptr ? map[j] : columns.local(source.columns.global(j));
                return column >= 0;
            },
            [&](Index k, int rank) {
                if (lengths == nullptr) put(source, k, start + rank, column);
            });
        if (shifts) {
            const Index first = source.pattern.offsets[row];
            count = source.pattern.length(row);
            if (lengths == nullptr) put_shifted(source, first, start, count, shift, thread);
        }
        if (lengths != nullptr && wanted >= 0 && team.lane(thread) == 0) lengths[i] = count;
    }
};

/// Columns rise, so the foreign entries are a row's first and last. Without `entries` it counts.
struct FindForeign {
    PatternView pattern;
    Index first_row;
    Numbering columns;
    Index low, high;
    Index* starts;
    ForeignEntry* entries;

    KRYLITH_FUNCTION void operator()(Index row) const {
        const Index begin = pattern.offsets[first_row + row],
                    end = pattern.offsets[first_row + row + 1];
        Index own = begin, after = end;
        while (own < end && pattern.columns[own] < low) ++own;
        while (after > own && pattern.columns[after - 1] >= high) --after;
        const Index count = own - begin + end - after;
        if (entries == nullptr) starts[row] = count;
        for (Index e = 0; entries != nullptr && e < count; ++e) {
            const Index k = begin + e < own ? begin + e : end - count + e;
            entries[starts[row] + e] = {row, k - pattern.offsets[first_row],
                                        columns.global(pattern.columns[k])};
        }
    }
};

}  // namespace

RawCsr select_entries(const Pattern& pattern, RawValues values, const Numbering& source_rows,
                      const Numbering& source_columns, const std::optional<RowSource>& ghosts,
                      const Numbering& rows, const Numbering& columns) {
    const Device& device = pattern.device();
    const RowSource own{pattern.view(), values.data, source_rows, source_columns},
        other = ghosts.value_or(own);
    const PatternTeams teams = PatternTeams::of(pattern, RowWork::writing);
    const Index expected = rows.size() * (pattern.entries() / std::max<Index>(pattern.rows, 1));
    const Array<Index> own_map = column_map(device, own.columns, columns, expected),
                       other_map = column_map(device, other.columns, columns,
                                              ghosts ? ghosts->pattern.rows * 4 : 0);
    Array<Index> lengths(device, rows.size() + 1);
    SelectRow pass{{teams, {teams.team, {other.pattern, nullptr}}},
                   {own, other},
                   {own_map.data(), other_map.data()},
                   ghosts.has_value(),
                   rows,
                   columns,
                   lengths.data()};
    for_each(device, teams.team.threads(rows.size()), pass);
    const auto selected =
        std::make_shared<const Pattern>(Pattern::from_lengths(columns.size(), std::move(lengths)));
    Buffer moved(device, values.bytes == 0 ? 0 : selected->entries(), values.bytes);
    pass.lengths = nullptr;
    pass.result = selected->view();
    pass.value_bytes = values.bytes;
    pass.values = moved.data();
    for_each(device, teams.team.threads(rows.size()), pass);
    return {selected, std::move(moved)};
}

std::vector<ForeignEntry> foreign_entries(const Pattern& pattern, Index first, Index count,
                                          const Numbering& columns, const Space& domain) {
    const Device& device = pattern.device();
    const Index low = domain.first_row() - columns.first + columns.below;
    Array<Index> starts(device, count + 1);
    FindForeign pass{pattern.view(),      first,         columns, low,
                     low + domain.rows(), starts.data(), nullptr};
    for_each(device, count, pass);
    const Array<ForeignEntry> entries(device, counts_to_offsets(starts));
    pass.entries = entries.data();
    if (entries.size() > 0) for_each(device, count, pass);
    return entries.to_host();
}

std::vector<Index> columns_of(const std::vector<ForeignEntry>& entries) {
    std::vector<Index> columns(entries.size());
    std::ranges::transform(entries, columns.begin(), &ForeignEntry::column);
    return columns;
}

}  // namespace krylith::detail
