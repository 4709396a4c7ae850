#include "solvers/multigrid/galerkin.hpp"

#include <algorithm>

#include "device/atomic.hpp"
#include "device/build.hpp"
#include "device/total.hpp"
#include "device/warp.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A band's part of A P may have this many entries, or a quarter of A's if that is more. On a GPU
/// each band costs waits, and a few hundred megabytes matter less.
Index least_band_entries(const Device& device) { return Index{1} << (device.is_cuda() ? 24 : 20); }

struct Length {
    const int* lengths;
    KRYLITH_FUNCTION Index operator()(Index row) const { return lengths[row]; }
};

struct MarkNeededRows {
    PatternView band;
    const int* lengths;
    int* needed;

    /// A warp takes as many rows as it has lanes, and goes through their entries as one run.
    KRYLITH_FUNCTION void operator()(Index warp) const {
        const Index end_row = (warp + 1) * warp_lanes, first = band.offsets[warp * warp_lanes];
        spread_over_lanes(band.offsets[end_row < band.rows ? end_row : band.rows] - first,
                          [&](Index k) {
                              const Index row = band.columns[first + k];
                              post(needed[row], lengths[row]);
                          });
    }
};

struct Append {
    IndexPointer from, to;
    Index first, addend;
    KRYLITH_FUNCTION void operator()(Index k) const { to.set(first + k, from[k] + addend); }
};

}  // namespace

template <Scalar T>
bool Galerkin<T>::admits(const Csr<T>& A, const CsrTransfer<T>& transfer) {
    if (ap_lengths_ || blocks_) return true;
    const Device& device = A.pattern->device();
    const Index coarse = transfer.P.pattern->cols;
    // A large A P does no harm where the result is small even when it is full.
    const auto is_too_large = [&](Index entries) {
        return entries > transfer.limit.product &&
               coarse * coarse > std::min(transfer.limit.result, A.values.size());
    };
    if (const auto& nodes = transfer.nodes) {
        BlockPattern product = nodes->A * nodes->P;
        if (is_too_large(product.entries())) return false;
        BlockPattern restriction = nodes->P.transposed(), result = restriction * product;
        if (result.entries() > transfer.limit.result) return false;
        blocks_ = Blocks{std::move(restriction), std::move(product), std::move(result)};
        return true;
    }
    Array<int> lengths = Spgemm<T>::measure(LeftFactor<T>::of(A), transfer.P);
    const Index entries = total(device, lengths.size(), Length{lengths.data()});
    if (is_too_large(entries)) return false;
    ap_lengths_ = std::move(lengths);
    band_lengths_.resize(std::clamp<Index>(
        ceil_div(entries, std::max(A.values.size() / 4, least_band_entries(device))), 1, coarse));
    return true;
}

template <Scalar T>
std::vector<Csr<T>> Galerkin<T>::multiply(const Csr<T>& A, const CsrTransfer<T>& transfer) {
    const Csr<T>&P = transfer.P, &R = *transfer.R;
    std::vector<Csr<T>> bands;
    if (blocks_) {
        const Csr<T> AP =
            BlockSpgemm<T>::multiply(A, transfer.nodes->A, P, transfer.nodes->P, blocks_->AP);
        bands.push_back(BlockSpgemm<T>::multiply(R, blocks_->R, AP, blocks_->AP, blocks_->result));
        return bands;
    }
    const Device& device = A.pattern->device();
    const Index fine = A.pattern->rows, coarse = R.pattern->rows;
    Index entries = 0;
    for (Index b = 0, count = std::ssize(band_lengths_); b < count; ++b) {
        const Index first = coarse * b / count;
        const auto band = LeftFactor<T>::of(R).band(first, coarse * (b + 1) / count - first);
        RowLengths needed;
        if (count > 1) {
            needed.emplace(device, fine).clear();
            for_each_warp(device, ceil_div(band.rows.rows, warp_lanes),
                          MarkNeededRows{band.rows, ap_lengths_->data(), needed->data()});
        }
        const Csr<T> AP =
            Spgemm<T>::multiply(LeftFactor<T>::of(A), P, needed ? needed : ap_lengths_);
        needed.reset();
        bands.push_back(Spgemm<T>::multiply(band, AP, band_lengths_[b]));
        entries += bands.back().values.size();
        if (entries > transfer.limit.result) return {};
    }
    return bands;
}

template <Scalar T>
Csr<T> Galerkin<T>::join(std::vector<Csr<T>> bands) {
    if (bands.size() == 1) return std::move(bands[0]);
    const Device device = bands[0].pattern->device();
    Index row = 0, entry = 0;
    for (const Csr<T>& band : bands) entry += band.values.size();
    const Index order = bands[0].pattern->cols;
    Csr<T> whole = Csr<T>::on(Pattern::allocate(device, order, order, std::exchange(entry, 0)));
    for (const Csr<T>& band : bands) {
        const PatternView from = band.pattern->view(), to = whole.pattern->view();
        for_each(device, from.rows + 1, Append{from.offsets, to.offsets, row, entry});
        for_each(device, band.values.size(), Append{from.columns, to.columns, entry, 0});
        copy_within(device, whole.values.data() + entry, band.values.data(), band.values.bytes());
        row += from.rows;
        entry += band.values.size();
    }
    return whole;
}

KRYLITH_INSTANTIATE_CLASS(Galerkin);

}  // namespace krylith::detail
