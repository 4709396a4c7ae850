#include "formats/sparse/assemble.hpp"

#include <algorithm>

#include "device/total.hpp"
#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct OutOfRange {
    IndexPointer indices;
    Index low, high;
    KRYLITH_FUNCTION FirstFound operator()(Index k) const {
        return FirstFound::at(k, indices[k] < low || indices[k] > high);
    }
};

struct BadOffset {
    IndexPointer offsets;
    Index last, base, count;
    KRYLITH_FUNCTION FirstFound operator()(Index k) const {
        const bool in_order = k == 0 ? offsets[0] == base : offsets[k] >= offsets[k - 1];
        return FirstFound::at(k, !in_order || (k == last && offsets[k] != count + base));
    }
};

struct NoteRows : PatternTeams {
    IndexPointer rows;
    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = team.row(thread);
        if (i >= A.rows) return;
        for (Index k = A.offsets[i] + team.lane(thread), end = A.offsets[i + 1]; k < end;
             k += team.size)
            rows.set(k, i);
    }
};

struct OffsetsOfSortedRows {
    IndexPointer rows;
    Index count;
    IndexPointer offsets;
    KRYLITH_FUNCTION void operator()(Index row) const {
        offsets.set(row, rows.lower_bound(0, count, row));
    }
};

/// How often a column fails to rise from one entry to the next, less how often a row starts there.
struct Disorder {
    PatternView pattern;
    Index entries;
    KRYLITH_FUNCTION bool falls(Index k) const {
        return k > 0 && k < entries && pattern.columns[k] <= pattern.columns[k - 1];
    }
    KRYLITH_FUNCTION Index operator()(Index k) const {
        const bool excused = k < pattern.rows && pattern.length(k) > 0 && falls(pattern.offsets[k]);
        return Index{falls(k)} - Index{excused};
    }
};

struct TripletFalls {
    IndexPointer rows, columns;
    KRYLITH_FUNCTION Index operator()(Index k) const {
        return Index{k > 0 && (rows[k] < rows[k - 1] ||
                               (rows[k] == rows[k - 1] && columns[k] <= columns[k - 1]))};
    }
};

struct MarkFirstOfGroup {
    IndexPointer rows, columns;
    Index* marks;
    KRYLITH_FUNCTION void operator()(Index k) const {
        marks[k] = Index{k == 0 || rows[k] != rows[k - 1] || columns[k] != columns[k - 1]};
    }
};

struct ListGroups {
    const Index* group_of;
    Index count;
    IndexPointer groups;
    KRYLITH_FUNCTION void operator()(Index k) const {
        if (k == count || group_of[k + 1] != group_of[k]) groups.set(group_of[k], k);
    }
};

template <class T>
struct SumGroups {
    const Number<T>* given;
    IndexPointer positions, groups;
    bool conjugate;
    Number<T>* values;

    KRYLITH_FUNCTION void operator()(Index entry) const {
        const bool grouped = groups.data != nullptr;
        const Index first = grouped ? groups[entry] : entry;
        const Index end = grouped ? groups[entry + 1] : entry + 1;
        Number<T> sum = given[positions[first]];
        for (Index k = first + 1; k < end; ++k) sum += given[positions[k]];
        values[entry] = conj_if(conjugate, sum);
    }
};

/// One of the caller's index arrays, on the device as it was given.
class GivenIndices {
public:
    GivenIndices(const Device& device, const char* name, Indices indices, const IndexInput& input)
        : name_(name), array_(device, input.lender ? 0 : indices.size(), indices.wide()) {
        if (indices.size() == 0) return;
        if (indices.data() == nullptr) refuse(name, " is a null pointer");
        if (input.memory == Memory::device) require_reachable(device, name, indices.data());
        if (input.lender) {
            const auto bytes = static_cast<std::size_t>(indices.size() * (indices.wide() ? 8 : 4));
            array_ = {{device, indices.data(), bytes, input.lender}, indices.wide()};
        } else if (input.memory == Memory::device) {
            copy_within(device, array_.data(), indices.data(), array_.bytes());
        } else {
            upload(device, {array_.data(), indices.data(), array_.bytes()});
        }
    }

