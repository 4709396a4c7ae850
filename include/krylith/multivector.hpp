#pragma once

#include <krylith/buffer.hpp>
#include <krylith/view.hpp>

namespace krylith {

/// Owns pitched column-major memory on a device, and converts to a view. It moves but does not
/// copy: `clone` does that.
template <Scalar T>
class MultiVector {
public:
    using value_type = T;

    /// Filled with zeros.
    MultiVector(const Device& device, Index rows, Index cols = 1);
    MultiVector(MultiVector&& other) noexcept
        : rows_(std::exchange(other.rows_, 0)),
          cols_(std::exchange(other.cols_, 0)),
          pitch_(other.pitch_),
          buffer_(std::move(other.buffer_)) {}
    MultiVector& operator=(MultiVector&& other) noexcept {
        rows_ = std::exchange(other.rows_, 0);
        cols_ = std::exchange(other.cols_, 0);
        pitch_ = other.pitch_;
        buffer_ = std::move(other.buffer_);
        return *this;
    }

    const Device& device() const { return buffer_.device(); }
    Index rows() const { return rows_; }
    Index cols() const { return cols_; }
    /// Elements from one column to the next.
    Index pitch() const { return pitch_; }
    T* data() { return static_cast<T*>(buffer_.data()); }
    const T* data() const { return static_cast<const T*>(buffer_.data()); }

    View<T> view() { return {detail::Unchecked{}, device(), data(), rows_, cols_, 1, pitch_}; }
    View<const T> view() const {
        return {detail::Unchecked{}, device(), data(), rows_, cols_, 1, pitch_};
    }
    operator View<T>() { return view(); }
    operator View<const T>() const { return view(); }
    View<T> columns(Index first, Index count) { return view().columns(first, count); }
    View<const T> columns(Index first, Index count) const { return view().columns(first, count); }
    View<T> block(Index row, Index col, Index rows, Index cols) {
        return view().block(row, col, rows, cols);
    }
    View<const T> block(Index row, Index col, Index rows, Index cols) const {
        return view().block(row, col, rows, cols);
    }
    View<T> column(Index col) { return columns(col, 1); }
    View<const T> column(Index col) const { return columns(col, 1); }

private:
    Index rows_, cols_, pitch_;
    detail::Buffer buffer_;
};

template <Readable X>
MultiVector<ScalarOf<X>> zeros_like(const X& x) {
    return {x.device(), x.rows(), x.cols()};
}

}  // namespace krylith
