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
    Panel(const Operator<T>& A, Index width) : b(A.range(), width), x(A.domain(), width) {}

    /// Columns of zeros fill the last panel, and need no iteration.
    void take(const View<const T>& given_b, const View<const T>& given_x) {
        if (given_b.cols() < b.cols()) {
            fill(b, 0);
            fill(x, 0);
        }
        copy(given_b, b.columns(0, given_b.cols()));
        copy(given_x, x.columns(0, given_x.cols()));
    }
    std::size_t bytes() const {
        return static_cast<std::size_t>((b.pitch() + x.pitch()) * b.cols()) * sizeof(T);
    }

    MultiVector<T> b, x;
};

}  // namespace krylith::detail
