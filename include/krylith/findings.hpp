#pragma once

#include <krylith/matrix.hpp>
#include <krylith/solve.hpp>

namespace krylith::detail {

/// What `krylith info` and Python's `info` say. Only a square matrix is looked at.
struct Findings {
    /// Up to rounding; for a real matrix, symmetric.
    bool is_hermitian = false;
    /// Rows by their diagonal entry, apart from those without any nonzero entry.
    Index positive = 0, negative = 0, zero = 0, empty_rows = 0;
    Index non_finite_rows = 0;
    /// The largest of the rows' largest entries over the least, within a factor of 2.
    double row_scale_spread = 1;
    int unknowns_per_node = 1;
    Choice choice{};
};

template <class T>
Findings findings_of(const Matrix<T>& A);

}  // namespace krylith::detail
