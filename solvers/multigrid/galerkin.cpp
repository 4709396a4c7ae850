#include "solvers/multigrid/galerkin.hpp"

#include <algorithm>

#include "device/atomic.hpp"
#include "device/total.hpp"
#include "device/warp.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A band's part of A P may have this many entries, or a quarter of A's if that is more. On a GPU
/// each band costs waits, and a few hundred megabytes matter less.
Index least_band_entries(const Device& device) { return Index{1} << (device.is_cuda() ? 24 : 20); }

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

/// `lengths`, but 0 for a row that the band has no column for.
RowLengths needed_by(const Device& device, const PatternView& band, const int* lengths,
                     Index rows) {
    Array<int> needed(device, rows);
    needed.clear();
    for_each_warp(device, ceil_div(band.rows, warp_lanes),
                  MarkNeededRows{band, lengths, needed.data()});
    return needed;
}

}  // namespace

template <Scalar T>
GalerkinFactors<T> GalerkinFactors<T>::of(const DistributedCsr<T>& A,
                                          const CsrTransfer<T>& transfer) {
    const DistributedCsr<T>& P = transfer.P;
    DistributedCsr<T> Q = (transfer.Q ? *transfer.Q : P).borrowed().own_columns();
    DistributedCsr<T> of_a = A.borrowed().over(Q.known_rows);
    DistributedCsr<T> of_p = P.borrowed().over(of_a.known_columns);
    const auto like = [](const BlockPattern& blocks, const DistributedCsr<T>& source,
                         const DistributedCsr<T>& result) {
        const DistributedPattern nodes{blocks.blocks, source.known_rows.of_nodes(),
                                       source.known_columns.of_nodes()};
        return BlockPattern{
            nodes.over(result.known_rows.of_nodes(), result.known_columns.of_nodes()).pattern,
            blocks.height, blocks.width};
    };
    std::optional<Nodes> nodes;
    if (transfer.nodes)
        nodes = Nodes{like(transfer.nodes->P, P, Q), like(transfer.nodes->A, A, of_a),
                      like(transfer.nodes->P, P, of_p)};
    // Several ranks multiply the rows along their borders.
    FillLimit limit = transfer.limit;
    if (A.known_rows.is_distributed() && limit.product < INT64_MAX) {
        const auto multiplied = static_cast<double>(sum_over(A.range(), of_a.values.size()));
        limit.product =
            static_cast<Index>(multiplied / static_cast<double>(A.shape().global_entries()) *
                               static_cast<double>(limit.product));
    }
    return {std::move(Q), std::move(of_a), std::move(of_p), std::move(nodes), limit};
}

template <Scalar T>
bool Galerkin<T>::admits(const GalerkinFactors<T>& factors) {
    if (ap_lengths_ || blocks_) return true;
    const DistributedCsr<T>& A = factors.A;
    const Device& device = A.pattern->device();
    const Space& coarse = factors.P.known_columns.space();
    // A large A P does no harm where the result is small even when it is full.
    const Index harmless = std::min(factors.limit.result, A.shape().global_entries());
    const auto is_too_large = [&](Index entries) {
        return sum_over(coarse, entries) > factors.limit.product &&
               coarse.global_rows() > harmless / coarse.global_rows();
    };
    if (const auto& nodes = factors.nodes) {
        BlockPattern product = nodes->A * nodes->P;
        if (is_too_large(product.entries())) return false;
        BlockPattern restriction = nodes->Q.transposed(), result = restriction * product;
        if (sum_over(coarse, result.entries()) > factors.limit.result) return false;
        blocks_ = Blocks{std::move(restriction), std::move(product), std::move(result)};
        return true;
    }
    Array<int> lengths = Spgemm<T>::measure(LeftFactor<T>::of(A), factors.P);
    const Index entries = total_of<Index>(lengths);
    if (is_too_large(entries)) return false;
    ap_lengths_ = std::move(lengths);
    const Index bands =
        ceil_div(entries, std::max(A.values.size() / 4, least_band_entries(device)));
    band_lengths_.resize(std::max<Index>(std::min(bands, coarse.rows()), 1));
    return true;
}

template <Scalar T>
std::vector<Csr<T>> Galerkin<T>::multiply(const GalerkinFactors<T>& factors, const Csr<T>& R) {
    const Csr<T>&A = factors.A, &P = factors.P;
    std::vector<Csr<T>> bands;
    if (blocks_) {
        const Csr<T> AP =
            BlockSpgemm<T>::multiply(A, factors.nodes->A, P, factors.nodes->P, blocks_->AP);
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
        if (count > 1) needed = needed_by(device, band.rows, ap_lengths_->data(), fine);
        const Csr<T> AP =
            Spgemm<T>::multiply(LeftFactor<T>::of(A), P, needed ? needed : ap_lengths_);
        needed.reset();
        bands.push_back(Spgemm<T>::multiply(band, AP, band_lengths_[b]));
        entries += bands.back().values.size();
        if (entries > factors.limit.result) break;
    }
    if (sum_over(factors.A.range(), entries) > factors.limit.result) bands.clear();
    return bands;
}

template <Scalar T>
Csr<T> Galerkin<T>::join(std::vector<Csr<T>> bands) {
    if (bands.size() == 1) return std::move(bands[0]);
    const Device device = bands[0].pattern->device();
    Index row = 0, entry = 0;
    for (const Csr<T>& band : bands) {
        row += band.pattern->rows;
        entry += band.values.size();
    }
    Csr<T> whole = Csr<T>::on(Pattern::allocate(device, std::exchange(row, 0),
                                                bands[0].pattern->cols, std::exchange(entry, 0)));
    for (const Csr<T>& band : bands) {
        const PatternView from = band.pattern->view(), to = whole.pattern->view();
        for_each(device, from.rows + 1, CopyIndices{from.offsets, to.offsets, row, entry});
        for_each(device, band.values.size(), CopyIndices{from.columns, to.columns, entry, 0});
        copy_within(device, whole.values.data() + entry, band.values.data(), band.values.bytes());
        row += from.rows;
        entry += band.values.size();
    }
    return whole;
}

KRYLITH_INSTANTIATE_CLASS(Galerkin);
KRYLITH_INSTANTIATE_CLASS(GalerkinFactors);

}  // namespace krylith::detail
