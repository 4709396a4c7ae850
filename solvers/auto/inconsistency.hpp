#pragma once

#include "solvers/auto/traits.hpp"

namespace krylith::detail {

/// The part of each column of b that no x removes, as far as it was found.
template <Scalar T>
struct OutOfRange {
    MultiVector<T> parts;
    /// Their norms over those of b.
    std::vector<double> shares;
};

/// For the columns that a solve has failed on, looks for a vector z with A^H z = 0 along which b
/// has a part. It tries the empty rows, the constant, the input `null_space`, and inverse iteration
/// with `factors` if there are any.
template <Scalar T>
OutOfRange<T> out_of_range(const Operator<T>& A, const View<const T>& b, const Inputs& inputs,
                           const std::optional<Operator<T>>& factors, const Report& report);

/// Marks the columns whose share is over their tolerance as `inconsistent`, if that explains every
/// failure, and returns whether it does.
bool mark_inconsistent(const std::vector<double>& shares, const std::vector<double>& tolerances,
                       Report& report);

}  // namespace krylith::detail
