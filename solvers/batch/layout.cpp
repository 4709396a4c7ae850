#include "solvers/batch/layout.hpp"

#include <algorithm>

#include "formats/sparse/assemble.hpp"

namespace krylith::detail {
namespace {

/// The slots of a pattern with one long row in each 32 still count in 32 bits.
constexpr Index most_batch_entries = Index{1} << 25;

std::vector<Index> indices_on_host(const Device& device, const Indices& indices) {
    const auto bytes = static_cast<std::size_t>(indices.size() * (indices.wide() ? 8 : 4));
    return IndexArray({device, indices.data(), bytes, std::make_shared<char>()}, indices.wide())
        .to_host();
}

}  // namespace

BatchEntries BatchEntries::of(const Device& device, const batch::Pattern& pattern) {
    const Index count = pattern.col_indices.size();
    if (std::max(pattern.rows, count) > most_batch_entries)
        refuse("batch: the pattern has ", pattern.rows, " rows and ", count,
               " entries; the limit for each is ", most_batch_entries);
    const Device holder = pattern.memory == Memory::host ? Device::host() : device;
    assemble(holder, {IndexInput::Form::csr, pattern.rows, pattern.rows, pattern.row_offsets,
                      pattern.col_indices, count, pattern.base, pattern.memory});
    const std::vector<Index> offsets = indices_on_host(holder, pattern.row_offsets);
    BatchEntries entries{static_cast<int>(pattern.rows), {}, {}};
    for (const Index column : indices_on_host(holder, pattern.col_indices))
        entries.column_of.push_back(static_cast<int>(column - pattern.base));
    for (int row = 0; row < entries.rows; ++row)
        entries.row_of.resize(offsets[row + 1] - pattern.base, row);
    return entries;
}

BatchLayout::BatchLayout(const Device& device, const BatchEntries& entries) {
    const int rows = entries.rows, height = device.is_cuda() ? warp_lanes : 1;
    std::vector<int> starts(rows), lengths(rows);
    for (const int row : entries.row_of) ++lengths[row];
    int slot_count = 0;
    for (int first = 0; first < rows; first += height) {
        const int end = std::min(first + height, rows);
        for (int row = first; row < end; ++row) starts[row] = slot_count + row - first;
        slot_count += height * *std::max_element(lengths.begin() + first, lengths.begin() + end);
    }
    std::vector<int> next = starts, columns(slot_count), sources(slot_count), slots;
    for (int k = 0; k < std::ssize(entries.row_of); ++k) {
        const int slot = slots.emplace_back(next[entries.row_of[k]]);
        next[entries.row_of[k]] += height;
        columns[slot] = entries.column_of[k];
        sources[slot] = k;
    }
    const auto put = [&](const std::vector<int>& items) {
        return arrays_.emplace_back(device, items).data();
    };
    view_ = {rows,         static_cast<int>(slots.size()),
             slot_count,   put(starts),
             put(lengths), put(columns),
             put(slots),   put(sources)};
}

}  // namespace krylith::detail
