#pragma once

#include <type_traits>
#include <utility>

#include <krylith/space.hpp>

namespace krylith {

namespace detail {

/// A view without its type.
struct Footprint {
    const void* data;
    Index rows, cols, row_stride, col_stride;
    std::size_t element_bytes;

    bool operator==(const Footprint&) const = default;
};
bool has_distinct_elements(const Footprint& view);
void check_footprint(const Device& device, const Footprint& view, bool writable);
void check_block(const Footprint& view, Index row, Index col, Index rows, Index cols);
void check_strided(const Footprint& view, Index first, Index count, Index step);
void require_shape(const char* call, const char* argument, const Footprint& view, Index rows,
                   Index cols);
/// Exact for views with the same strides; otherwise true if their address ranges meet.
bool overlap(const Footprint& a, const Footprint& b);

struct Unchecked {};

}  // namespace detail

/// Columns of scalars that someone else owns, on one device. Element (i, j) is at
/// `data()[i * row_stride() + j * col_stride()]`. `View<const T>` is read-only.
template <class Element>
class View {
public:
    using value_type = std::remove_const_t<Element>;
    static_assert(Scalar<value_type>);

    /// The caller's column-major memory, used in place.
    View(Device device, Element* data, Index rows, Index cols = 1)
        : View(std::move(device), data, rows, cols, 1, rows) {}
    /// The caller's memory, with strides in elements: (1, ld) column-major, (ld, 1) row-major.
    View(Device device, Element* data, Index rows, Index cols, Index row_stride, Index col_stride)
        : View(detail::Unchecked{}, std::move(device), data, rows, cols, row_stride, col_stride) {
        detail::check_footprint(device_, footprint(), !std::is_const_v<Element>);
    }
    View(detail::Unchecked /*tag*/, Device device, Element* data, Index rows, Index cols,
         Index row_stride, Index col_stride)
        : device_(std::move(device)),
          data_(data),
          rows_(rows),
          cols_(cols),
          row_stride_(rows > 1 ? row_stride : 1),
          col_stride_(cols > 1 ? col_stride : rows * row_stride_) {}
    /// From a writable view to a read-only one.
    template <std::same_as<value_type> Writable>
    View(const View<Writable>& other)
        : View(detail::Unchecked{}, other.device(), other.data(), other.rows(), other.cols(),
               other.row_stride(), other.col_stride()) {
        distribution_ = other.distribution_;
    }

    const Device& device() const { return device_; }
    Element* data() const { return data_; }
    Index rows() const { return rows_; }
    Index cols() const { return cols_; }
    Index row_stride() const { return row_stride_; }
    Index col_stride() const { return col_stride_; }
    /// Of a distributed vector, only views of whole columns are distributed.
    Space space() const { return {device_, rows_, distribution_}; }
    /// The same memory, as this process's part of a vector over `space`.
    View over(const Space& space) const {
        detail::require_device("over", "the view", device_, space.device());
        detail::require_shape("over", "the view", footprint(), space.rows(), cols_);
        View part = *this;
        part.distribution_ = space.distribution();
        return part;
    }

    View block(Index row, Index col, Index rows, Index cols) const {
        detail::check_block(footprint(), row, col, rows, cols);
        Element* first =
            rows == 0 || cols == 0 ? data_ : data_ + row * row_stride_ + col * col_stride_;
        return {detail::Unchecked{}, device_, first, rows, cols, row_stride_, col_stride_};
    }
    View columns(Index first, Index count) const {
        View some = block(0, first, rows_, count);
        some.distribution_ = distribution_;
        return some;
    }
    View column(Index col) const { return columns(col, 1); }
    View row(Index row) const { return block(row, 0, 1, cols_); }
    /// `count` rows, `step` apart, from row `first` on: BLAS's offset and increment.
    View strided(Index first, Index count, Index step) const {
        detail::check_strided(footprint(), first, count, step);
        return {detail::Unchecked{},
                device_,
                count == 0 ? data_ : data_ + first * row_stride_,
                count,
                cols_,
                count > 1 ? step * row_stride_ : 1,
                col_stride_};
    }
    View transposed() const {
        return {detail::Unchecked{}, device_, data_, cols_, rows_, col_stride_, row_stride_};
    }

    detail::Footprint footprint() const {
        return {data_, rows_, cols_, row_stride_, col_stride_, sizeof(Element)};
    }

private:
    template <class>
    friend class View;

    Device device_;
    Element* data_;
    Index rows_, cols_, row_stride_, col_stride_;
    std::shared_ptr<const detail::Distribution> distribution_;
};

/// The scalar of a view or a multivector.
template <class V>
using ScalarOf = typename std::remove_cvref_t<V>::value_type;

/// A view or a multivector.
template <class V>
concept Readable = Scalar<ScalarOf<V>> && std::convertible_to<V&, View<const ScalarOf<V>>>;

/// One that may be written to.
template <class V>
concept Writable = Readable<V> && std::convertible_to<V&, View<ScalarOf<V>>>;

namespace detail {

void require_apart(const char* call, const char* arguments, const Footprint& a, const Footprint& b);

template <class Element>
bool is_column_major(const View<Element>& view) {
    return view.row_stride() == 1 && view.col_stride() >= view.rows();
}

/// Refuses `argument` of `call` unless it lies on `device` and is `rows` x `cols`.
template <class Element>
void require_operand(const char* call, const char* argument, const View<Element>& view,
                     const Device& device, Index rows, Index cols) {
    require_device(call, argument, view.device(), device);
    require_shape(call, argument, view.footprint(), rows, cols);
}

template <class A, class B>
void require_apart(const char* call, const char* arguments, const View<A>& a, const View<B>& b) {
    require_apart(call, arguments, a.footprint(), b.footprint());
}

}  // namespace detail
}  // namespace krylith
