#pragma once

#include <krylith/view.hpp>

namespace krylith::detail {

template <Scalar T>
class RandomVectors {
public:
    /// Uniform in [-0.5, 0.5), and the same on any ranks. Each seed gives other columns.
    static void fill(const View<T>& y, std::uint64_t seed);
};

}  // namespace krylith::detail
