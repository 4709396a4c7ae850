#pragma once

#include <krylith/view.hpp>

#include "device/warp.hpp"

namespace krylith::detail {

/// A thread with a single float under way cannot keep a GPU's memory busy, so it takes several.
template <class Pass>
struct SeveralRows {
    static constexpr int count = 4;

    Pass pass;
    Index rows;

    KRYLITH_FUNCTION bool begin(Index j) { return begin_column(pass, j); }
    KRYLITH_FUNCTION void operator()(Index thread, Index j) const {
        const Index first = thread + (count - 1) * (thread & -Index{block_threads});
        decltype(pass.load(first, j)) loaded[count];
        for (int k = 0; k < count; ++k) {
            const Index i = first + k * block_threads;
            loaded[k] = pass.load(i < rows ? i : rows - 1, j);
        }
        for (int k = 0; k < count; ++k) {
            if (first + k * block_threads < rows)
                pass.store(first + k * block_threads, j, loaded[k]);
        }
    }
};

/// A warp takes four rows of eight columns at a time, which are whole sectors in either layout.
template <class Pass>
struct InPatches {
    static constexpr int count = 4, height = 4;

    Pass pass;
    Index rows, columns;

    KRYLITH_FUNCTION void operator()(Index thread, Index /*only*/) const {
        const Index band = thread / height / columns, j = thread / height - band * columns,
                    first = band * height * count + thread % height;
        Pass own = pass;
        if (!begin_column(own, j)) return;
        decltype(own.load(first, j)) loaded[count];
        for (int k = 0; k < count; ++k)
            loaded[k] = own.load(first + k * height < rows ? first + k * height : rows - 1, j);
        for (int k = 0; k < count; ++k) {
            if (first + k * height < rows) own.store(first + k * height, j, loaded[k]);
        }
    }
};

template <class Pass>
struct SingleRow {
    Pass pass;

    KRYLITH_FUNCTION bool begin(Index j) { return begin_column(pass, j); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const { pass.store(i, j, pass.load(i, j)); }
};

/// As `for_each` over the elements of `like`, for a pass that does `store(i, j, load(i, j))` and
/// loads nothing that it stores.
template <class Element, class Pass>
void for_each_element(const View<Element>& like, const Pass& pass) {
    const Device& device = like.device();
    const Index rows = like.rows(), columns = like.cols();
    if (rows == 0) return;
    if (!device.is_cuda()) return for_each_on_host(rows, columns, SingleRow<Pass>{pass});
#ifdef __CUDACC__
    if (columns > 1 && like.col_stride() == 1) {
        using Patches = InPatches<Pass>;
        const Index bands = ceil_div(rows, Patches::count * Patches::height);
        return for_each_on_cuda(device, bands * Patches::height * columns, 1,
                                Patches{pass, rows, columns});
    }
    const Index blocks = ceil_div(rows, SeveralRows<Pass>::count * block_threads);
    for_each_on_cuda(device, blocks * block_threads, columns, SeveralRows<Pass>{pass, rows});
#endif
}

/// Neighbouring warps take the same rows of different columns.
template <class Pass>
struct AcrossColumns {
    Pass pass;
    Index rows, columns;

    KRYLITH_FUNCTION void operator()(Index thread, Index /*only*/) const {
        const Index warp = thread / warp_lanes, run = columns == 1 ? warp : warp / columns;
        const Index i = run * warp_lanes + thread % warp_lanes, j = warp - run * columns;
        Pass own = pass;
        if (i < rows && begin_column(own, j)) own(i, j);
    }
};

/// As `for_each`, but all columns of some rows run together. What the pass reads for a row alone,
/// such as a matrix's entries, then comes from memory once.
template <class Pass>
void for_each_across(const Device& device, Index rows, Index columns, const Pass& pass) {
    if (rows == 0 || columns == 0) return;
    if (device.is_cuda()) {
#ifdef __CUDACC__
        for_each_on_cuda(device, ceil_div(rows, warp_lanes) * warp_lanes * columns, 1,
                         AcrossColumns<Pass>{pass, rows, columns});
#endif
        return;
    }
    constexpr Index band = 1024;
    const auto task = [&](Index k) {
        const Index end = std::min(rows, (k + 1) * band);
        for (Index j = 0; j < columns; ++j) {
            Pass own = pass;
            if (!begin_column(own, j)) continue;
            for (Index i = k * band; i < end; ++i) own(i, j);
        }
    };
    run_on_host(ceil_div(rows, band), task);
}

}  // namespace krylith::detail
