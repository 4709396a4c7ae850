#pragma once

#include <cstring>

#include <krylith/kernels/number.hpp>

namespace krylith::detail {

/// Equal in every bit, so that a mirror gives back signed zeros and NaNs as they came.
template <class Value>
KRYLITH_FUNCTION bool identical(Value a, Value b) {
    constexpr int count = sizeof(Value) / sizeof(std::uint32_t);
    std::uint32_t left[count], right[count], differences = 0;
    memcpy(left, &a, sizeof(Value));
    memcpy(right, &b, sizeof(Value));
    for (int k = 0; k < count; ++k) differences |= left[k] ^ right[k];
    return differences == 0;
}

}  // namespace krylith::detail
