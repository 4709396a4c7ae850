#pragma once

#include <krylith/preconditioners.hpp>

#include "device/primitives.hpp"

namespace krylith::detail {

/// What happens to the rows of a vector on one side of a transformed operator.
template <Scalar T>
struct RowMap {
    /// Real, and in the caller's order.
    std::optional<View<const T>> factors{};
    /// For each row of the result, the row that it comes from. Null keeps the order.
    IndexPointer sources{};

    bool does_anything() const { return factors || sources.data != nullptr; }
};

/// Between the caller's vectors in T and a transformed operator's in S, in one pass each way. Where
/// S is narrower, each column is also multiplied by a power of two that keeps it in range. `ranges`
/// holds those.
template <Scalar T, Scalar S>
struct VectorMaps {
    static void inward(const View<const T>& x, const RowMap<T>& map, const View<double>& ranges,
                       const View<S>& inner);
    /// Writes `factor` times the mapped vectors to the product's y, with its alpha and beta.
    static void outward(const View<const S>& inner, const RowMap<T>& map,
                        const View<double>& ranges, double factor, const Product<T>& product);
};

}  // namespace krylith::detail

#define KRYLITH_FOR_EACH_PRECISION(X)           \
    X(float, float)                             \
    X(double, double)                           \
    X(double, float)                            \
    X(std::complex<float>, std::complex<float>) \
    X(std::complex<double>, std::complex<double>) X(std::complex<double>, std::complex<float>)
