#pragma once

#include <cblas.h>

#include <tuple>

#include <krylith/blas.hpp>

#include "blas/thread_limit.hpp"
#include "device/backend.hpp"
#if KRYLITH_WITH_CUDA
#include "device/cuda/handle.hpp"
#endif

// cuBLAS and CBLAS take the same arguments in the same order, so each call is written once.
namespace krylith::detail {

template <Scalar T, class... Functions>
constexpr auto for_scalar(Functions... s_d_c_z) {
    return std::get<2 * is_complex<T> + std::same_as<Real<T>, double>>(std::tuple(s_d_c_z...));
}

template <class OnHost, class OnCuda>
struct Routine {
    const char* name;
    OnHost on_host;
    OnCuda on_cuda;
};
template <class OnHost, class OnCuda>
Routine<OnHost, OnCuda> routine_of(const char* name, OnHost on_host, OnCuda on_cuda) {
    return {name, on_host, on_cuda};
}

#define KRYLITH_CBLAS(s, d, c, z) for_scalar<T>(cblas_##s, cblas_##d, cblas_##c, cblas_##z)
#if KRYLITH_WITH_CUDA
#define KRYLITH_CUBLAS(s, d, c, z)                                                \
    for_scalar<T>(KRYLITH_VENDOR(cublas##s##_64), KRYLITH_VENDOR(cublas##d##_64), \
                  KRYLITH_VENDOR(cublas##c##_64), KRYLITH_VENDOR(cublas##z##_64))
#else
#define KRYLITH_CUBLAS(s, d, c, z) nullptr
#endif
/// The routine of the first name where T is real, and of the second where it is complex.
#define KRYLITH_ROUTINE(real, complex)                                         \
    routine_of(#real, KRYLITH_CBLAS(s##real, d##real, c##complex, z##complex), \
               KRYLITH_CUBLAS(S##real, D##real, C##complex, Z##complex))

inline int host_size(Index size) {
    if (size > INT32_MAX)
        refuse("a size or stride is ", size, "; expected less than 2^31 for the host's BLAS");
    return static_cast<int>(size);
}

template <class Argument>
auto for_cblas(const Argument& argument) {
    if constexpr (std::same_as<Argument, Index>) {
        return host_size(argument);
    } else if constexpr (std::same_as<Argument, Op>) {
        return argument == Op::none        ? CblasNoTrans
               : argument == Op::transpose ? CblasTrans
                                           : CblasConjTrans;
    } else if constexpr (std::same_as<Argument, Side>) {
        return argument == Side::left ? CblasLeft : CblasRight;
    } else if constexpr (std::same_as<Argument, Uplo>) {
        return argument == Uplo::lower ? CblasLower : CblasUpper;
    } else if constexpr (std::same_as<Argument, Diag>) {
        return argument == Diag::unit ? CblasUnit : CblasNonUnit;
    } else if constexpr (std::is_class_v<Argument>) {
        return &argument;
    } else {
        return argument;
    }
}

#if KRYLITH_WITH_CUDA
template <Scalar T>
using CudaScalar = decltype(for_scalar<T>(float{}, double{}, cuComplex{}, cuDoubleComplex{}));

/// An alpha or a beta, aligned as CUDA's complex types are.
template <Scalar T>
struct CublasFactor {
    alignas(16) T value;
    operator const CudaScalar<T>*() const { return reinterpret_cast<const CudaScalar<T>*>(&value); }
};

template <class Argument>
auto for_cublas(const Argument& argument) {
    using Element = std::remove_const_t<std::remove_pointer_t<Argument>>;
    if constexpr (std::same_as<Argument, Op>) {
        return argument == Op::none        ? CUBLAS_OP_N
               : argument == Op::transpose ? CUBLAS_OP_T
                                           : CUBLAS_OP_C;
    } else if constexpr (std::same_as<Argument, Side>) {
        return argument == Side::left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
    } else if constexpr (std::same_as<Argument, Uplo>) {
        return argument == Uplo::lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
    } else if constexpr (std::same_as<Argument, Diag>) {
        return argument == Diag::unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
    } else if constexpr (Scalar<Argument>) {
        return CublasFactor<Argument>{argument};
    } else if constexpr (Scalar<Element>) {
        return reinterpret_cast<CudaScalar<Element>*>(const_cast<Element*>(argument));
    } else if constexpr (std::is_pointer_v<Element>) {
        return reinterpret_cast<CudaScalar<std::remove_pointer_t<Element>>* const*>(argument);
    } else {
        return argument;
    }
}
#endif

template <class Function, class... Arguments>
void call_cublas([[maybe_unused]] const Device& device, [[maybe_unused]] const char* name,
                 [[maybe_unused]] Function function,
                 [[maybe_unused]] const Arguments&... arguments) {
#if KRYLITH_WITH_CUDA
    const CurrentGpu current(device.ordinal());
    cuda::check(function(cuda::cublas(device), for_cublas(arguments)...), name);
#endif
}

template <class Routine, class... Arguments>
void call(const Device& device, const Routine& routine, const Arguments&... arguments) {
    if (device.is_cuda()) return call_cublas(device, routine.name, routine.on_cuda, arguments...);
    const BlasThreadLimit share;
    if constexpr (std::invocable<decltype(routine.on_host), decltype(for_cblas(arguments))...>) {
        routine.on_host(for_cblas(arguments)...);
    } else {
        routine.on_host(CblasColMajor, for_cblas(arguments)...);
    }
}

/// For a routine with a result, which cuBLAS writes through a last argument, and CBLAS may return.
template <class Result, class Routine, class... Arguments>
Result evaluate(const Device& device, const Routine& routine, const Arguments&... arguments) {
    Backend::of(device).forbid_in_graph("read a value back");
    alignas(16) Result result{};
    if (device.is_cuda()) {
        call_cublas(device, routine.name, routine.on_cuda, arguments..., &result);
        return result;
    }
    const BlasThreadLimit share;
    if constexpr (std::is_class_v<Result>) {
        routine.on_host(for_cblas(arguments)..., &result);
    } else {
        result = static_cast<Result>(routine.on_host(for_cblas(arguments)...));
    }
    return result;
}

}  // namespace krylith::detail
