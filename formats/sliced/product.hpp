#pragma once

#include <krylith/kernels/elements.hpp>

#include "formats/sliced/storage.hpp"

namespace krylith::detail {

/// Columns that share one reading of the matrix on the GPU.
inline constexpr int columns_per_pass = 8;

/// y = alpha A x + beta y, or with the conjugate of A, as a kernel holds it.
template <Scalar T>
struct SlicedProduct {
    SlicedView index;
    const kernels::Number<T>*values, *long_values;
    bool conjugate;
    kernels::Blend<T> blend;
    kernels::Elements<const T> x;
    kernels::Elements<T> y;
    Index columns;
    /// For rows of several pieces, on the GPU: `columns_per_pass` sums and a ticket for each piece.
    kernels::Number<T>* piece_sums = nullptr;
    unsigned* tickets = nullptr;
    /// With one column and no row of several pieces, on the GPU: *dot = <w, y>.
    kernels::Elements<const T> w{};
    kernels::Number<T>* dot = nullptr;
};

template <Scalar T>
void multiply_sliced_on_host(SlicedProduct<T> product);

template <Scalar T>
void multiply_sliced_on_cuda(const SlicedIndex& index, SlicedProduct<T> product);

/// Copies at most `columns_per_pass` columns into a row-major view without gaps.
template <Scalar T>
void pack_rows_on_cuda(const View<const T>& x, const View<T>& packed);

}  // namespace krylith::detail
