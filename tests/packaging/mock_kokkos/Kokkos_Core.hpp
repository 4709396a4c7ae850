#pragma once

#include <stdexcept>
#include <thread>

// As much of Kokkos as Krylith uses. Like the Threads back end, it serves one thread alone.
namespace Kokkos {

inline std::thread::id owner;
inline int launches = 0;

inline void initialize() { owner = std::this_thread::get_id(); }
inline bool is_initialized() { return owner != std::thread::id(); }

struct DefaultHostExecutionSpace {
    static const char* name() { return "Threads"; }
    int concurrency() const { return 2; }
    void fence() const {}
};

template <class Index>
struct IndexType {};

template <class Space, class Index>
struct RangePolicy {
    RangePolicy(const Space& /*space*/, long first, long last) : first(first), last(last) {}
    long first, last;
};

template <class Policy, class Body>
void parallel_for(const char* /*label*/, const Policy& policy, const Body& body) {
    if (std::this_thread::get_id() != owner)
        throw std::runtime_error("can only be called by the master process");
    ++launches;
    for (long k = policy.first; k < policy.last; ++k) body(k);
}

}  // namespace Kokkos
