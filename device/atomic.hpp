#pragma once

#include <atomic>

#include <krylith/kernels/number.hpp>

// Memory that other threads use meanwhile. Only whole numbers are added so, whose sum does not
// depend on the order.
namespace krylith::detail {

/// Returns the value from before.
KRYLITH_FUNCTION int add_atomically(int& shared, int step) {
#ifdef __CUDA_ARCH__
    return atomicAdd(&shared, step);
#else
    return std::atomic_ref(shared).fetch_add(step, std::memory_order_relaxed);
#endif
}

KRYLITH_FUNCTION void set_bits_atomically(std::uint32_t& shared, std::uint32_t bits) {
#ifdef __CUDA_ARCH__
    atomicOr(&shared, bits);
#else
    std::atomic_ref(shared).fetch_or(bits, std::memory_order_relaxed);
#endif
}

/// shared = max(shared, value)
KRYLITH_FUNCTION void raise_atomically(int& shared, int value) {
#ifdef __CUDA_ARCH__
    atomicMax(&shared, value);
#else
    const std::atomic_ref atomic(shared);
    for (int seen = atomic.load(); seen < value && !atomic.compare_exchange_weak(seen, value);) {
    }
#endif
}

/// Writes `value` if `shared` is zero, and returns what was there. `Word` is `int` or `unsigned
/// long long`.
template <class Word>
KRYLITH_FUNCTION Word claim_atomically(Word& shared, Word value) {
#ifdef __CUDA_ARCH__
    return atomicCAS(&shared, Word{0}, value);
#else
    Word seen = 0;
    std::atomic_ref(shared).compare_exchange_strong(seen, value, std::memory_order_relaxed);
    return seen;
#endif
}

template <class Value>
KRYLITH_FUNCTION Value peek(Value& shared) {
#ifdef __CUDA_ARCH__
    return static_cast<volatile Value&>(shared);
#else
    return std::atomic_ref(shared).load(std::memory_order_relaxed);
#endif
}

/// On a GPU it may give an earlier value, from the nearest cache.
template <class Value>
KRYLITH_FUNCTION Value peek_cached(Value& shared) {
#ifdef __CUDA_ARCH__
    return shared;
#else
    return peek(shared);
#endif
}

template <class Value>
KRYLITH_FUNCTION void post(Value& shared, Value value) {
#ifdef __CUDA_ARCH__
    static_cast<volatile Value&>(shared) = value;
#else
    std::atomic_ref(shared).store(value, std::memory_order_relaxed);
#endif
}

/// Between a flag and the data that it announces, in `for_each_warp_in_order`.
KRYLITH_FUNCTION void fence_on_gpu() {
#ifdef __CUDA_ARCH__
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
#endif
}

}  // namespace krylith::detail
