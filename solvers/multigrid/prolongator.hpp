#pragma once

#include <krylith/multivector.hpp>

#include "formats/spgemm.hpp"

namespace krylith::detail {

/// The way from one level to the next, less what depends on the matrix's values.
template <Scalar T>
class Prolongator {
public:
    /// Aggregates A's nodes, and replaces `near_null` by that of the next level. Empty `near_null`
    /// stands for the default.
    static Prolongator plan(const Csr<T>& A, const View<const T>& diagonal, int unknowns_per_node,
                            double strength, MultiVector<T>& near_null);

    Index coarse_rows() const { return tentative_.pattern->cols; }
    std::size_t bytes() const {
        return tentative_.pattern->bytes() + tentative_.values.bytes() + strengths_.bytes() +
               near_null_.bytes() + (lengths_ ? lengths_->bytes() : 0);
    }
    /// (I - 4/3 scaling A') times the tentative prolongator, where A' is the strong and Hermitian
    /// part of A, and `scaling` A has a spectral radius near 1.
    Csr<T> smooth(const Csr<T>& A, const View<const T>& scaling, bool hermitian);

private:
    Prolongator(Csr<T> tentative, kernels::Array<std::uint8_t> strengths, Values<T> near_null)
        : tentative_(std::move(tentative)),
          strengths_(std::move(strengths)),
          near_null_(std::move(near_null)) {}

    Csr<T> tentative_;
    /// Both are empty unless a node is one row with one vector, which weak entries are lumped by.
    /// The default vector, all ones, is not kept.
    kernels::Array<std::uint8_t> strengths_;
    Values<T> near_null_;
    RowLengths lengths_;
};

}  // namespace krylith::detail
