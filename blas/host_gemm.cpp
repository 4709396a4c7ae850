#include "blas/host_gemm.hpp"

#include <algorithm>
#include <vector>

#include <krylith/kernels/runtime.hpp>

#include "blas/block_product.hpp"

namespace krylith::detail {

using namespace kernels;

template <Scalar T>
void HostGemm<T>::run() const {
    using N = Number<T>;
    constexpr Index band = 384, panel = 128, most_slices = 64, most_sums = Index{1} << 22;
    const Index bands = ceil_div(rows, band), tiles = bands * ceil_div(columns, panel);
    if (tiles == 0) return;
    // A Gram matrix of tall vectors has few tiles, so its terms are shared out too.
    const Index slices =
        std::clamp<Index>(std::min(inner / 2048, most_sums / (rows * columns)), 1, most_slices);
    std::vector<N> sums(slices > 1 ? slices * rows * columns : 0);
    // So many terms of a row stay in the cache for all the columns.
    constexpr Index most_terms = 2048;
    const auto start = [&](N* column, Index count) {
        if (beta == T(0)) std::fill_n(column, count, N(0));
        if (beta == T(0) || beta == T(1)) return;
        for (Index i = 0; i < count; ++i) column[i] = column[i] * *numbers(&beta);
    };

    const auto multiply = [&](Index task) {
        const Index slice = task / tiles, row = task % bands * band,
                    column = task % tiles / bands * panel;
        const Index height = std::min(band, rows - row), width = std::min(panel, columns - column);
        const Index stride = slices > 1 ? rows : c_stride;
        N* const corner =
            (slices > 1 ? &sums[slice * rows * columns] : numbers(C)) + row + column * stride;
        for (Index j = 0; slices == 1 && j < width; ++j) start(corner + j * stride, height);
        const Index down = op == Op::none ? 1 : a_stride, across = op == Op::none ? a_stride : 1;
        const Index end = inner * (slice + 1) / slices;
        for (Index term = inner * slice / slices; term < end; term += most_terms)
            BlockProduct<T>{
                static_cast<int>(height),
                static_cast<int>(width),
                static_cast<int>(std::min(most_terms, end - term)),
                {numbers(A) + row * down + term * across, down, across, op == Op::adjoint},
                {numbers(B) + term + column * b_stride, 1, b_stride},
                nullptr,
                corner,
                stride}
                .add();
    };
    const bool is_large = rows * columns > (Index{1} << 21) / (inner + 1);
    run_on_host(tiles * slices, multiply, is_large ? TaskLength::long_ones : TaskLength::unknown);

    run_on_host(slices > 1 ? columns : 0, [&](Index j) {
        N* const own = numbers(C) + j * c_stride;
        start(own, rows);
        for (Index slice = 0; slice < slices; ++slice) {
            for (Index i = 0; i < rows; ++i) own[i] += sums[i + (j + slice * columns) * rows];
        }
    });
}

#define KRYLITH_INSTANTIATE(T) template struct HostGemm<T>;
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
