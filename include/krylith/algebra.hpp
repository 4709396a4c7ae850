#pragma once

#include <memory>
#include <span>
#include <vector>

#include <krylith/multivector.hpp>

// Each function takes views or multivectors on one device, and works on all columns at once. An
// output may be one of the inputs, but may not overlap one in part; `gather` and `scatter` need
// separate storage.
namespace krylith {

/// Row numbers, checked once and kept on a device, for `gather` and `scatter`.
class RowList {
public:
    RowList(const Device& device, std::span<const Index> rows);
    Index size() const { return size_; }

    struct Impl;
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
    Index size_;
};

enum class Norm { one, two, infinity };

namespace detail {

template <Scalar T>
class Algebra {
public:
    using In = const View<const T>&;
    using Out = const View<T>&;
    static void upload(const T* host, Index ld, Out y);
    static void download(In x, T* host, Index ld);
    static void fill(Out y, T value);
    static void copy(In x, Out y);
    static void axpby(const char* call, T alpha, In x, T beta, Out y);
    static void multiply_elementwise(In a, In x, Out y);
    /// weights(i) = 1 / sqrt(|x(i, 0)| + |x(i, 1)|), with `usual` in place of a sum that is 0.
    static void weigh_rows(In x, Real<T> usual, Out weights);
    /// Numbers between -0.5 and 0.5 that depend on the seed, the global row and the column alone.
    static void fill_randomly(Out y, std::uint64_t seed = 0);
    static void gather(In x, const RowList& rows, Out y);
    static void scatter(In x, const RowList& rows, Out y);
};

template <Scalar T>
class Reductions {
public:
    using In = const View<const T>&;
    static void dot(In x, In y, bool conjugate, const View<T>& result);
    static std::vector<T> dot(In x, In y, bool conjugate);
    static std::vector<Real<T>> norm(In x, Norm kind);
};

template <class V>
using In = View<const ScalarOf<V>>;

}  // namespace detail

/// From a column-major host array with leading dimension `ld`, which is free to change on return.
template <Writable Y>
void upload(const ScalarOf<Y>* host, Index ld, Y&& y) {
    detail::Algebra<ScalarOf<Y>>::upload(host, ld, y);
}

/// To a column-major host array with leading dimension `ld`, whose padding stays as it is. Waits.
template <Readable X>
void download(const X& x, ScalarOf<X>* host, Index ld) {
    detail::Algebra<ScalarOf<X>>::download(x, host, ld);
}

template <Writable Y>
void fill(Y&& y, ScalarOf<Y> value) {
    detail::Algebra<ScalarOf<Y>>::fill(y, value);
}

/// y = x
template <Writable Y>
void copy(const detail::In<Y>& x, Y&& y) {
    detail::Algebra<ScalarOf<Y>>::copy(x, y);
}

template <Readable X>
MultiVector<ScalarOf<X>> clone(const X& x) {
    auto y = zeros_like(x);
    krylith::copy(x, y);
    return y;
}

/// y = alpha y
template <Writable Y>
void scale(ScalarOf<Y> alpha, Y&& y) {
    detail::Algebra<ScalarOf<Y>>::axpby("scale", alpha, y, 0, y);
}

/// y = alpha x + beta y. With beta = 0, y is not read.
template <Writable Y>
void axpby(ScalarOf<Y> alpha, const detail::In<Y>& x, ScalarOf<Y> beta, Y&& y) {
    detail::Algebra<ScalarOf<Y>>::axpby("axpby", alpha, x, beta, y);
}

/// y(i, j) = a(i, j) x(i, j). If a has one column, it serves every column of x.
template <Writable Y>
void multiply_elementwise(const detail::In<Y>& a, const detail::In<Y>& x, Y&& y) {
    detail::Algebra<ScalarOf<Y>>::multiply_elementwise(a, x, y);
}

/// y(i, :) = x(rows[i], :)
template <Writable Y>
void gather(const detail::In<Y>& x, const RowList& rows, Y&& y) {
    detail::Algebra<ScalarOf<Y>>::gather(x, rows, y);
}

/// y(rows[i], :) = x(i, :). Refuses a list that names a row twice.
template <Writable Y>
void scatter(const detail::In<Y>& x, const RowList& rows, Y&& y) {
    detail::Algebra<ScalarOf<Y>>::scatter(x, rows, y);
}

/// The sum of conj(x) y over each column. Waits.
template <Readable X>
std::vector<ScalarOf<X>> dot(const X& x, const detail::In<X>& y) {
    return detail::Reductions<ScalarOf<X>>::dot(x, y, true);
}

/// The same, without a wait, into a 1 x cols view on the device.
template <Readable X>
void dot(const X& x, const detail::In<X>& y, const View<ScalarOf<X>>& result) {
    detail::Reductions<ScalarOf<X>>::dot(x, y, true, result);
}

/// The sum of x y over each column, with no conjugation. Waits.
template <Readable X>
std::vector<ScalarOf<X>> dotu(const X& x, const detail::In<X>& y) {
    return detail::Reductions<ScalarOf<X>>::dot(x, y, false);
}

template <Readable X>
void dotu(const X& x, const detail::In<X>& y, const View<ScalarOf<X>>& result) {
    detail::Reductions<ScalarOf<X>>::dot(x, y, false, result);
}

/// The norm of each column, with no overflow or underflow on the way. Waits.
template <Readable X>
std::vector<Real<ScalarOf<X>>> norm(const X& x, Norm kind = Norm::two) {
    return detail::Reductions<ScalarOf<X>>::norm(x, kind);
}

}  // namespace krylith
