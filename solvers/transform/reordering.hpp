#pragma once

#include <krylith/multivector.hpp>

#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// New numbers for the rows and unknowns of a matrix whose own keep neighbours far apart. Every
/// pass of the set-up and of the cycle then finds its operands in the cache, on all levels.
template <Scalar T>
class Reordering {
public:
    /// Empty where the matrix is small, or in a good order.
    static std::optional<Reordering> of(const Pattern& pattern);

    Csr<T> applied_to(const Csr<T>& A) const;
    /// For each new number the old one, and the other way round.
    IndexPointer old_rows() const { return old_rows_.pointer(); }
    IndexPointer new_rows() const { return new_rows_.pointer(); }
    std::size_t bytes() const { return old_rows_.bytes() + new_rows_.bytes(); }

private:
    explicit Reordering(IndexArray old_rows);

    IndexArray old_rows_, new_rows_;
};

}  // namespace krylith::detail
