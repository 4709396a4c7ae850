#pragma once

#include <optional>

#include "formats/analysis/fill.hpp"
#include "formats/distributed/graph_partition.hpp"

// Each result is empty unless METIS is installed, with 32-bit indices.
namespace krylith::detail {

inline constexpr const char* metis_is_missing =
    "METIS with 32-bit indices was not found; on Debian and Ubuntu install libmetis5";

/// The part of each vertex.
std::optional<std::vector<int>> partition_by_metis(WeightedGraph graph, int parts);

/// Each row's place in a nested dissection.
std::optional<std::vector<int>> places_by_metis(Neighbours& graph);

}  // namespace krylith::detail
