#pragma once

#include <krylith/kernels/passes.hpp>

namespace krylith::detail {

/// Replaces each of these numbers on the host by its sum over the ranks.
inline void sum_over_ranks(const Space& ranks, std::span<double> numbers) {
    if (!ranks.distribution() || numbers.empty()) return;
    Communicator& communicator = *ranks.distribution()->communicator;
    void* room = communicator.room(numbers.size_bytes());
    // Queued work may still use the room.
    ranks.device().synchronize();
    std::memcpy(room, numbers.data(), numbers.size_bytes());
    communicator.combine(std::ssize(numbers), sizeof(double), add_bytes<double>);
    std::memcpy(numbers.data(), room, numbers.size_bytes());
}

}  // namespace krylith::detail
