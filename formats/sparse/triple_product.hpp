#pragma once

#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// How the warps of a `TripleProduct` work.
struct TripleShape {
    /// A warp takes 2^this consecutive rows at a time.
    int log2_group;
    /// Of its tables for the rows of R A, and of R A P.
    int middle_slots, result_slots;
};

/// R A P in one pass, in which R A never leaves the shared memory. It is meant for a GPU.
template <Scalar T>
class TripleProduct {
public:
    /// From a sample of the rows. Empty unless each row is little work, and R A has at most about
    /// three times A's entries.
    static std::optional<TripleProduct> plan(const Csr<T>& R, const Csr<T>& A, const Csr<T>& P);

    /// Empty if a row is too long for the tables, or the result has over `most_entries`. Later
    /// calls are for new values on the same patterns.
    std::optional<Csr<T>> multiply(const Csr<T>& R, const Csr<T>& A, const Csr<T>& P,
                                   Index most_entries);

private:
    TripleProduct(TripleShape shape, Index expected_entries)
        : shape_(shape), expected_entries_(expected_entries) {}

    TripleShape shape_;
    Index expected_entries_;
    std::shared_ptr<const Pattern> pattern_;
};

}  // namespace krylith::detail
