#include "solvers/multigrid/galerkin.hpp"

#include <algorithm>

#include "device/total.hpp"
#include "formats/sparse/host_spgemm.hpp"

namespace krylith::detail {
namespace {

/// With few rows or heavy ones, a warp for each would leave most of a GPU idle.
bool suits_one_pass(const Pattern& R, const Pattern& A) {
    const auto mean_length = [](const Pattern& own) {
        return static_cast<double>(own.entries()) / static_cast<double>(own.rows);
    };
    return R.rows >= 4096 && mean_length(R) * mean_length(A) <= 2500;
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
    // A large A P does no harm where the result is small even when it is full.
    const Index coarse = P.known_columns.space().global_rows();
    if (limit.product < INT64_MAX &&
        coarse <= std::min(limit.result, A.shape().global_entries()) / coarse)
        limit.product = INT64_MAX;
    return {std::move(Q), std::move(of_a), std::move(of_p), std::move(nodes), limit};
}

template <Scalar T>
std::optional<Csr<T>> Galerkin<T>::multiply(const GalerkinFactors<T>& factors, const Csr<T>& R) {
    Index middle = 0;
    std::optional<Csr<T>> own =
        factors.nodes ? by_blocks(factors, R, middle) : by_entries(factors, R, middle);
    const Space& ranks = factors.A.range();
    if (!pattern_ &&
        (holds_anywhere(ranks, !own) || sum_over(ranks, middle) > factors.limit.product ||
         sum_over(ranks, own.value().values.size()) > factors.limit.result))
        return std::nullopt;
    if (!pattern_) pattern_ = own.value().pattern;
    own.value().pattern = pattern_;
    return own;
}

template <Scalar T>
std::optional<Csr<T>> Galerkin<T>::by_blocks(const GalerkinFactors<T>& factors, const Csr<T>& R,
                                             Index& middle) {
    const auto& nodes = factors.nodes.value();
    if (!blocks_) {
        BlockPattern product = nodes.A * nodes.P;
        if ((middle = product.entries()) > factors.limit.product) return std::nullopt;
        BlockPattern restriction = nodes.Q.transposed(), result = restriction * product;
        if (result.entries() > factors.limit.result) return std::nullopt;
        blocks_ = Blocks{std::move(restriction), std::move(product), std::move(result)};
    }
    const Values<T> AP =
        BlockSpgemm<T>::values(factors.A, nodes.A, factors.P.values, nodes.P, blocks_->AP);
    return Csr<T>{pattern_ ? pattern_ : std::make_shared<const Pattern>(blocks_->result.expanded()),
                  BlockSpgemm<T>::values(R, blocks_->R, AP, blocks_->AP, blocks_->result)};
}

template <Scalar T>
std::optional<Csr<T>> Galerkin<T>::by_entries(const GalerkinFactors<T>& factors, const Csr<T>& R,
                                              Index& middle) {
    const Csr<T>&A = factors.A, &P = factors.P;
    const FillLimit& limit = factors.limit;
    if (const Device& device = A.pattern->device(); !device.is_cuda()) {
        if (!pattern_) return HostSpgemm<T>::triple(R, A, P, limit.product, limit.result, middle);
        Csr<T> C{pattern_, Values<T>(device, pattern_->entries())};
        HostSpgemm<T>::fill_triple(CsrView<T>(R), CsrView<T>(A), CsrView<T>(P), CsrView<T>(C));
        return C;
    }
    if (!pattern_ && suits_one_pass(*R.pattern, *A.pattern))
        at_once_ = TripleProduct<T>::plan(R, A, P);
    if (at_once_) {
        if (auto product = at_once_->multiply(R, A, P, limit.result)) return product;
        at_once_.reset();
    }
    if (!ap_lengths_) {
        ap_lengths_ = Spgemm<T>::measure(LeftFactor<T>::of(A), P);
        if (limit.product < INT64_MAX && (middle = total_of<Index>(*ap_lengths_)) > limit.product)
            return std::nullopt;
    }
    const Csr<T> AP = Spgemm<T>::multiply(LeftFactor<T>::of(A), P, ap_lengths_);
    return Spgemm<T>::multiply(LeftFactor<T>::of(R), AP, lengths_);
}

template <Scalar T>
std::size_t Galerkin<T>::bytes() const {
    // The next level's matrix mostly holds the pattern too, and counts it.
    const bool holds_pattern = pattern_.use_count() == (at_once_ ? 2 : 1);
    return (holds_pattern ? pattern_->bytes() : 0) + (ap_lengths_ ? ap_lengths_->bytes() : 0) +
           (lengths_ ? lengths_->bytes() : 0) +
           (blocks_ ? blocks_->R.blocks->bytes() + blocks_->AP.blocks->bytes() +
                          blocks_->result.blocks->bytes()
                    : 0);
}

KRYLITH_INSTANTIATE_CLASS(Galerkin);
KRYLITH_INSTANTIATE_CLASS(GalerkinFactors);

}  // namespace krylith::detail
