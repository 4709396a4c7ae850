#include "device/primitives.hpp"

#include <algorithm>
#include <bit>

#include "device/backend.hpp"

namespace krylith::detail {
namespace {

/// A radix sort, least significant digit first. It is stable, however many parts share it.
void sort_on_host(IndexArray& keys, IndexArray& payload, int key_bits) {
    constexpr int digit_bits = 11;
    constexpr Index digits = Index{1} << digit_bits;
    const Index size = keys.size(),
                parts = std::clamp<Index>(size / (16 * digits), 1, host_threads());
    IndexArray spare_keys(keys.device(), size, keys.wide());
    IndexArray spare_payload(keys.device(), size, keys.wide());
    for (int shift = 0; shift < key_bits; shift += digit_bits) {
        const IndexPointer key = keys.pointer(), item = payload.pointer();
        const IndexPointer sorted_key = spare_keys.pointer(), sorted_item = spare_payload.pointer();
        std::vector<Index> next(parts * digits);
        const auto over_items = [&](const auto& visit) {
            run_on_host(
                parts,
                [&](Index part) {
                    for (Index k = size * part / parts, end = size * (part + 1) / parts; k < end;
                         ++k)
                        visit(k, next[part * digits + ((key[k] >> shift) & (digits - 1))]);
                },
                TaskLength::long_ones);
        };
        over_items([](Index /*k*/, Index& count) { ++count; });
        for (Index digit = 0, sum = 0; digit < digits; ++digit) {
            for (Index part = 0; part < parts; ++part)
                sum += std::exchange(next[part * digits + digit], sum);
        }
        over_items([&](Index k, Index& to) {
            sorted_key.set(to, key[k]);
            sorted_item.set(to++, item[k]);
        });
        std::swap(keys, spare_keys);
        std::swap(payload, spare_payload);
    }
}

}  // namespace

Index IndexArray::read(Index position) const {
    Index word = 0;
    const std::size_t size = wide_ ? 8 : 4;
    download(device(), {&word, static_cast<char*>(data()) + position * size, size});
    return wide_ ? word : static_cast<std::int32_t>(word);
}

std::vector<Index> IndexArray::to_host() const {
    const auto download_as = [&](auto words) {
        words.resize(static_cast<std::size_t>(size()));
        download(device(), {words.data(), data(), bytes()});
        return words;
    };
    if (wide_) return download_as(std::vector<Index>());
    const auto narrow = download_as(std::vector<std::int32_t>());
    return {narrow.begin(), narrow.end()};
}

Index counts_to_offsets(kernels::Array<Index>& counts) {
    if constexpr (built_with_cuda) {
        if (counts.device().is_cuda()) return scan_on_cuda(counts);
    }
    Index sum = 0;
    Index* const last = counts.data() + counts.size() - 1;
    for (Index* count = counts.data(); count != last; ++count) sum += std::exchange(*count, sum);
    return *last = sum;
}

void sort_by_key(IndexArray& keys, IndexArray& payload, Index key_limit) {
    if (keys.size() < 2 || key_limit < 2) return;
    const auto key_bits =
        static_cast<int>(std::bit_width(static_cast<std::uint64_t>(key_limit - 1)));
    if (!keys.device().is_cuda()) {
        sort_on_host(keys, payload, key_bits);
    } else if constexpr (built_with_cuda) {
        sort_on_cuda(keys, payload, key_bits);
    }
}

}  // namespace krylith::detail