    GivenIndices&& checked_indices(Index base, Index limit) && {
        const Index high = limit - 1 + base;
        const FirstFound bad =
            total(device(), array_.size(), OutOfRange{array_.pointer(), base, high});
        if (bad.found()) {
            refuse(name_, "[", bad.position(), "] is ", array_.read(bad.position()),
                   ", which is out of range; expected ", base, " to ", high);
        }
        return std::move(*this);
    }

    GivenIndices&& checked_offsets(Index base, Index count) && {
        const Index last = array_.size() - 1;
        const FirstFound bad =
            total(device(), last + 1, BadOffset{array_.pointer(), last, base, count});
        if (bad.found()) {
            refuse(name_, "[", bad.position(), "] is ", array_.read(bad.position()),
                   "; expected offsets that rise from ", base, " to ", count + base);
        }
        return std::move(*this);
    }

    IndexArray zero_based(Index base, bool wide) && {
        const IndexPointer from = array_.pointer();
        const bool in_place = wide == array_.wide();
        IndexArray result =
            in_place ? std::move(array_) : IndexArray(device(), array_.size(), wide);
        if (!in_place || base != 0) {
            for_each(result.device(), result.size(), CopyIndices{from, result.pointer(), 0, -base});
        }
        return result;
    }

private:
    const Device& device() const { return array_.device(); }

    const char* name_;
    IndexArray array_;
};

IndexArray like(const IndexArray& model, Index size) {
    return IndexArray(model.device(), size, model.wide());
}

IndexArray pick(const IndexArray& from, const IndexArray& positions, Index count) {
    IndexArray result = like(from, count);
    for_each(from.device(), count,
             PickIndices{from.pointer(), positions.pointer(), result.pointer()});
    return result;
}

/// Fills `rows`. Reads only the pattern's offsets.
IndexArray rows_of_entries(const PatternTeams& teams, IndexArray rows) {
    for_each(rows.device(), teams.threads(), NoteRows{teams, rows.pointer()});
    return rows;
}

IndexArray offsets_of(const IndexArray& sorted_rows, Index rows) {
    IndexArray offsets = like(sorted_rows, rows + 1);
    for_each(offsets.device(), rows + 1,
             OffsetsOfSortedRows{sorted_rows.pointer(), sorted_rows.size(), offsets.pointer()});
    return offsets;
}

std::shared_ptr<const Pattern> share(Pattern pattern) {
    return std::make_shared<const Pattern>(std::move(pattern));
}

/// A stable sort by column keeps each new row in order. `keys` are the pattern's columns, and are
/// used up: a pattern that is no longer needed gives its own, which lowers the peak of memory.
Assembly transpose_by_sorting(const PatternTeams& teams, IndexArray keys) {
    const PatternView& pattern = teams.A;
    const Index entries = keys.size();
    IndexArray positions = counting(keys.device(), keys.size(), keys.wide());
    sort_by_key(keys, positions, pattern.cols);
    IndexArray offsets = offsets_of(keys, pattern.cols);
    IndexArray columns = pick(rows_of_entries(teams, std::move(keys)), positions, entries);
    return {share({pattern.cols, pattern.rows, std::move(offsets), std::move(columns)}),
            {std::move(positions)}};
}

Assembly assemble_triplets(Index row_count, Index col_count, IndexArray rows, IndexArray columns) {
    const Device device = rows.device();
    const Index count = rows.size();
    if (total(device, count, TripletFalls{rows.pointer(), columns.pointer()}) == 0)
        return {share({row_count, col_count, offsets_of(rows, row_count), std::move(columns)}), {}};
    IndexArray positions = counting(rows.device(), rows.size(), rows.wide());
    {
        IndexArray keys = columns.clone();
        sort_by_key(keys, positions, col_count);
    }
    rows = pick(rows, positions, count);
    sort_by_key(rows, positions, row_count);
    columns = pick(columns, positions, count);

    Array<Index> group_of(device, count + 1);
    for_each(device, count, MarkFirstOfGroup{rows.pointer(), columns.pointer(), group_of.data()});
    const Index entries = counts_to_offsets(group_of);
    InputOrder order{std::move(positions)};
    if (entries < count) {
        order.groups = like(rows, entries + 1);
        for_each(device, count + 1, ListGroups{group_of.data(), count, order.groups->pointer()});
        rows = pick(rows, *order.groups, entries);
        columns = pick(columns, *order.groups, entries);
    }
    return {share({row_count, col_count, offsets_of(rows, row_count), std::move(columns)}),
            std::move(order)};
}

