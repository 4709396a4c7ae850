#include "formats/ordering/metis.hpp"

#include <dlfcn.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include <krylith/installation.hpp>

#include "device/host/process_mutex.hpp"

namespace krylith::detail {
namespace {

constexpr int metis_succeeded = 1, metis_options = 40, metis_pruning = 14;

/// It is loaded when it is first needed, so that no build depends on it.
struct Metis {
    int (*set_defaults)(int* options) = nullptr;
    int (*partition)(int* vertices, int* constraints, int* offsets, int* neighbours, int* weights,
                     int* sizes, int* edge_weights, int* parts, void* shares, void* tolerances,
                     int* options, int* cut, int* result) = nullptr;
    int (*dissect)(int* vertices, int* offsets, int* neighbours, int* weights, int* options,
                   int* order, int* places) = nullptr;

    Metis() {
        void* library = open_library({"libmetis.so.5", "libmetis.so"});
        if (library == nullptr) return;
        const auto find = [&](auto& function, const char* name) {
            function =
                reinterpret_cast<std::remove_reference_t<decltype(function)>>(dlsym(library, name));
        };
        find(set_defaults, "METIS_SetDefaultOptions");
        // It sets all options to -1, which shows how wide its indices are.
        alignas(8) std::array<int, 2 * std::size_t{metis_options}> options{};
        if (set_defaults == nullptr || set_defaults(options.data()) != metis_succeeded ||
            options.back() != 0)
            return;
        find(partition, "METIS_PartGraphRecursive");
        find(dissect, "METIS_NodeND");
    }

    static const Metis& loaded() {
        static const Metis metis;
        return metis;
    }
};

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
    std::lock_guard<std::mutex> alone_{process_mutex<ProgramState>()};
    /// The size of the usual state, so that METIS draws the same numbers.
    alignas(8) std::array<char, 128> own_random_{};
    char* random_;
    sigset_t mask_{};
    struct sigaction on_termination_ {
    }, on_abort_{};
};

}  // namespace

std::optional<std::vector<int>> partition_by_metis(WeightedGraph graph, int parts) {
    const auto partition = Metis::loaded().partition;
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

std::optional<std::vector<int>> places_by_metis(Neighbours& graph) {
    const Metis& metis = Metis::loaded();
    if (metis.dissect == nullptr) return std::nullopt;
    int vertices = graph.order();
    std::vector<int> order(vertices), places(vertices);
    std::array<int, metis_options> options{};
    metis.set_defaults(options.data());
    // Rows of over 20 times the usual length then come last.
    if (graph.has_hubs()) options[metis_pruning] = 200;
    const ProgramState kept;
    if (metis.dissect(&vertices, graph.offsets.data(), graph.columns.data(), nullptr,
                      options.data(), order.data(), places.data()) != metis_succeeded)
        throw std::bad_alloc();
    return places;
}

}  // namespace krylith::detail
