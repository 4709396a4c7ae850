#pragma once

#include <cfloat>
#include <cmath>
#include <type_traits>

#include <krylith/types.hpp>

/// Marks a function that runs on the host and, under nvcc, on the GPU.
#ifdef __CUDACC__
#define KRYLITH_FUNCTION __host__ __device__ __forceinline__
#else
#define KRYLITH_FUNCTION inline
#endif

namespace krylith::kernels {

/// `std::complex` for kernels, where the standard one does not work.
template <class R>
struct alignas(2 * sizeof(R)) Complex {
    R re, im;

    Complex() = default;
    KRYLITH_FUNCTION Complex(R real, R imaginary = 0) : re(real), im(imaginary) {}
    template <class Other>
    KRYLITH_FUNCTION explicit Complex(Complex<Other> z) : re(R(z.re)), im(R(z.im)) {}

    KRYLITH_FUNCTION Complex operator-() const { return {-re, -im}; }
    KRYLITH_FUNCTION Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
    KRYLITH_FUNCTION Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
    KRYLITH_FUNCTION Complex operator*(R s) const { return {re * s, im * s}; }
    KRYLITH_FUNCTION Complex operator/(R s) const { return {re / s, im / s}; }
    KRYLITH_FUNCTION Complex operator*(Complex z) const {
        return {re * z.re - im * z.im, re * z.im + im * z.re};
    }
    KRYLITH_FUNCTION Complex operator/(Complex z) const {
        // Scaled first, so that the divisor's square stays in range.
        const R size = std::fmax(std::fabs(z.re), std::fabs(z.im));
        const Complex unit{z.re / size, -z.im / size};
        return *this * (unit / (unit.re * unit.re + unit.im * unit.im)) / size;
    }
    KRYLITH_FUNCTION Complex& operator+=(Complex z) { return *this = *this + z; }
    KRYLITH_FUNCTION Complex& operator-=(Complex z) { return *this = *this - z; }
    KRYLITH_FUNCTION bool operator==(Complex z) const { return re == z.re && im == z.im; }
};

/// The scalar `T` as kernels see it.
template <Scalar T>
using Number = std::conditional_t<is_complex<T>, Complex<Real<T>>, T>;

/// The double-precision form of `T`, which sums and recurrence scalars use.
template <Scalar T>
using Wide = std::conditional_t<is_complex<T>, Complex<double>, double>;

template <Scalar T>
Number<T> number(T value) {
    if constexpr (is_complex<T>) {
        return {value.real(), value.imag()};
    } else {
        return value;
    }
}

template <Scalar T>
Number<T>* numbers(T* values) {
    return reinterpret_cast<Number<T>*>(values);
}
template <Scalar T>
const Number<T>* numbers(const T* values) {
    return reinterpret_cast<const Number<T>*>(values);
}

KRYLITH_FUNCTION float conj(float x) { return x; }
KRYLITH_FUNCTION double conj(double x) { return x; }
template <class R>
KRYLITH_FUNCTION Complex<R> conj(Complex<R> z) {
    return {z.re, -z.im};
}
template <class N>
KRYLITH_FUNCTION N conj_if(bool conjugate, N x) {
    return conjugate ? conj(x) : x;
}

KRYLITH_FUNCTION double widen(double x) { return x; }
template <class R>
KRYLITH_FUNCTION Complex<double> widen(Complex<R> z) {
    return Complex<double>(z);
}

KRYLITH_FUNCTION double real(double x) { return x; }
template <class R>
KRYLITH_FUNCTION double real(Complex<R> z) {
    return z.re;
}
KRYLITH_FUNCTION double imag(double /*x*/) { return 0; }
template <class R>
KRYLITH_FUNCTION double imag(Complex<R> z) {
    return z.im;
}

KRYLITH_FUNCTION double magnitude(double x) { return std::fabs(x); }
template <class R>
KRYLITH_FUNCTION double magnitude(Complex<R> z) {
    // hypot is many times as slow, and needed only where the squares leave the range.
    const double re = real(z), im = imag(z), squares = re * re + im * im;
    return squares > 1e-290 && squares < 1e290 ? std::sqrt(squares) : std::hypot(re, im);
}
KRYLITH_FUNCTION double magnitude_squared(double x) { return x * x; }
template <class R>
KRYLITH_FUNCTION double magnitude_squared(Complex<R> z) {
    return real(z) * real(z) + imag(z) * imag(z);
}

/// Passes over a NaN in `next`. Unlike `std::fmax`, it is no call into a library on the host.
template <class R>
KRYLITH_FUNCTION R larger(R so_far, std::type_identity_t<R> next) {
    return next > so_far ? next : so_far;
}

template <class N>
KRYLITH_FUNCTION bool is_finite(N x) {
    return std::fabs(real(x)) <= DBL_MAX && std::fabs(imag(x)) <= DBL_MAX;
}

/// 64 bits that look random, for vectors that need no storage.
KRYLITH_FUNCTION std::uint64_t scramble(Index number) {
    std::uint64_t bits = (static_cast<std::uint64_t>(number) + 1) * 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9;
    return bits ^ (bits >> 32);
}

/// One term of the inner product <x, y>, which conjugates x.
template <class N>
KRYLITH_FUNCTION auto inner(N x, N y) {
    return conj(widen(x)) * widen(y);
}

}  // namespace krylith::kernels
