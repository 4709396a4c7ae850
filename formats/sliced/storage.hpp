#pragma once

#include <krylith/kernels/elements.hpp>

#include "formats/sliced/layout.hpp"
#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// What the encodings cover, for `describe()` and for the choice of a kernel.
struct EncodingCounts {
    /// Entries in slices of each `Encoding`.
    Index encoded[3];
    /// Entries in wide slices whose steps go through a good part of x.
    Index far_entries;
    Index long_rows;
    /// Long rows of more than one piece.
    Index split_rows;

    KRYLITH_FUNCTION void operator+=(const EncodingCounts& other) {
        for (int k = 0; k < 3; ++k) encoded[k] += other.encoded[k];
        far_entries += other.far_entries;
        long_rows += other.long_rows;
        split_rows += other.split_rows;
    }
    Index entries(Encoding encoding) const { return encoded[static_cast<int>(encoding)]; }
};

struct Renumbering {
    /// The columns that hold entries, the most popular first.
    kernels::Array<int> originals;
    /// For each entry, its column's place among those.
    IndexArray columns;
};

/// Empty unless a few of many columns hold a good share of the entries.
std::optional<Renumbering> renumber_by_popularity(const Pattern& pattern);

/// The index side of a sliced matrix.
struct SlicedIndex {
    Index rows, cols, entries;
    /// Values that the slices store.
    Index value_count;
    kernels::Array<Slice> slices;
    kernels::Array<Step> words;
    kernels::Array<Piece> pieces;
    IndexArray long_columns;
    /// Empty unless the columns are renumbered; a product then reads x gathered in this order.
    kernels::Array<int> originals;
    EncodingCounts counts{};

    /// Chooses each slice's long rows and encoding. Mirrors nothing.
    static SlicedIndex encode(const Pattern& pattern);

    SlicedIndex clone() const {
        return {rows,
                cols,
                entries,
                value_count,
                slices.clone(),
                words.clone(),
                pieces.clone(),
                long_columns.clone(),
                originals.clone(),
                counts};
    }
    const Device& device() const { return slices.device(); }
    SlicedView view() const {
        return {rows,         slices.size(), pieces.size(),          slices.data(),
                words.data(), pieces.data(), long_columns.pointer(), originals.data()};
    }
    std::size_t bytes() const {
        return slices.bytes() + words.bytes() + pieces.bytes() + long_columns.bytes() +
               originals.bytes();
    }
    /// Entries whose values are read from their mirror images.
    Index mirrored() const { return entries - value_count - long_columns.size(); }
    /// Most entries read x at places that have nothing to do with their neighbours', and often.
    bool is_scattered() const {
        const Index scattered = counts.entries(Encoding::wide) + long_columns.size();
        return 2 * scattered > entries && scattered > 4 * cols;
    }
    bool is_renumbered() const { return originals.size() > 0; }
    /// For `visit_share`.
    Team team() const { return {device(), entries > 16 * rows ? 8 : 4}; }
    void count_encodings();
    /// The last stage of a build: slices with the same steps get one copy, which stays in the
    /// cache.
    void share_equal_steps();
    /// Each row's length, and an item to spare.
    kernels::Array<Index> row_lengths() const;
    /// The pattern, but for the columns of rows that are not long.
    Pattern decode_long_rows() const;
    Pattern decode() const;
};

template <Scalar T>
struct SlicedStorage {
    SlicedIndex index;
    Values<T> values, long_values;

    SlicedStorage clone() const { return {index.clone(), values.clone(), long_values.clone()}; }
    std::size_t bytes() const { return index.bytes() + values.bytes() + long_values.bytes(); }
};

/// Moves values between their order row by row and the slices.
template <Scalar T>
class SlicedValues {
public:
    static SlicedStorage<T> build(const Pattern& pattern, const kernels::Number<T>* values);
    /// False if a mirrored pair got two different values, of which the storage then holds one.
    static bool store(const SlicedStorage<T>& storage, IndexPointer offsets,
                      const kernels::Number<T>* values);
    /// `pattern` is the storage's, if the caller has it at hand.
    static Csr<T> load(const SlicedStorage<T>& storage,
                       std::shared_ptr<const Pattern> pattern = {});
    static void copy_diagonal(const SlicedStorage<T>& storage, const View<T>& diagonal);
    /// Copies x, in the order that the index reads it, into a row-major view without gaps.
    static void pack(const SlicedIndex& index, kernels::Elements<const T> x, const View<T>& packed);
};

/// Drops the values below the diagonal, in each slice where they equal their mirror images.
template <Scalar T>
void fold_symmetric_part(SlicedStorage<T>& storage);

}  // namespace krylith::detail
