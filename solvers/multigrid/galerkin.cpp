#include "solvers/multigrid/galerkin.hpp"

#include <algorithm>

#include <krylith/kernels/sums.hpp>

#include "device/atomic.hpp"
#include "device/build.hpp"
#include "device/total.hpp"
#include "device/warp.hpp"
#include "formats/row_teams.hpp"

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

/// The last column of some rows, and the first as counted from the end.
struct Reach {
    Largest<double> last, first_from_end;

    KRYLITH_FUNCTION void operator+=(const Reach& other) {
        last += other.last;
        first_from_end += other.first_from_end;
    }
};

struct ReachOfRow {
    PatternView R;
    Index first;

    KRYLITH_FUNCTION Reach operator()(Index k) const {
        const Index begin = R.offsets[first + k], end = R.offsets[first + k + 1];
        if (begin == end) return {};
        return {{static_cast<double>(R.columns[end - 1])},
                {static_cast<double>(R.cols - R.columns[begin])}};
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

template <class T>
struct LookUpAdjoint : RowTeams<T> {
    CsrView<T> P;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread);
        this->visit_entries(thread,
                            [&](Index k, Index j) { this->A.values[k] = conj(P.at(j, i)); });
    }
};

struct Append {
    IndexPointer from, to;
    Index first, addend;
    KRYLITH_FUNCTION void operator()(Index k) const { to.set(first + k, from[k] + addend); }
};

}  // namespace

template <Scalar T>
GalerkinFactors<T> GalerkinFactors<T>::of(const SpreadCsr<T>& A, const CsrTransfer<T>& transfer) {
    const SpreadCsr<T>& P = transfer.P;
    SpreadCsr<T> Q = (transfer.Q ? *transfer.Q : P).borrowed().own_columns();
    SpreadCsr<T> of_a = A.borrowed().over(Q.known_rows);
    SpreadCsr<T> of_p = P.borrowed().over(of_a.known_columns);
    const auto like = [](const BlockPattern& blocks, const SpreadCsr<T>& source,
                         const SpreadCsr<T>& result) {
        const SpreadPattern nodes{blocks.blocks, source.known_rows.of_nodes(),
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
    if (A.known_rows.is_spread() && limit.product < INT64_MAX) {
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
    const SpreadCsr<T>& A = factors.A;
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
    const Index entries = total(device, lengths.size(), Length{lengths.data()});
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
        const Band rows = Band::of(coarse, b, count);
        const auto band = LeftFactor<T>::of(R).band(rows.first, rows.count);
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
void Galerkin<T>::plan_bands(const Pattern& A, const Pattern& R) {
    if (blocks_ || R.rows < Band::per_matrix) return;
    std::vector<Band> reaches;
    for (Index b = 0; b < Band::per_matrix; ++b) {
        const Band rows = Band::of(R.rows, b);
        const Reach reach = total(R.device(), rows.count, ReachOfRow{R.view(), rows.first});
        const Index first = R.cols - static_cast<Index>(reach.first_from_end.value);
        const Index count = static_cast<Index>(reach.last.value) + 1 - first;
        if (count <= 0 || count > 3 * A.rows / Band::per_matrix) return;
        reaches.push_back({first, count});
    }
    reaches_ = std::move(reaches);
    longest_of_a_ = A.longest_row();
    longest_of_r_ = R.longest_row();
    band_lengths_ = std::vector<RowLengths>(Band::per_matrix);
}

template <Scalar T>
void Galerkin<T>::look_up_adjoint(const Csr<T>& P, const Csr<T>& R) {
    const LookUpAdjoint<T> pass{RowTeams<T>::of(R, RowWork::writing), CsrView<T>(P)};
    for_each(R.pattern->device(), pass.threads(), pass);
}

template <Scalar T>
Values<T> Galerkin<T>::multiply_stored(const Matrix<T>& R, const Matrix<T>& A, const Csr<T>& P,
                                       Index entries) {
    const Device& device = A.device();
    Values<T> values(device, entries);
    BandCollector<T> collector(values);
    for (Index b = 0; b < Band::per_matrix; ++b) {
        const Band rows = Band::of(R.rows(), b), reach = reaches_[b];
        const Csr<T> of_r = storage_of(R).band(rows.first, rows.count);
        // From here on its columns count from the first row that it reaches.
        const CsrView<T> left(of_r);
        for_each(device, of_r.values.size(), Append{left.columns, left.columns, 0, -reach.first});
        const Csr<T> AP = [&] {
            RowLengths needed =
                needed_by(device, left, ap_lengths_->data() + reach.first, reach.count);
            const Csr<T> of_a = storage_of(A).band(reach.first, reach.count);
            return Spgemm<T>::multiply({CsrView<T>(of_a), longest_of_a_}, P, needed);
        }();
        collector.add(Spgemm<T>::multiply({left, longest_of_r_}, AP, band_lengths_[b]));
    }
    return values;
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
        for_each(device, from.rows + 1, Append{from.offsets, to.offsets, row, entry});
        for_each(device, band.values.size(), Append{from.columns, to.columns, entry, 0});
        copy_within(device, whole.values.data() + entry, band.values.data(), band.values.bytes());
        row += from.rows;
        entry += band.values.size();
    }
    return whole;
}

KRYLITH_INSTANTIATE_CLASS(Galerkin);
template struct GalerkinFactors<float>;
template struct GalerkinFactors<double>;
template struct GalerkinFactors<std::complex<float>>;
template struct GalerkinFactors<std::complex<double>>;

}  // namespace krylith::detail
