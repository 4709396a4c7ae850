#include <krylith/mpi.hpp>

#include "device/primitives.hpp"

namespace krylith::detail {
namespace {

void require_ascending(IndexPointer offsets, Index rows) {
    for (Index k = 1; k <= rows; ++k) {
        if (offsets[k] >= offsets[k - 1]) continue;
        refuse("row_offsets[", k, "] is ", offsets[k], "; expected at least ", offsets[k - 1],
               ", the offset before it");
    }
}

}  // namespace
}  // namespace krylith::detail

std::vector<krylith::Index> krylith::mpi::balanced_partition(Indices row_offsets, int parts) {
    if (parts < 1) detail::refuse("balanced_partition: parts is ", parts, "; expected 1 or more");
    if (row_offsets.size() < 1 || row_offsets.data() == nullptr)
        detail::refuse("balanced_partition: row_offsets is empty; expected rows + 1 items");
    const Index rows = row_offsets.size() - 1;
    const detail::IndexPointer offsets{const_cast<void*>(row_offsets.data()), row_offsets.wide()};
    detail::require_ascending(offsets, rows);
    const auto entries_before = [&](Index row) {
        return static_cast<double>(offsets[row] - offsets[0]);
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
