#include "formats/distributed/redistribution.hpp"

#include <numeric>

namespace krylith::detail {
namespace {

Redistribution in_their_order(const Space& from, const Space& to, std::string name) {
    std::vector<Index> rows(to.rows());
    std::iota(rows.begin(), rows.end(), to.first_row());
    return {from, std::move(rows), std::move(name)};
}

}  // namespace

Redistribution Redistribution::gathering(const Space& from) {
    const auto start = [&](int rank) { return rank == 0 ? 0 : from.global_rows(); };
    return in_their_order(from, space_with_starts(from, start), "gathered on rank 0");
}

std::optional<Redistribution> Redistribution::to_whole_nodes(const Space& from, int node_size) {
    const Space to = space_with_starts(
        from, [&](int rank) { return start_of(from, rank) / node_size * node_size; });
    if (same_rows(from, to)) return std::nullopt;
    return in_their_order(from, to, "with each node on one rank");
}

}  // namespace krylith::detail