void require_size(const char* name, Index size, Index expected, const char* why) {
    if (size != expected) refuse(name, " has ", size, " items; expected ", expected, ", ", why);
}

}  // namespace

Assembly assemble(const Device& device, const IndexInput& input) {
    using Form = IndexInput::Form;
    if (input.rows < 0 || input.cols < 0) {
        refuse("the shape is ", input.rows, " x ", input.cols, "; expected sizes of 0 or more");
    }
    if (input.base != 0 && input.base != 1) refuse("base is ", input.base, "; expected 0 or 1");
    const bool by_column = input.form == Form::csc;
    const Index count = input.value_count;
    const Index outer_limit = by_column ? input.cols : input.rows;
    const Index inner_limit = by_column ? input.rows : input.cols;
    const char* inner_name = by_column ? "row_indices" : "col_indices";
    const bool large = needs_wide_indices(std::max({input.rows, input.cols, count}));
    const bool wide = input.lender ? input.inner.wide() : large;
    if (large && !wide) refuse("col_indices has 32 bits; expected 64 for a matrix of this size");
    const auto indices = [&](const char* name, Indices given, Index limit) {
        require_size(name, given.size(), count, "one for each value");
        return GivenIndices(device, name, given, input)
            .checked_indices(input.base, limit)
            .zero_based(input.base, wide);
    };

    if (input.form == Form::coo) {
        IndexArray rows = indices("row_indices", input.outer, outer_limit);
        return assemble_triplets(input.rows, input.cols, std::move(rows),
                                 indices(inner_name, input.inner, inner_limit));
    }

    const char* outer_name = by_column ? "col_offsets" : "row_offsets";
    require_size(outer_name, input.outer.size(), outer_limit + 1,
                 by_column ? "one more than the columns" : "one more than the rows");
    Pattern given{outer_limit, inner_limit,
                  GivenIndices(device, outer_name, input.outer, input)
                      .checked_offsets(input.base, count)
                      .zero_based(input.base, wide),
                  indices(inner_name, input.inner, inner_limit)};
    if (total(device, std::max(count, given.rows), Disorder{given.view(), count}) == 0) {
        if (!by_column) return {share(std::move(given)), {}};
        const auto teams = PatternTeams::of(given, RowWork::writing);
        return transpose_by_sorting(teams, std::move(given.columns));
    }
    if (input.lender)
        refuse(
            "col_indices is not sorted within each row, or repeats a column; only a copy of the "
            "arrays can take that");
    IndexArray rows =
        rows_of_entries(PatternTeams::of(given, RowWork::writing), like(given.offsets, count));
    IndexArray columns = std::move(given.columns);
    if (by_column) std::swap(rows, columns);
    return assemble_triplets(input.rows, input.cols, std::move(rows), std::move(columns));
}

Assembly transposed(const Pattern& pattern) {
    return transpose_by_sorting(PatternTeams::of(pattern, RowWork::writing),
                                pattern.columns.clone());
}

template <Scalar T>
Values<T> Ordering<T>::fetch(const Device& device, std::span<const T> values, Memory memory) {
    Values<T> copy(device, std::ssize(values));
    if (values.empty()) return copy;
    if (memory == Memory::device) {
        require_reachable(device, "values", values.data());
        copy_within(device, copy.data(), values.data(), copy.bytes());
    } else {
        if (values.data() == nullptr) refuse("values is a null pointer");
        upload(device, {copy.data(), values.data(), copy.bytes()});
    }
    return copy;
}

template <Scalar T>
Values<T> Ordering<T>::arrange(const Device& device, const InputOrder& order,
                               const Number<T>* given, bool conjugate) {
    Values<T> values(device, order.groups ? order.groups->size() - 1 : order.positions->size());
    const IndexPointer groups = order.groups ? order.groups->pointer() : IndexPointer{};
    for_each(device, values.size(),
             SumGroups<T>{given, order.positions->pointer(), groups, conjugate, values.data()});
    return values;
}

KRYLITH_INSTANTIATE_CLASS(Ordering);

}  // namespace krylith::detail
