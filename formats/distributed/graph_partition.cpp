#include "formats/distributed/graph_partition.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>

namespace krylith::detail {
namespace {

/// Reorders the vertices as a search from the first one meets them. All others count as met.
void order_by_search(const WeightedGraph& graph, std::span<int> vertices,
                     std::vector<bool>& is_met) {
    for (const int vertex : vertices) is_met[vertex] = false;
    std::vector<int> order;
    const auto meet = [&](int vertex) {
        if (!is_met[vertex]) order.push_back(vertex);
        is_met[vertex] = true;
    };
    std::size_t next = 0;
    for (const int start : vertices) {
        for (meet(start); next < order.size(); ++next) {
            for (int k = graph.offsets[order[next]]; k < graph.offsets[order[next] + 1]; ++k)
                meet(graph.neighbours[k]);
        }
    }
    std::ranges::copy(order, vertices.begin());
}

void halve(const WeightedGraph& graph, std::span<int> vertices, int first_part, int parts,
           std::vector<bool>& is_met, std::vector<int>& result) {
    if (parts == 1) {
        for (const int vertex : vertices) result[vertex] = first_part;
        return;
    }
    // The last vertex that a search meets lies at one end.
    order_by_search(graph, vertices, is_met);
    std::ranges::reverse(vertices);
    order_by_search(graph, vertices, is_met);
    std::int64_t whole = 0, taken = 0;
    for (const int vertex : vertices) whole += graph.weights[vertex];
    const int lower = parts / 2;
    std::size_t cut = 0;
    while (taken * parts < whole * lower) taken += graph.weights[vertices[cut++]];
    halve(graph, vertices.first(cut), first_part, lower, is_met, result);
    halve(graph, vertices.subspan(cut), first_part + lower, parts - lower, is_met, result);
}

}  // namespace

std::vector<int> partition_by_search(const WeightedGraph& graph, int parts) {
    std::vector<int> vertices(graph.weights.size()), result(vertices.size());
    std::iota(vertices.begin(), vertices.end(), 0);
    std::vector<bool> is_met(vertices.size(), true);
    halve(graph, vertices, 0, parts, is_met, result);
    return result;
}

}  // namespace krylith::detail
