#pragma once

#include <krylith/kernels/number.hpp>

#ifdef __CUDACC__
#include <cuda_pipeline_primitives.h>
#endif

// Before a loop that is not worth unrolling on a GPU, and one whose arrays must stay in registers.
#ifdef __CUDA_ARCH__
#define KRYLITH_KEEP_LOOP _Pragma("unroll 1")
#define KRYLITH_UNROLL _Pragma("unroll")
#else
#define KRYLITH_UNROLL
#define KRYLITH_KEEP_LOOP
#endif

// A GPU's ways to reach memory. On the host these are plain loads, or nothing.
namespace krylith::detail {

/// `base + index * bytes` in one instruction. Left to itself, the compiler derives every address
/// anew in 64-bit steps, which doubles the instructions of a product and makes them its limit.
template <class Value>
KRYLITH_FUNCTION const Value* advanced(const Value* base, int index, int bytes = sizeof(Value)) {
#ifdef __CUDA_ARCH__
    const Value* address;
    asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(address) : "r"(index), "r"(bytes), "l"(base));
    __builtin_assume(__isGlobal(address));
    return address;
#else
    return reinterpret_cast<const Value*>(reinterpret_cast<const char*>(base) +
                                          Index{index} * bytes);
#endif
}

/// Into shared memory, where it has arrived after `await_copies`.
template <class Value>
KRYLITH_FUNCTION void start_copy(Value* to, const Value* from) {
#ifdef __CUDA_ARCH__
    __pipeline_memcpy_async(to, from, sizeof(Value));
#else
    *to = *from;
#endif
}
KRYLITH_FUNCTION void await_copies() {
#ifdef __CUDA_ARCH__
    __pipeline_commit();
    __pipeline_wait_prior(0);
#endif
}

KRYLITH_FUNCTION void prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

/// Loads what is read once, and so should leave the caches first.
template <class Value>
KRYLITH_FUNCTION Value stream(const Value* address) {
#ifdef __CUDA_ARCH__
    return __ldcs(address);
#else
    return *address;
#endif
}
#ifdef __CUDA_ARCH__
template <class R>
KRYLITH_FUNCTION kernels::Complex<R> stream(const kernels::Complex<R>* address) {
    const auto pair = __ldcs(
        reinterpret_cast<const std::conditional_t<sizeof(R) == 4, float2, double2>*>(address));
    return {pair.x, pair.y};
}
#endif

}  // namespace krylith::detail
