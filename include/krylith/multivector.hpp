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
    /// This process's rows of vectors over `space`.
    explicit MultiVector(const Space& space, Index cols = 1)
        : MultiVector(space.device(), space.rows(), cols) {
        distribution_ = space.distribution();
    }
    MultiVector(MultiVector&& other) noexcept
        : rows_(std::exchange(other.rows_, 0)),
          cols_(std::exchange(other.cols_, 0)),
          pitch_(other.pitch_),
          buffer_(std::move(other.buffer_)),
          distribution_(std::move(other.distribution_)) {}
    MultiVector& operator=(MultiVector&& other) noexcept {
        rows_ = std::exchange(other.rows_, 0);
        cols_ = std::exchange(other.cols_, 0);
        pitch_ = other.pitch_;
        buffer_ = std::move(other.buffer_);
        distribution_ = std::move(other.distribution_);
        return *this;
    }

    const Device& device() const { return buffer_.device(); }
    Index rows() const { return rows_; }
    Index cols() const { return cols_; }
    Space space() const { return {device(), rows_, distribution_}; }
    /// Elements from one column to the next.
    Index pitch() const { return pitch_; }
    T* data() { return static_cast<T*>(buffer_.data()); }
    const T* data() const { return static_cast<const T*>(buffer_.data()); }

    View<T> view() { return view_of(data()); }
    View<const T> view() const { return view_of(data()); }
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
    template <class Element>
    View<Element> view_of(Element* data) const {
        const View<Element> own(detail::Unchecked{}, device(), data, rows_, cols_, 1, pitch_);
        return distribution_ ? own.over(space()) : own;
    }

    Index rows_, cols_, pitch_;
    detail::Buffer buffer_;
    std::shared_ptr<const detail::Distribution> distribution_;
};

template <Readable X>
MultiVector<ScalarOf<X>> zeros_like(const X& x) {
    return MultiVector<ScalarOf<X>>(x.space(), x.cols());
}

}  // namespace krylith
