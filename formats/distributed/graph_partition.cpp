#include "formats/distributed/graph_partition.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <numeric>
#include <span>

namespace krylith::detail {
namespace {

using MetisPartition = int (*)(int* vertices, int* constraints, int* offsets, int* neighbours,
                               int* weights, int* sizes, int* edge_weights, int* parts,
                               void* shares, void* tolerances, int* options, int* cut, int* result);
constexpr int metis_succeeded = 1, metis_options = 40;

/// It is loaded when it is first needed, so that no build depends on it.
MetisPartition load_metis() {
    void* library = dlopen("libmetis.so.5", RTLD_NOW);
    if (library == nullptr) library = dlopen("libmetis.so", RTLD_NOW);
    if (library == nullptr) return nullptr;
    const auto set_defaults =
        reinterpret_cast<int (*)(int*)>(dlsym(library, "METIS_SetDefaultOptions"));
    // It sets all options to -1, which shows how wide its indices are.
    alignas(8) std::array<int, 2 * std::size_t{metis_options}> options{};
    if (set_defaults == nullptr || set_defaults(options.data()) != metis_succeeded ||
        options.back() != 0)
        return nullptr;
    return reinterpret_cast<MetisPartition>(dlsym(library, "METIS_PartGraphRecursive"));
}

/// METIS seeds `rand`, and traps two signals with `signal`. While this lives, it draws from a state
/// of its own, and the calling thread's SIGTERM waits for the program's handler.
class ProgramState {
public:
    ProgramState() : random_(initstate(1, own_random_.data(), own_random_.size())) {
        sigset_t held;
        sigemptyset(&held);
        sigaddset(&held, SIGTERM);
        pthread_sigmask(SIG_BLOCK, &held, &mask_);
        sigaction(SIGTERM, nullptr, &on_termination_);
        sigaction(SIGABRT, nullptr, &on_abort_);
    }
    ProgramState(const ProgramState&) = delete;
    ProgramState& operator=(const ProgramState&) = delete;
    ~ProgramState() {
        setstate(random_);
        sigaction(SIGTERM, &on_termination_, nullptr);
        sigaction(SIGABRT, &on_abort_, nullptr);
        pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
    }

private:
    static inline std::mutex mutex;
    std::lock_guard<std::mutex> alone_{mutex};
    /// The size of the usual state, so that METIS draws the same numbers.
    alignas(8) std::array<char, 128> own_random_{};
    char* random_;
    sigset_t mask_{};
    struct sigaction on_termination_ {
    }, on_abort_{};
};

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

std::optional<std::vector<int>> partition_by_metis(WeightedGraph graph, int parts) {
    static const MetisPartition partition = load_metis();
    int vertices = static_cast<int>(graph.weights.size()), constraints = 1, cut = 0;
    std::vector<int> result(vertices);
    const ProgramState kept;
    if (partition == nullptr ||
        partition(&vertices, &constraints, graph.offsets.data(), graph.neighbours.data(),
                  graph.weights.data(), nullptr, graph.edge_weights.data(), &parts, nullptr,
                  nullptr, nullptr, &cut, result.data()) != metis_succeeded)
        return std::nullopt;
    return result;
}

std::vector<int> partition_by_search(const WeightedGraph& graph, int parts) {
    std::vector<int> vertices(graph.weights.size()), result(vertices.size());
    std::iota(vertices.begin(), vertices.end(), 0);
    std::vector<bool> is_met(vertices.size(), true);
    halve(graph, vertices, 0, parts, is_met, result);
    return result;
}

}  // namespace krylith::detail
