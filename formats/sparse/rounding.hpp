#pragma once

#include <krylith/multivector.hpp>

#include "formats/sparse/pattern.hpp"

namespace krylith::detail {

template <Scalar T>
class RoundedValues {
public:
    /// `factor` times the values, in single precision.
    static Values<Single<T>> of(const Values<T>& values, double factor = 1) {
        Values<Single<T>> rounded(values.device(), values.size());
        write(values, rounded, factor);
        return rounded;
    }
    static MultiVector<Single<T>> of(const View<const T>& vectors);
    static void write(const Values<T>& values, const Values<Single<T>>& rounded, double factor = 1);
};

}  // namespace krylith::detail
