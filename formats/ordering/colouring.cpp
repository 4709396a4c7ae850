// Jones and Plassmann, "A parallel graph coloring heuristic", 1993.

#include "formats/ordering/colouring.hpp"

#include "device/atomic.hpp"
#include "device/total.hpp"
#include "formats/ordering/graph.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A vertex waits for its neighbours with higher lots, and takes the least colour that those leave.
/// Counts the vertices that still wait.
struct TakeColour {
    PatternView graph;
    int* colours;

    KRYLITH_FUNCTION Index operator()(Index v) const {
        const std::uint32_t lot = scrambled(static_cast<int>(v), 0);
        for (int first = 1; peek(colours[v]) == 0; first += 64) {
            std::uint64_t taken = 0;
            for (Index k = graph.offsets[v]; k < graph.offsets[v + 1]; ++k) {
                const auto u = static_cast<int>(graph.columns[k]);
                if (scrambled(u, 0) <= lot) continue;
                const int colour = peek(colours[u]);
                if (colour == 0) return 1;
                if (colour >= first && colour < first + 64)
                    taken |= std::uint64_t{1} << (colour - first);
            }
            int free = 0;
            while (free < 64 && (taken >> free & 1) != 0) ++free;
            if (free < 64) post(colours[v], first + free);
        }
        return 0;
    }
};

struct FindColourStart {
    IndexPointer sorted;
    Index vertices;
    Index* starts;

    KRYLITH_FUNCTION void operator()(Index k) const {
        starts[k] = sorted.lower_bound(0, vertices, k + 1);
    }
};

}  // namespace

Colouring Colouring::of(const Pattern& graph) {
    const Device& device = graph.device();
    const Array<int> colours = zeros(device, graph.rows);
    Colouring found{counting(device, graph.rows), {0}};
    if (graph.rows == 0) return found;
    const TakeColour pass{graph.view(), colours.data()};
    do {
        // Each count waits for a GPU, so most rounds do without.
        for (int round = 0; round < 7; ++round) for_each(device, graph.rows, pass);
    } while (total(device, graph.rows, pass) > 0);
    IndexArray sorted(device, graph.rows);
    copy_within(device, sorted.data(), colours.data(), sorted.bytes());
    sort_by_key(sorted, found.order, graph.longest_row() + 2);
    const Array<Index> starts(device, sorted.read(graph.rows - 1) + 1);
    for_each(device, starts.size(), FindColourStart{sorted.pointer(), graph.rows, starts.data()});
    found.starts = starts.to_host();
    return found;
}

}  // namespace krylith::detail
