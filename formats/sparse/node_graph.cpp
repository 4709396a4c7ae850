#include "formats/sparse/node_graph.hpp"

#include <krylith/kernels.hpp>

#include "formats/sparse/block_pattern.hpp"
#include "formats/sparse/row_teams.hpp"
#include "formats/sparse/spgemm.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct InvertRoot {
    Elements<const T> diagonal;
    double* scales;

    KRYLITH_FUNCTION void operator()(Index i) const {
        const double size = magnitude(diagonal(i));
        scales[i] = size > 0 ? 1 / std::sqrt(size) : 0;
    }
};

template <class T>
struct Weigh : RowTeams<T> {
    Elements<const T> diagonal;
    const double* scales;
    bool squared;
    const Number<T>* near_null;
    float* weights;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread);
        const Number<T> own = diagonal(i);
        const double scale = scales[i];
        this->visit_entries(thread, [&](Index k, Index j) {
            const Number<T> value = this->A.values[k];
            const bool repels = near_null != nullptr && j != i &&
                                real(inner(own, value) * inner(near_null[i], near_null[j])) > 0;
            const auto weight = static_cast<float>(magnitude(value) * scale * scales[j]);
            weights[k] = repels ? 0 : squared ? weight * weight : weight;
        });
    }
};

template <class T>
struct WeighBlocks : RowTeams<float> {
    BlockView blocks;
    const Number<T>* values;
    const double* scales;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index node = row(thread);
        const int size = blocks.width;
        visit_entries(thread, [&](Index k, Index other) {
            double sum = 0;
            for (int r = 0; r < size; ++r) {
                const Number<T>* entries = values + blocks.position(node, k, r);
                for (int c = 0; c < size; ++c)
                    sum += magnitude_squared(widen(entries[c]) * scales[node * size + r] *
                                             scales[other * size + c]);
            }
            A.values[k] = static_cast<float>(std::sqrt(sum));
        });
    }
};

/// Ones that sum the unknowns of each node: from the right, and from the left.
struct ListUnknowns {
    CsrView<float> right, left;
    int unknowns;

    KRYLITH_FUNCTION void operator()(Index i) const {
        right.offsets.set(i, i);
        if (i % unknowns == 0) left.offsets.set(i / unknowns, i);
        if (i == right.rows) return;
        right.columns.set(i, i / unknowns);
        left.columns.set(i, i);
        right.values[i] = left.values[i] = 1;
    }
};

struct TakeRoot {
    float* values;
    KRYLITH_FUNCTION void operator()(Index k) const { values[k] = std::sqrt(values[k]); }
};

}  // namespace

template <Scalar T>
Csr<float> NodeGraph<T>::of(const Csr<T>& A, const View<const T>& diagonal, int unknowns,
                            const Number<T>* near_null) {
    const Device& device = A.pattern->device();
    const Index rows = A.pattern->rows, nodes = rows / unknowns;
    const Array<double> scales(device, rows);
    for_each(device, rows, InvertRoot<T>{diagonal, scales.data()});
    if (const auto full = unknowns > 1 ? BlockPattern::of(A.pattern, unknowns) : std::nullopt) {
        Csr<float> graph{full->blocks, Values<float>(device, full->blocks->entries())};
        const auto teams = RowTeams<float>::of(graph, RowWork::writing);
        for_each(device, teams.threads(),
                 WeighBlocks<T>{teams, BlockView(*full), A.values.data(), scales.data()});
        return graph;
    }
    Csr<float> graph{A.pattern, Values<float>(device, A.values.size())};
    const auto teams = RowTeams<T>::of(A, RowWork::writing);
    for_each(
        device, teams.threads(),
        Weigh<T>{teams, diagonal, scales.data(), unknowns > 1, near_null, graph.values.data()});
    if (unknowns == 1) return graph;
    const auto right = Csr<float>::on(Pattern::allocate(device, rows, nodes, rows));
    const auto left = Csr<float>::on(Pattern::allocate(device, nodes, rows, rows));
    for_each(device, rows + 1, ListUnknowns{CsrView<float>(right), CsrView<float>(left), unknowns});
    graph = Spgemm<float>::multiply(left, Spgemm<float>::multiply(graph, right));
    for_each(device, graph.values.size(), TakeRoot{graph.values.data()});
    return graph;
}

KRYLITH_INSTANTIATE_CLASS(NodeGraph);

}  // namespace krylith::detail
