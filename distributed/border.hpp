#pragma once

#include <krylith/operator.hpp>

namespace krylith::detail {

/// Passes between a rank's vectors and those few of their rows that other ranks have to do with.
/// `rows` lies on the device, and has an item for each row of `few`.
template <Scalar T>
class BorderPasses {
public:
    using In = const View<const T>&;
    /// few(i, :) = x(rows[i], :)
    static void pick(In x, const Index* rows, const View<T>& few);
    /// y(rows[i], :) += alpha few(i, :). No row is named twice.
    static void add(const Coefficient<T>& alpha, In few, const Index* rows, const View<T>& y);
    /// The same with alpha = 1. `dots` holds this rank's <w, y> before, and that of all ranks
    /// after.
    static void add_and_dot(In few, const Index* rows, const View<T>& y, In w, const View<T>& dots);
};

}  // namespace krylith::detail
