#pragma once

#include <optional>

#include <krylith/arrays.hpp>

#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// How values in the caller's order become values row by row. Empty if they already are.
struct InputOrder {
    /// Positions in the input, sorted by row, then column, then position.
    std::optional<IndexArray> positions{};
    /// Where there are duplicates: the range of `positions` that each entry sums.
    std::optional<IndexArray> groups{};
    /// The input was in another order, which was not kept.
    bool dropped = false;

    std::size_t bytes() const {
        return (positions ? positions->bytes() : 0) + (groups ? groups->bytes() : 0);
    }
};

struct Assembly {
    std::shared_ptr<const Pattern> pattern;
    InputOrder order;
};

/// The index arrays of any of the public array forms.
struct IndexInput {
    enum class Form { csr, csc, coo };
    Form form;
    Index rows, cols;
    Indices outer, inner;
    Index value_count;
    int base;
    Memory memory;
    /// If any, the arrays are used in place, and refused unless they are in order already.
    std::shared_ptr<const void> lender{};
};

/// Checks, uploads and sorts the indices, and merges duplicates, all on the device.
Assembly assemble(const Device& device, const IndexInput& input);

/// For an input whose indices are those of square blocks, as compressed rows.
Assembly assemble_blocks(const Device& device, IndexInput input, int size, bool by_columns);

/// The transposed pattern, and the order that takes the original's values to it.
Assembly transposed(const Pattern& pattern);

template <Scalar T>
class Ordering {
public:
    /// A copy on the device of the caller's values.
    static Values<T> fetch(const Device& device, std::span<const T> values, Memory memory);
    /// `given`, which is on the device, row by row.
    static Values<T> arrange(const Device& device, const InputOrder& order,
                             const kernels::Number<T>* given, bool conjugate = false);
};

}  // namespace krylith::detail
