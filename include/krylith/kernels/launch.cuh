#pragma once

#include <cstring>

#include <krylith/kernels/runtime.hpp>

// Building blocks of CUDA kernels: the launch, and sums in a fixed order.
namespace krylith::detail {

template <class... Parameters>
void launch(const Device& device, void (*kernel)(Parameters...), Grid grid,
            std::type_identity_t<Parameters>... arguments) {
    void* pointers[] = {&arguments...};
    launch_kernel(device, reinterpret_cast<const void*>(kernel), grid, pointers);
}

template <class... Parameters>
Index resident_blocks(const Device& device, void (*kernel)(Parameters...)) {
    return resident_blocks(device, reinterpret_cast<const void*>(kernel));
}

/// Every kernel given to `launch` starts with this. From Hopper on, a kernel is started while the
/// one before it still runs, which hides the launch; here it waits for that one's results.
__device__ __forceinline__ void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <class Value>
struct Words {
    static_assert(sizeof(Value) % sizeof(int) == 0);
    static constexpr int count = sizeof(Value) / sizeof(int);
};

/// What the lane holds whose number differs in the bits of `mask`.
template <class Value>
__device__ __forceinline__ Value from_other_lane(Value value, int mask) {
    int words[Words<Value>::count];
    memcpy(words, &value, sizeof(Value));
#pragma unroll
    for (int& word : words) word = __shfl_xor_sync(~0U, word, mask);
    memcpy(&value, words, sizeof(Value));
    return value;
}

/// Unrolled, the steps of a long sum would be most of a kernel's code, and save no time.
template <class Sum>
inline constexpr int unrolled_steps = sizeof(Sum) > 16 ? 1 : 5;

/// The sum over the first `Lanes` lanes, in each of them.
template <int Lanes = 32, class Sum>
__device__ __forceinline__ Sum warp_sum(Sum sum) {
#pragma unroll unrolled_steps < Sum>
    for (int distance = Lanes / 2; distance > 0; distance /= 2)
        sum += from_other_lane(sum, distance);
    return sum;
}

/// The sum over the block, in thread 0. Two calls need a barrier between them.
template <class Sum>
__device__ __forceinline__ Sum block_sum(Sum sum) {
    constexpr int warps = block_threads / 32;
    __shared__ Sum of_warp[warps];
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x < 32) sum = warp_sum<warps>(of_warp[threadIdx.x % warps]);
    return sum;
}

/// Publishes this thread's writes, and says whether it is the last of `count` to arrive. The last
/// one sees the others' writes, and leaves the ticket at zero.
__device__ __forceinline__ bool arrives_last(unsigned* ticket, unsigned count) {
    unsigned earlier;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(earlier)
                 : "l"(ticket), "r"(count - 1)
                 : "memory");
    return earlier == count - 1;
}

/// Sums over the blocks along x. True in one thread of the grid, whose `sum` is then the total.
/// Whichever block ends last adds up the partial sums, always in the same order.
template <class Sum>
__device__ __forceinline__ bool grid_sum(Sum& sum, Sum* partials, unsigned* ticket) {
    __shared__ bool last;
    sum = block_sum(sum);
    if (gridDim.x == 1) return threadIdx.x == 0;
    if (threadIdx.x == 0) {
        partials[blockIdx.x] = sum;
        last = arrives_last(ticket, gridDim.x);
    }
    __syncthreads();
    if (!last) return false;
    sum = Sum{};
#pragma unroll unrolled_steps < Sum>
    for (unsigned block = threadIdx.x; block < gridDim.x; block += block_threads) {
        sum += partials[block];
    }
    sum = block_sum(sum);
    return threadIdx.x == 0;
}

}  // namespace krylith::detail
