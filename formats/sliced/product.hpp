#pragma once

#include "formats/operands.hpp"
#include "formats/sliced/storage.hpp"
#include "vectors/residual.hpp"

namespace krylith::detail {

/// Columns that share one reading of the matrix on the GPU.
inline constexpr int columns_per_pass = 8;

/// A dot can be asked for only where `fuses_dot_on_cuda` says so.
template <Scalar T>
struct SlicedProduct : Operands<T> {
    SlicedView index;
    const kernels::Number<T>*values, *long_values;
    /// For rows of several pieces, on the GPU: `columns_per_pass` sums and a ticket for each piece.
    kernels::Number<T>* piece_sums;
    unsigned* tickets;
    /// On the GPU: this launch takes that part of each wide slice's steps, and the first all else.
    int part = 0, parts = 1;
};

template <Scalar T>
void multiply_sliced_on_host(SlicedProduct<T> product);

template <Scalar T>
void multiply_sliced_on_cuda(const SlicedIndex& index, SlicedProduct<T> product);

/// `piece_sums` has room for a sum for each piece.
template <Scalar T>
void sliced_residual(const SlicedStorage<T>& storage, RowSum<T>* piece_sums,
                     const Residual<T>& residual);

/// `Pass` is one of those in formats/analysis/row_measures.hpp.
template <Scalar T, class Pass>
void over_sliced_rows(const SlicedStorage<T>& storage, const Pass& pass);

/// Whether a product with one column takes a kernel that can also give its dot.
bool fuses_dot_on_cuda(const SlicedIndex& index, std::size_t element_bytes);

}  // namespace krylith::detail
