#pragma once

#include "formats/ordering/colouring.hpp"

namespace krylith::detail {

/// One strict triangle of blocks in a kernel. Its rows are in the order of elimination, and its
/// columns are the nodes' own numbers. Each block lies row by row.
template <Scalar T>
struct BlockRows {
    PatternView pattern;
    kernels::Number<T>* values;
};

/// (I + L) and (I + U), of which each row of blocks has been divided by its pivot from the left.
template <Scalar T>
struct BlockFactorsView {
    BlockRows<T> L, U;
    /// The inverse pivots, in the order of elimination.
    kernels::Number<T>* pivots;
    /// The node at each place of that order, and the place of each node.
    const int *order, *places;
    int size;

    KRYLITH_FUNCTION kernels::Number<T>* block(kernels::Number<T>* values, Index k) const {
        return values + k * size * size;
    }
};

/// The pattern of an incomplete factorization by blocks, and the order of its steps.
class BlockTriangles {
public:
    /// `graph` has a row for each node. With `colours`, nodes that do not depend on each other are
    /// eliminated together; otherwise they keep their order, which only the host can follow.
    BlockTriangles(const Csr<float>& graph, bool colours);

    std::shared_ptr<const Pattern> lower, upper;
    IndexArray order;
    kernels::Array<int> places;
    /// Empty without colours.
    std::vector<Index> starts;

    bool has_colours() const { return !starts.empty(); }
    std::size_t bytes() const {
        return lower->bytes() + upper->bytes() + order.bytes() + places.bytes();
    }
    /// Calls `step(first, count)` for the places of each colour in turn.
    template <class Step>
    void each_colour(bool backward, const Step& step) const {
        const Index count = std::ssize(starts) - 1;
        for (Index k = 0; k < count; ++k) {
            const Index colour = backward ? count - 1 - k : k;
            step(starts[colour], starts[colour + 1] - starts[colour]);
        }
    }
};

}  // namespace krylith::detail
