#pragma once

#include <krylith/multivector.hpp>
#include <krylith/operator.hpp>

namespace krylith::detail {

template <Scalar T>
class Adaptive {
public:
    /// The `known` near-null vectors, by default a constant for each field, and `count` more:
    /// errors that a `cycle` which was built from the known ones removes slowly.
    static MultiVector<T> extended(const Operator<T>& A, const Operator<T>& cycle,
                                   const std::optional<MultiVector<T>>& known, int fields,
                                   int count);
};

}  // namespace krylith::detail
