#include <krylith/view.hpp>

#include <algorithm>

#include <krylith/buffer.hpp>

namespace krylith::detail {
namespace {

bool is_empty(const Footprint& view) { return view.rows == 0 || view.cols == 0; }

/// A view as `count` runs of bytes, `step` apart. A run includes the gaps of a strided view.
struct Runs {
    Index start, length, count, step;

    explicit Runs(const Footprint& view) : start(reinterpret_cast<std::intptr_t>(view.data)) {
        const auto bytes = static_cast<Index>(view.element_bytes);
        struct Axis {
            Index size, stride;
        };
        Axis inner{view.rows, view.row_stride}, outer{view.cols, view.col_stride};
        if (outer.size == 1 ? inner.stride > 1 : inner.size > 1 && inner.stride > outer.stride) {
            std::swap(inner, outer);
        }
        length = ((inner.size - 1) * inner.stride + 1) * bytes;
        count = outer.size;
        step = outer.stride * bytes;
    }
    Index end() const { return start + (count - 1) * step + length; }
};

}  // namespace

bool has_distinct_elements(const Footprint& view) {
    const Index column_span = checked_product(view.rows - 1, view.row_stride);
    const Index row_span = checked_product(view.cols - 1, view.col_stride);
    return (view.row_stride > 0 && (view.cols == 1 || view.col_stride > column_span)) ||
           (view.col_stride > 0 && view.row_stride > row_span);
}

void check_footprint(const Device& device, const Footprint& view, bool writable) {
    if (view.rows < 0 || view.cols < 0) {
        refuse("View: the shape is ", view.rows, " x ", view.cols, "; expected sizes of 0 or more");
    }
    if (is_empty(view)) return;
    if (view.row_stride < 0 || view.col_stride < 0) {
        refuse("View: the strides are ", view.row_stride, " and ", view.col_stride,
               "; expected 0 or more");
    }
    const bool distinct = has_distinct_elements(view);
    if (writable && !distinct) {
        refuse("View: with strides ", view.row_stride, " and ", view.col_stride, ", elements of a ",
               view.rows, " x ", view.cols, " view share an address");
    }
    require_reachable(device, "View: data", view.data);
    if (reinterpret_cast<std::uintptr_t>(view.data) % view.element_bytes != 0) {
        refuse("View: data is at ", view.data, "; expected an address aligned to ",
               view.element_bytes, " bytes");
    }
}

void check_block(const Footprint& view, Index row, Index col, Index rows, Index cols) {
    if (std::min({row, col, rows, cols}) < 0 || rows > view.rows - row || cols > view.cols - col) {
        refuse("a block of ", rows, " x ", cols, " at (", row, ", ", col,
               ") is out of range for a ", view.rows, " x ", view.cols, " view");
    }
}

void check_strided(const Footprint& view, Index first, Index count, Index step) {
    if (step < 1) refuse("strided: the step is ", step, "; expected 1 or more");
    if (first < 0 || count < 0 ||
        (count > 0 && (first >= view.rows || count - 1 > (view.rows - 1 - first) / step))) {
        refuse("strided: ", count, " rows, ", step, " apart from row ", first,
               ", are out of range for a ", view.rows, " x ", view.cols, " view");
    }
}

bool overlap(const Footprint& a, const Footprint& b) {
    if (is_empty(a) || is_empty(b)) return false;
    Runs first(a), second(b);
    if (first.start > second.start) std::swap(first, second);
    if (first.end() <= second.start) return false;
    const Index step = first.count > 1 ? first.step : second.step;
    if (step == 0 || (second.count > 1 && second.step != step)) return true;
    const Index phase = (second.start - first.start) % step;
    return phase < first.length || phase + second.length > step;
}

void require_apart(const char* call, const char* arguments, const Footprint& a,
                   const Footprint& b) {
    if (overlap(a, b))
        refuse(call, ": ", arguments, " overlap in memory; expected separate storage");
}

void require_shape(const char* call, const char* argument, const Footprint& view, Index rows,
                   Index cols) {
    if (view.rows != rows || view.cols != cols) {
        refuse(call, ": ", argument, " is ", view.rows, " x ", view.cols, "; expected ", rows,
               " x ", cols);
    }
}

}  // namespace krylith::detail
