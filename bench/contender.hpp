#pragma once

#include <functional>

#include <krylith/algebra.hpp>
#include <krylith/kernels/array.hpp>

#include "bench/results.hpp"

namespace krylith::bench {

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

/// The same, on row-major copies of x and y. Making those is not timed.
template <Scalar T>
Contender<T> on_row_major_vectors(const Contender<T>& plain) {
    return {plain.method + " row-major", Role::other,
            [set_up = plain.set_up](const View<const T>& x, const View<T>& y) {
                const Index columns = x.cols(), y_start = (x.rows() + 3) / 4 * 4 * columns;
                const auto storage =
                    std::make_shared<kernels::Array<T>>(x.device(), y_start + y.rows() * columns);
                const View<T> x_rows(x.device(), storage->data(), x.rows(), columns, columns, 1),
                    y_rows(x.device(), storage->data() + y_start, y.rows(), columns, columns, 1);
                copy(x, x_rows);
                copy(y, y_rows);
                ReadyProduct<T> ready = set_up(x_rows, y_rows);
                ready.deliver = [storage, y_rows, y] { copy(y_rows, y); };
                return ready;
            }};
}

}  // namespace krylith::bench
