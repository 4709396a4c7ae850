#pragma once

#include <krylith/method.hpp>

#include "device/backend.hpp"

// Sums of single-precision products with twice the digits. Most GPUs take 32 or 64 times as long
// for a double as for a float, so there they are kept in pairs of floats (Ogita, Rump and Oishi,
// "Accurate sum and dot product", 2005).
namespace krylith::detail {

/// `high + low`, where `low` collects what rounding took from `high`.
struct FloatPair {
    float high, low;

    KRYLITH_FUNCTION static FloatPair of(double value) {
        const auto high = static_cast<float>(value);
        return {high, static_cast<float>(value - high)};
    }
    KRYLITH_FUNCTION static FloatPair product(float a, float b) {
#ifdef __CUDA_ARCH__
        // Unlike a * b, this is never fused into the sum that follows.
        const float high = __fmul_rn(a, b);
        return {high, fmaf(a, b, -high)};
#else
        return of(static_cast<double>(a) * b);
#endif
    }
    KRYLITH_FUNCTION static FloatPair product(float a, FloatPair b) {
        FloatPair result = product(a, b.high);
        result.low += a * b.low;
        return result;
    }
    KRYLITH_FUNCTION void operator+=(FloatPair other) {
        const float sum = high + other.high, taken = sum - high;
        low += (high - (sum - taken)) + (other.high - taken) + other.low;
        high = sum;
    }
    KRYLITH_FUNCTION double value() const { return static_cast<double>(high) + low; }
};

/// Arithmetic on such sums, in doubles or `InPairs`.
template <Scalar T, bool InPairs>
struct Exact {
    using Sum = kernels::Wide<T>;

    KRYLITH_FUNCTION static Sum of(kernels::Wide<T> value) { return value; }
    KRYLITH_FUNCTION static Sum inner(kernels::Number<T> a, kernels::Number<T> b) {
        return kernels::inner(a, b);
    }
    KRYLITH_FUNCTION static Sum product(kernels::Number<T> a, Sum b) {
        return kernels::widen(a) * b;
    }
    KRYLITH_FUNCTION static kernels::Wide<T> value(Sum sum) { return sum; }
    /// `a` less the sum, rounded once.
    KRYLITH_FUNCTION static kernels::Number<T> less(kernels::Number<T> a, Sum sum) {
        return kernels::Number<T>(kernels::widen(a) - sum);
    }
};

template <>
struct Exact<float, true> {
    using Sum = FloatPair;

    KRYLITH_FUNCTION static Sum of(double value) { return Sum::of(value); }
    KRYLITH_FUNCTION static Sum inner(float a, float b) { return Sum::product(a, b); }
    KRYLITH_FUNCTION static Sum product(float a, Sum b) { return Sum::product(a, b); }
    KRYLITH_FUNCTION static double value(Sum sum) { return sum.value(); }
    KRYLITH_FUNCTION static float less(float a, Sum sum) {
        sum += {-a, 0};
        return -(sum.high + sum.low);
    }
};

template <>
struct Exact<std::complex<float>, true> {
    using N = kernels::Complex<float>;
    struct Sum {
        FloatPair re, im;

        KRYLITH_FUNCTION void operator+=(const Sum& other) {
            re += other.re;
            im += other.im;
        }
    };

    KRYLITH_FUNCTION static Sum of(kernels::Complex<double> value) {
        return {FloatPair::of(value.re), FloatPair::of(value.im)};
    }
    KRYLITH_FUNCTION static Sum inner(N a, N b) { return product(conj(a), b); }
    /// `b` is a number or a sum.
    template <class Factor>
    KRYLITH_FUNCTION static Sum product(N a, Factor b) {
        Sum sum{FloatPair::product(a.re, b.re), FloatPair::product(a.re, b.im)};
        sum += {FloatPair::product(-a.im, b.im), FloatPair::product(a.im, b.re)};
        return sum;
    }
    KRYLITH_FUNCTION static kernels::Complex<double> value(Sum sum) {
        return {sum.re.value(), sum.im.value()};
    }
    KRYLITH_FUNCTION static N less(N a, Sum sum) {
        return {Exact<float, true>::less(a.re, sum.re), Exact<float, true>::less(a.im, sum.im)};
    }
};

/// A `Method<T, InPairs>` as suits the system's device.
template <template <Scalar, bool> class Method, Scalar T, class... Arguments>
std::unique_ptr<kernels::Method<T>> make_with_exact_sums(const kernels::System<T>& system,
                                                         Arguments... arguments) {
    if constexpr (std::same_as<Real<T>, float>) {
        if (!Backend::of(system.device()).has_fast_doubles())
            return std::make_unique<Method<T, true>>(system, arguments...);
    }
    return std::make_unique<Method<T, false>>(system, arguments...);
}

}  // namespace krylith::detail
