#pragma once

#include <krylith/operator.hpp>

namespace krylith::detail {

/// Of the matrices that A is a sum of.
template <Scalar T>
ValueChanges value_changes_of(const Operator<T>& A);

/// Notes that M was set up for their present values. Each refresh of M notes that again.
template <Scalar T>
void note_set_up(const Operator<T>& M, const Operator<T>& A);
/// Whether they have changed since, on any rank.
template <Scalar T>
bool lags(const Operator<T>& M) {
    const Inversion& noted = Handles::inversion(M.impl());
    return holds_anywhere(M.range(), noted.changes.total() != noted.changes_at_set_up);
}

/// As `note_set_up`, with what M covers for those values.
template <Scalar T>
void note_coverage(const Operator<T>& M, const Operator<T>& A, Coverage coverage);

/// What was noted, if M was set up for this A and these values. For other values with which A
/// `has_same_modes`, it covers no more than a multigrid does. All ranks find the same.
template <Scalar T>
Coverage coverage_of(const Operator<T>& M, const Operator<T>& A, bool has_same_modes = false);

}  // namespace krylith::detail
