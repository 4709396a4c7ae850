#pragma once

#include <krylith/operator.hpp>

namespace krylith::detail {

/// A factor times an operator, or times its transpose, its conjugate or both.
template <Scalar T>
struct Term {
    Operator<T> op;
    T factor = 1;
    bool is_transposed = false, is_conjugated = false, is_identity = false;
};

/// Takes the sums, multiples and transposes in `whole` apart, and appends what they are made of.
template <Scalar T>
void list_terms(Term<T> whole, std::vector<Term<T>>& terms);

}  // namespace krylith::detail
