#pragma once

#include "formats/analysis/fill.hpp"

namespace krylith::detail {

/// An order of elimination that keeps the factors of a sparse matrix small.
struct Dissection {
    /// The levels of the binary tree that `tree` describes.
    static constexpr int levels = 10;

    /// The rows, in the order of their elimination.
    std::vector<int> order;
    /// How many of them each node of the tree has: first its leaves, then each level of separators,
    /// and last the root. Only a node and its ancestors share entries of the matrix.
    std::vector<int> tree;
    /// An estimate from the separators and their borders.
    Fill fill{};
    /// Whether the graph fell apart as a mesh does. Otherwise another method may do much better.
    bool has_small_separators = true;
    std::uint64_t checksum_of_partners = 0;
};

inline bool are_few_constraints(Index count, Index rows) { return 16 * count <= rows; }

/// Nested dissection of the graph of A + A^T, on the pattern's device (George, "Nested dissection
/// of a regular finite element mesh", 1973). The pattern is square, has rows, and
/// `Neighbours::can_hold` it.
///
/// `partners` is empty, or has for each row 0 if its pivot is strong. A weak one has 1 plus the
/// strong row that must come before it, or -1 if there is none.
Dissection dissect(const Pattern& pattern, const kernels::Array<int>& partners);

/// The same, unless `kept` is already the result for these partners.
const Dissection& dissect_once(std::shared_ptr<const Dissection>& kept, const Pattern& pattern,
                               const kernels::Array<int>& partners);

}  // namespace krylith::detail
