#include "blas/thread_limit.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "device/host/cores.hpp"

// NOLINTBEGIN(readability-redundant-declaration): they are null under another BLAS.
extern "C" {
[[gnu::weak]] int openblas_get_parallel();
[[gnu::weak]] int openblas_get_num_threads();
[[gnu::weak]] void openblas_set_num_threads(int);
}
// NOLINTEND(readability-redundant-declaration)

namespace krylith::detail {
namespace {

struct BlasLimits {
    std::mutex mutex;
    std::vector<int> active;
    /// What OpenBLAS had before the first of those.
    int original = 0;

    void apply() const {
        const int wanted = active.empty() ? original : std::min(original, std::ranges::min(active));
        if (wanted != openblas_get_num_threads()) openblas_set_num_threads(wanted);
    }
};

BlasLimits& blas_limits() {
    static BlasLimits& limits = *new BlasLimits;
    [[maybe_unused]] static const int registered =
        pthread_atfork([] { limits.mutex.lock(); }, [] { limits.mutex.unlock(); },
                       [] {
                           // The child lacks the threads that would end these limits.
                           if (!limits.active.empty()) {
                               limits.active.clear();
                               limits.apply();
                           }
                           limits.mutex.unlock();
                       });
    return limits;
}

int share_of_rank() {
    const bool is_named = number_in("OPENBLAS_NUM_THREADS") + number_in("GOTO_NUM_THREADS") +
                              number_in("OMP_NUM_THREADS") >
                          0;
    return is_named ? 0 : cores_per_rank().value_or(0);
}

}  // namespace

BlasThreadLimit::BlasThreadLimit()
    : BlasThreadLimit([] {
          static const int share = share_of_rank();
          return share;
      }()) {}

BlasThreadLimit::BlasThreadLimit(int most)
    : most_(openblas_get_parallel != nullptr && openblas_get_parallel() == 1 ? most : 0) {
    if (most_ == 0) return;
    BlasLimits& limits = blas_limits();
    const std::lock_guard lock(limits.mutex);
    if (limits.active.empty()) limits.original = openblas_get_num_threads();
    limits.active.push_back(most_);
    limits.apply();
}

BlasThreadLimit::~BlasThreadLimit() {
    if (most_ == 0) return;
    BlasLimits& limits = blas_limits();
    const std::lock_guard lock(limits.mutex);
    limits.active.erase(std::ranges::find(limits.active, most_));
    limits.apply();
}

}  // namespace krylith::detail
