#pragma once

#include <memory>
#include <optional>

#include <krylith/view.hpp>

#include "device/primitives.hpp"

namespace krylith::detail {

struct PatternView {
    Index rows, cols;
    IndexPointer offsets, columns;

    KRYLITH_FUNCTION Index length(Index row) const { return offsets[row + 1] - offsets[row]; }
    /// The position of an entry, or -1.
    KRYLITH_FUNCTION Index find(Index row, Index col) const {
        const Index end = offsets[row + 1], k = columns.lower_bound(offsets[row], end, col);
        return k < end && columns[k] == col ? k : -1;
    }
    KRYLITH_FUNCTION Index row_of(Index entry) const {
        return offsets.lower_bound(0, rows, entry + 1) - 1;
    }
};

/// Where a sparse matrix has entries, as compressed rows on a device: 0-based, sorted, without
/// duplicates. Every format is built from this, and can give it back.
struct Pattern {
    Index rows, cols;
    IndexArray offsets, columns;
    mutable std::optional<Index> known_longest{};

    /// Uninitialised, with indices as narrow as the sizes allow.
    static Pattern allocate(const Device& device, Index rows, Index cols, Index entries);
    /// With offsets from the rows' lengths, whose array has one item to spare, and no columns yet.
    static Pattern from_lengths(Index cols, kernels::Array<Index> lengths);

    const Device& device() const { return offsets.device(); }
    Index entries() const { return columns.size(); }
    /// Only the first call costs a pass, so the offsets must be final by then.
    Index longest_row() const;
    std::size_t bytes() const { return offsets.bytes() + columns.bytes(); }
    PatternView view() const { return {rows, cols, offsets.pointer(), columns.pointer()}; }
};

/// Up to this length, one thread of a GPU walks a row in a fraction of a millisecond.
inline constexpr Index longest_walk = 2048;

/// 0, 1, 2 and so on.
IndexArray counting(const Device& device, Index count, bool wide = false);

/// How many entries each column has.
kernels::Array<int> column_lengths(const Pattern& pattern);

/// The two have the same shape.
std::optional<Index> first_different_row(const Pattern& a, const Pattern& b);

template <Scalar T>
using Values = kernels::Array<kernels::Number<T>>;

/// A pattern with its values, row by row.
template <Scalar T>
struct Csr {
    std::shared_ptr<const Pattern> pattern;
    Values<T> values;

    View<T> values_as_column() const {
        return {values.device(), reinterpret_cast<T*>(values.data()), values.size()};
    }
    /// Frees the memory now, which lowers a later peak.
    void release() { *this = {nullptr, Values<T>(values.device())}; }
    /// With values that are not set yet.
    static Csr on(Pattern pattern) {
        Values<T> values(pattern.device(), pattern.entries());
        return {std::make_shared<const Pattern>(std::move(pattern)), std::move(values)};
    }
};

template <Scalar T>
struct Embedding {
    /// The source's values, and zeros where it has none. Refuses a nonzero outside the pattern.
    static Values<T> values_on(const Pattern& pattern, const Csr<T>& source);
};

template <Scalar T>
struct CsrView : PatternView {
    kernels::Number<T>* values;

    CsrView(const PatternView& pattern, kernels::Number<T>* values)
        : PatternView(pattern), values(values) {}
    explicit CsrView(const Csr<T>& csr) : CsrView(csr.pattern->view(), csr.values.data()) {}
    /// Some consecutive rows. Their offsets do not begin at 0.
    CsrView band(Index first, Index count) const {
        CsrView part = *this;
        part.rows = count;
        part.offsets.data = static_cast<char*>(offsets.data) + first * (offsets.wide ? 8 : 4);
        return part;
    }
    /// Zero where there is no entry.
    KRYLITH_FUNCTION kernels::Number<T> at(Index row, Index col) const {
        const Index k = find(row, col);
        return k < 0 ? kernels::Number<T>(0) : values[k];
    }
};

}  // namespace krylith::detail
