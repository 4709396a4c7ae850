#pragma once

#include <functional>

#include <krylith/operator.hpp>

// Operators without entries: from a function, and from other operators, which they keep alive.
namespace krylith {

/// Queues y = A x on the operator's device, for every column, without reading y.
template <Scalar T>
using ProductFunction = std::function<void(const View<const T>& x, const View<T>& y)>;

template <Scalar T>
struct FunctionOptions {
    /// Your promise that the functions only queue work on the device's stream, the same at each
    /// call. A solver checks that once, records them in its graph, and then calls them no more.
    bool replayable = false;
    /// y = A^H x, for LSMR and transposed products.
    ProductFunction<T> adjoint{};
    /// As `OperatorImpl::offer_entries`.
    std::function<OfferedEntries<T>()> offer_entries{};
};

/// A matrix-free operator. The views that `product` gets are column-major: their row stride is 1.
template <class T>
Operator<T> make_operator(const Space& range, const Space& domain, ProductFunction<T> product,
                          FunctionOptions<T> options = {});

template <Scalar T>
Operator<T> make_operator(const Device& device, Index rows, Index cols, ProductFunction<T> product,
                          FunctionOptions<T> options = {}) {
    return make_operator<T>(Space(device, rows), Space(device, cols), std::move(product),
                            std::move(options));
}

template <class T>
Operator<T> operator+(const Operator<T>& A, const Operator<T>& B);

/// B, and then A.
template <class T>
Operator<T> operator*(const Operator<T>& A, const Operator<T>& B);

template <class T>
Operator<T> operator*(std::type_identity_t<T> factor, const Operator<T>& A);

template <Scalar T>
Operator<T> operator-(const Operator<T>& A, const Operator<T>& B) {
    return A + T(-1) * B;
}

/// A + shift I
template <class T>
Operator<T> shifted(const Operator<T>& A, std::type_identity_t<T> shift);

namespace detail {
template <class T>
Operator<T> identity(const Space& space);
/// The transpose or the adjoint of A, which it shares.
template <class T>
Operator<T> flipped(const Operator<T>& A, Op op);
}  // namespace detail

/// A^H as an operator that shares A, and so sees its new values.
template <Scalar T>
Operator<T> adjoint_view(const Operator<T>& A) {
    return detail::flipped(A, Op::adjoint);
}

}  // namespace krylith
