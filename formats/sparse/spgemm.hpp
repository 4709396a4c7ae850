#pragma once

#include <optional>

#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

/// Each row's length in a product: all that is worth keeping for new values on the same patterns.
using RowLengths = std::optional<kernels::Array<int>>;

/// A matrix, or some consecutive rows of it, as the left factor of a product.
template <Scalar T>
struct LeftFactor {
    CsrView<T> rows;
    /// No row is longer.
    Index longest;

    static LeftFactor of(const Csr<T>& A) { return {CsrView<T>(A), A.pattern->longest_row()}; }
    LeftFactor band(Index first, Index count) const { return {rows.band(first, count), longest}; }
};

template <Scalar T>
class Spgemm {
public:
    /// A B, without the entries of A whose `keep` is 0. Fills in `lengths` if it is empty.
    static Csr<T> multiply(const LeftFactor<T>& A, const Csr<T>& B, RowLengths& lengths,
                           const std::uint8_t* keep = nullptr);
    /// Computes only the `lengths` of the result's rows.
    static kernels::Array<int> measure(const LeftFactor<T>& A, const Csr<T>& B,
                                       const std::uint8_t* keep = nullptr);
    static Csr<T> multiply(const Csr<T>& A, const Csr<T>& B) {
        RowLengths lengths;
        return multiply(LeftFactor<T>::of(A), B, lengths);
    }
    static Csr<T> add(T alpha, const Csr<T>& A, T beta, const Csr<T>& B);
};

}  // namespace krylith::detail
