#pragma once

#include <krylith/preconditioners.hpp>

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// The power of two that brings `size` near 1; 1 for a size that no factor would help.
KRYLITH_FUNCTION double normalising_factor(double size) {
    if (!(size > 0x1p-1000 && size < 0x1p1000)) return 1;
    int exponent = 0;
    std::frexp(size, &exponent);
    return std::ldexp(1.0, -exponent);
}

/// From T, a type in double precision, to single precision.
template <Scalar T>
struct Rounding {
    /// The power of two that keeps the entries well within the range of a float; mostly 1.
    static double factor_for(const DistributedCsr<T>& A);
    static DistributedCsr<Single<T>> entries(const DistributedCsr<T>& A, double factor);
    /// An orthonormal basis of the same space. Rotations about a distant origin are nearly
    /// translations, and would not survive rounding as they are.
    static MultiVector<Single<T>> basis(const View<const T>& vectors);
};

}  // namespace krylith::detail
