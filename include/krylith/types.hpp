#pragma once

#include <complex>
#include <concepts>
#include <cstdint>

namespace krylith {

/// Every size and position in the interface.
using Index = std::int64_t;

/// The four types that the library is instantiated for. Function templates that are compiled into
/// the library say `class T`, since compilers disagree on whether a constraint is part of a symbol.
template <class T>
concept Scalar = std::same_as<T, float> || std::same_as<T, double> ||
    std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// `float` or `double`: the type of a norm of `T`.
template <Scalar T>
using Real = decltype(std::abs(T{}));

template <Scalar T>
inline constexpr bool is_complex = !std::same_as<T, Real<T>>;

/// The single- and the double-precision type of the same kind as `T`.
template <Scalar T>
using Single = std::conditional_t<is_complex<T>, std::complex<float>, float>;
template <Scalar T>
using Double = std::conditional_t<is_complex<T>, std::complex<double>, double>;

/// The `op` of `Y = alpha op(A) X + beta Y`: N, T and C in BLAS.
enum class Op { none, transpose, adjoint };

}  // namespace krylith

/// Internal: expands `action` for each scalar type, for explicit instantiations. The linter takes
/// two, to save its time.
#ifdef KRYLITH_TWO_SCALARS
#define KRYLITH_FOR_EACH_SCALAR(action) action(double) action(std::complex<float>)
#define KRYLITH_INSTANTIATE_CLASS(name) \
    template class name<double>;        \
    template class name<std::complex<float>>
#else
#define KRYLITH_FOR_EACH_SCALAR(action) \
    action(float) action(double) action(std::complex<float>) action(std::complex<double>)
#define KRYLITH_INSTANTIATE_CLASS(name)       \
    template class name<float>;               \
    template class name<double>;              \
    template class name<std::complex<float>>; \
    template class name<std::complex<double>>
#endif
