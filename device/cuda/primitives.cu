#include "device/primitives.hpp"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "device/cuda/handle.hpp"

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

}  // namespace

void scan_on_cuda(kernels::Array<Index>& counts) {
    run_with_workspace(counts.device(), "a prefix sum", [&](void* workspace, std::size_t& bytes) {
        return cub::DeviceScan::ExclusiveSum(workspace, bytes, counts.data(), counts.size(),
                                             cuda::stream(counts.device()));
    });
}

void sort_on_cuda(IndexArray& keys, IndexArray& payload, int key_bits) {
    if (keys.wide()) return sort_words<std::uint64_t>(keys, payload, key_bits);
    sort_words<std::uint32_t>(keys, payload, key_bits);
}

}  // namespace krylith::detail
