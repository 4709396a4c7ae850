#include "device/primitives.hpp"

#include <cub/block/block_scan.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include <krylith/kernels/launch.cuh>

#include "device/cuda/handle.hpp"
#include "device/mailbox.hpp"

namespace krylith::detail {
namespace {

/// CUB's convention: a call without a workspace asks for its size.
template <class Call>
void run_with_workspace(const Device& device, const char* name, Call call) {
    const CurrentGpu current(device.ordinal());
    std::size_t bytes = 0;
    cuda::check(call(nullptr, bytes), name);
    const Buffer workspace(device, static_cast<Index>(bytes), 1);
    cuda::check(call(workspace.data(), bytes), name);
}

template <class Word>
void sort_words(IndexArray& keys, IndexArray& payload, int key_bits) {
    const Device device = keys.device();
    IndexArray spare_keys(device, keys.size(), keys.wide());
    IndexArray spare_payload(device, keys.size(), keys.wide());
    const auto words = [](const IndexArray& array) { return static_cast<Word*>(array.data()); };
    cub::DoubleBuffer<Word> key_pair(words(keys), words(spare_keys));
    cub::DoubleBuffer<Word> payload_pair(words(payload), words(spare_payload));
    run_with_workspace(device, "sorting", [&](void* workspace, std::size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(workspace, bytes, key_pair, payload_pair,
                                               static_cast<Word>(keys.size()), 0, key_bits,
                                               cuda::stream(device));
    });
    if (key_pair.selector != 0) std::swap(keys, spare_keys);
    if (payload_pair.selector != 0) std::swap(payload, spare_payload);
}

constexpr int scan_threads = 1024, counts_per_thread = 4;
/// Up to here, one block in one launch ends sooner than CUB's three launches and a copy.
constexpr Index few_counts = 5 * scan_threads * counts_per_thread;

__global__ __launch_bounds__(scan_threads) void scan_few(Index* counts, int last, Index* total) {
    using Scan = cub::BlockScan<Index, scan_threads>;
    __shared__ Scan::TempStorage storage;
    await_earlier_kernels();
    Index before = 0;
    for (int start = 0; start <= last; start += scan_threads * counts_per_thread) {
        const int first = start + threadIdx.x * counts_per_thread;
        Index own[counts_per_thread], sum = 0;
        for (int k = 0; k < counts_per_thread; ++k)
            own[k] = first + k < last ? counts[first + k] : 0;
        Scan(storage).ExclusiveSum(own, own, sum);
        for (int k = 0; k < counts_per_thread; ++k) {
            if (first + k <= last) counts[first + k] = before + own[k];
        }
        before += sum;
        __syncthreads();
    }
    if (threadIdx.x == 0) *total = before;
}

}  // namespace

Index scan_on_cuda(kernels::Array<Index>& counts) {
    const Index last = counts.size() - 1;
    if (last < few_counts) {
        const Mailbox<Index> total(counts.device());
        launch(counts.device(), scan_few, {1, 1, scan_threads}, counts.data(),
               static_cast<int>(last), total.address());
        return total.read();
    }
    clear(counts.device(), counts.data() + last, sizeof(Index));
    run_with_workspace(counts.device(), "a prefix sum", [&](void* workspace, std::size_t& bytes) {
        return cub::DeviceScan::ExclusiveSum(workspace, bytes, counts.data(), counts.size(),
                                             cuda::stream(counts.device()));
    });
    return counts.read(last);
}

void sort_on_cuda(IndexArray& keys, IndexArray& payload, int key_bits) {
    if (keys.wide()) return sort_words<std::uint64_t>(keys, payload, key_bits);
    sort_words<std::uint32_t>(keys, payload, key_bits);
}

}  // namespace krylith::detail
