#pragma once

#include <functional>

#include "cli/bench/results.hpp"

namespace krylith::cli {

/// A product that is set up and ready to be timed.
template <Scalar T>
struct ReadyProduct {
    std::function<void()> multiply;
    Index bytes;
    std::optional<double> setup_seconds{};
    /// For a product that writes elsewhere: brings its result to y, outside the timing.
    std::function<void()> deliver{};
    /// Where a product reads fewer than are stored.
    std::optional<Index> read_bytes{};
};

/// One way to compute y = op(A) x. `set_up` throws `Error` where it does not apply.
template <Scalar T>
struct Contender {
    std::string method;
    Role role;
    std::function<ReadyProduct<T>(const View<const T>& x, const View<T>& y)> set_up;
};

}  // namespace krylith::cli
