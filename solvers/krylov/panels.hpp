#pragma once

#include <algorithm>

#include <krylith/algebra.hpp>
#include <krylith/composite.hpp>
#include <krylith/kernels/runtime.hpp>

namespace krylith::detail {

/// How many of these right-hand sides a solve takes at a time. A method has dozens of work vectors
/// for each, so a panel is a small share of them all, but wide enough to keep the device busy.
template <Scalar T>
Index panel_width(const Operator<T>& A, Index columns) {
    constexpr Index least = 16, group = 8, few_elements = 1 << 17;
    const Index rows = std::max({A.range().global_rows(), A.domain().global_rows(), Index{1}});
    if (columns <= least || columns <= few_elements / rows) return columns;
    // Ranks must agree, whatever their devices.
    const Index elements =
        A.device().is_cuda() || A.range().distribution() ? 1 << 22 : few_elements;
    const Index most = std::max(least, std::min(elements / rows, columns / 8) / group * group);
    return ceil_div(ceil_div(columns, ceil_div(columns, most)), group) * group;
}

/// The vectors that all panels pass through, so that one recorded graph serves them all.
template <Scalar T>
class Panel {
public:
    Panel(const Operator<T>& A, Index width) : b_(A.range()), x_(A.domain()), width_(width) {
        b_.reserve(width);
        x_.reserve(width);
    }

    /// Calls `queue(b, x)` for each panel, and then `finish(first, count)` with its columns.
    template <class Queue, class Finish>
    void for_each(const View<const T>& all_b, const View<T>& all_x, Queue queue, Finish finish) {
        const View<T> b = b_.get(width_), x = x_.get(width_);
        for (Index first = 0; first < all_b.cols(); first += width_) {
            const Index count = std::min(width_, all_b.cols() - first);
            // Columns of zeros fill the last panel, and need no iteration.
            if (count < width_) {
                fill(b, 0);
                fill(x, 0);
            }
            copy(all_b.columns(first, count), b.columns(0, count));
            copy(all_x.columns(first, count), x.columns(0, count));
            queue(b, x);
            copy(x.columns(0, count), all_x.columns(first, count));
            finish(first, count);
        }
    }
    Index width() const { return width_; }
    std::size_t bytes() const { return b_.bytes() + x_.bytes(); }

private:
    Scratch<T> b_, x_;
    Index width_;
};

}  // namespace krylith::detail
