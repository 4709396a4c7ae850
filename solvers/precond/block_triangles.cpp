#include "solvers/precond/block_triangles.hpp"

#include "formats/rowwise.hpp"
#include "formats/sparse/derived.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct PlaceNode {
    IndexPointer order;
    int* places;
    KRYLITH_FUNCTION void operator()(Index place) const {
        places[order[place]] = static_cast<int>(place);
    }
};

struct NeighboursOnOneSide {
    PatternView graph;
    IndexPointer order;
    const int* places;
    bool later;

    template <class Visit>
    KRYLITH_FUNCTION void visit(Index place, Visit visit) const {
        const Index node = order[place];
        for (Index k = graph.offsets[node]; k < graph.offsets[node + 1]; ++k) {
            const Index other = graph.columns[k];
            if (other != node && (places[other] > place) == later) visit(other);
        }
    }
};

}  // namespace

BlockTriangles::BlockTriangles(const Csr<float>& graph, bool colours)
    : order(counting(graph.values.device(), graph.pattern->rows)),
      places(order.device(), order.size()) {
    const Device& device = places.device();
    const auto both_ways =
        Spgemm<float>::add(1, graph, 1, Derived<float>::adjoint_of(graph)).pattern;
    if (colours) {
        Colouring found = Colouring::of(*both_ways);
        order = std::move(found.order);
        starts = std::move(found.starts);
    }
    for_each(device, order.size(), PlaceNode{order.pointer(), places.data()});
    for (const bool later : {false, true})
        (later ? upper : lower) = pattern_of_rows(
            device, order.size(), order.size(),
            NeighboursOnOneSide{both_ways->view(), order.pointer(), places.data(), later});
}

}  // namespace krylith::detail
