#pragma once

#include <krylith/kernels/number.hpp>

// What a pass of `reduce` may return besides a plain number: any trivially copyable type that
// starts from `{}` and has `+=`.
namespace krylith::kernels {

/// Several sums from one pass.
template <class Term, int Count>
struct Sums {
    Term terms[Count];

    KRYLITH_FUNCTION Term& operator[](int k) { return terms[k]; }
    KRYLITH_FUNCTION const Term& operator[](int k) const { return terms[k]; }
    KRYLITH_FUNCTION void operator+=(const Sums& other) {
        for (int k = 0; k < Count; ++k) terms[k] += other.terms[k];
    }
};

/// A sum of squares that neither overflows nor underflows: tiny, ordinary and huge terms are summed
/// apart (Blue, "A portable Fortran program to find the Euclidean norm of a vector", 1978).
struct SumOfSquares {
    double tiny, ordinary, huge;

    template <class N>
    KRYLITH_FUNCTION static SumOfSquares of(N x) {
        const double size = std::fabs(real(x)) + std::fabs(imag(x));
        if (size < 0x1p-400) return {magnitude_squared(widen(x) * 0x1p600), 0, 0};
        if (size > 0x1p400) return {0, 0, magnitude_squared(widen(x) * 0x1p-600)};
        return {0, magnitude_squared(x), 0};
    }
    KRYLITH_FUNCTION void operator+=(const SumOfSquares& other) {
        tiny += other.tiny;
        ordinary += other.ordinary;
        huge += other.huge;
    }
    KRYLITH_FUNCTION double root() const {
        if (huge != 0) return std::sqrt(huge + ordinary * 0x1p-600 * 0x1p-600) * 0x1p600;
        if (ordinary != 0) return std::sqrt(ordinary + tiny * 0x1p-600 * 0x1p-600);
        return std::sqrt(tiny) * 0x1p-600;
    }
};

/// The largest of terms that are at least zero. A NaN wins.
template <class Term>
struct Largest {
    Term value;

    KRYLITH_FUNCTION void operator+=(const Largest& other) {
        if (other.value > value || other.value != other.value) value = other.value;
    }
};

}  // namespace krylith::kernels
