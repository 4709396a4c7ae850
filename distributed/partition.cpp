#include <krylith/mpi.hpp>

namespace krylith::detail {
namespace {

Index item(const Indices& indices, Index k) {
    return indices.wide() ? static_cast<const std::int64_t*>(indices.data())[k]
                          : static_cast<const std::int32_t*>(indices.data())[k];
}

void require_ascending(const Indices& offsets) {
    for (Index k = 1; k < offsets.size(); ++k) {
        if (item(offsets, k) >= item(offsets, k - 1)) continue;
        refuse("row_offsets[", k, "] is ", item(offsets, k), "; expected at least ",
               item(offsets, k - 1), ", the offset before it");
    }
}

}  // namespace
}  // namespace krylith::detail

std::vector<krylith::Index> krylith::mpi::balanced_partition(Indices row_offsets, int parts) {
    using detail::item;
    if (parts < 1) detail::refuse("balanced_partition: parts is ", parts, "; expected 1 or more");
    if (row_offsets.size() < 1 || row_offsets.data() == nullptr)
        detail::refuse("balanced_partition: row_offsets is empty; expected rows + 1 items");
    detail::require_ascending(row_offsets);
    const Index rows = row_offsets.size() - 1;
    const auto entries_before = [&](Index row) {
        return static_cast<double>(item(row_offsets, row) - item(row_offsets, 0));
    };
    std::vector<Index> starts{0};
    for (int part = 1; part < parts; ++part) {
        // A row goes to the part that holds its middle.
        const double goal = entries_before(rows) * part / parts;
        Index row = starts.back();
        while (row < rows && entries_before(row) + entries_before(row + 1) < 2 * goal) ++row;
        starts.push_back(row);
    }
    starts.push_back(rows);
    return starts;
}
