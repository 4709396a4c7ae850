#pragma once

#include <algorithm>

#include <krylith/cuda.hpp>

// Internal: cuBLAS, cuSOLVER and cuSPARSE are loaded only once a GPU is found, so that one build
// serves the machines that lack their gigabyte too.
namespace krylith::detail {

/// Loads all three. Empty if that worked; otherwise it names what is missing, and the remedy.
const std::string& vendor_obstacle();
/// Never null.
void* vendor_function(const char* name);

template <std::size_t Size>
struct SymbolName {
    constexpr SymbolName(const char (&literal)[Size]) { std::copy_n(literal, Size, letters); }
    char letters[Size]{};
};

template <class Signature>
struct VendorFunction;

template <class Result, class... Parameters>
struct VendorFunction<Result(Parameters...)> {
    template <SymbolName name>
    static Result call(Parameters... arguments) {
        static void* const function = vendor_function(name.letters);
        return reinterpret_cast<Result (*)(Parameters...)>(function)(arguments...);
    }
};

}  // namespace krylith::detail

/// A pointer to a function that stands for the library's. Many of cuBLAS's names are macros, which
/// the first step expands.
#define KRYLITH_VENDOR(function) KRYLITH_VENDOR_SYMBOL(function)
#define KRYLITH_VENDOR_SYMBOL(symbol) \
    static_cast<decltype(&(symbol))>( \
        &::krylith::detail::VendorFunction<decltype(symbol)>::call<#symbol>)
