#pragma once

#include <type_traits>

template <class Ours, class Theirs>
constexpr bool same_abi();

/// Different structures and functions agree only where a specialisation says so.
template <class Ours, class Theirs>
constexpr bool same_parts = false;
template <class R, class... A, class S, class... B>
constexpr bool same_parts<R(A...), S(B...)> = [] {
    if constexpr (sizeof...(A) == sizeof...(B))
        return same_abi<R, S>() && (same_abi<A, B>() && ...);
    return false;
}();

/// An integer may stand for an enumeration of its size, and `void*` for any pointer to data.
template <class Ours, class Theirs>
constexpr bool same_abi() {
    using A = std::remove_cv_t<Ours>;
    using B = std::remove_cv_t<Theirs>;
    if constexpr (std::is_null_pointer_v<A>) {
        return std::is_pointer_v<B>;
    } else if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
        using X = std::remove_pointer_t<A>;
        using Y = std::remove_pointer_t<B>;
        return (std::is_void_v<X> && !std::is_function_v<Y>) ||
               (std::is_void_v<Y> && !std::is_function_v<X>) || same_abi<X, Y>();
    } else if constexpr (std::is_integral_v<A> && std::is_integral_v<B>) {
        return sizeof(A) == sizeof(B) && std::is_signed_v<A> == std::is_signed_v<B>;
    } else if constexpr (std::is_enum_v<B> && (std::is_integral_v<A> || std::is_enum_v<A>)) {
        return sizeof(A) == sizeof(B);
    } else {
        return std::is_same_v<A, B> || same_parts<A, B>;
    }
}
