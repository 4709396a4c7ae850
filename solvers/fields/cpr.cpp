// The constrained pressure residual (Wallis, "Incomplete Gaussian elimination as a preconditioning
// for generalized conjugate gradient acceleration", 1983). Each node's equations are combined so
// that its own block leaves only the pressure. Where fluxes are conserved, that block is taken
// without them, as its column's sum (Scheichl, Masson and Wendebourg, "Decoupling and block
// preconditioning for sedimentary basin simulations", 2003).

#include "solvers/fields/cpr.hpp"

#include <limits>

#include "formats/analysis/nodes.hpp"
#include "formats/sparse/derived.hpp"
#include "formats/sparse/small_block.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/config/building.hpp"
#include "solvers/fields/builders.hpp"
#include "solvers/fields/corrections.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// The pressure's row of the inverse of each node's block, with a 1-norm of 1.
template <class T>
struct DecoupleNode {
    /// The adjoint of A.
    CsrView<T> columns;
    Numbering rows;
    CsrView<T> weights;
    int size, field;
    double noise;

    /// Fills in a column of the node's own block, or of the sum of all its blocks, and returns its
    /// 1-norm.
    KRYLITH_FUNCTION double read(Index node, int c, bool sums, SmallBlock<T>& block) const {
        const Index column = node * size + c;
        for (int r = 0; r < size; ++r) block.at[r][c] = 0;
        for (Index k = columns.offsets[column]; k < columns.offsets[column + 1]; ++k) {
            const Index row = rows.global(columns.columns[k]);
            if (sums || (row - rows.first + size) / size - 1 == node)
                block.at[row % size][c] += conj(widen(columns.values[k]));
        }
        double norm = 0;
        for (int r = 0; r < size; ++r) norm += magnitude(block.at[r][c]);
        return norm;
    }
    KRYLITH_FUNCTION void operator()(Index node) const {
        weights.offsets.set(node, node * size);
        if (node == weights.rows) return;
        SmallBlock<T> block;
        block.size = size;
        bool conserves = true;
        for (int c = 0; c < size; ++c) {
            const double first = read(node, c, c == field, block),
                         second = read(node, c, c != field, block);
            // The pressure's fluxes cancel, and each other field has something left.
            conserves = conserves &&
                        (c == field ? first < 0.1 * second : second > std::sqrt(noise) * first);
        }
        if (!conserves || block.invert(noise) > 0) {
            for (int c = 0; c < size; ++c) read(node, c, false, block);
            block.invert(noise);
        }
        const Wide<T>* row = block.at[field];
        double norm = 0;
        for (int c = 0; c < size; ++c) norm += magnitude(row[c]);
        for (int c = 0; c < size; ++c) {
            weights.columns.set(node * size + c, node * size + c);
            weights.values[node * size + c] = Number<T>(row[c] / norm);
        }
    }
};

template <class T>
struct PickField {
    CsrView<T> picks;
    int size, field;

    KRYLITH_FUNCTION void operator()(Index row) const {
        picks.offsets.set(row, (row + size - 1 - field) / size);
        if (row == picks.rows || row % size != field) return;
        picks.columns.set(row / size, row / size);
        picks.values[row / size] = 1;
    }
};

template <Scalar T>
Operator<T> cpr_on_whole_nodes(const SystemMatrix<T>& A, int size, int field,
                               const CprStages<T>& stages) {
    const Device& device = A.device();
    const Index count = A.rows() / size;
    const Overlap rows(A.range()), nodes(space_beside(A.range(), count));
    const auto decouple = [=](bool /*plans*/) {
        const DistributedCsr<T> columns = A.csr().adjoint();
        Csr<T> weights = Csr<T>::on(Pattern::allocate(A.device(), count, A.rows(), A.rows()));
        for_each(A.device(), count + 1,
                 DecoupleNode<T>{CsrView<T>(columns), columns.known_columns.numbering(),
                                 CsrView<T>(weights), size, field,
                                 64 * std::numeric_limits<Real<T>>::epsilon()});
        return DistributedCsr<T>{std::move(weights), nodes, rows};
    };
    Csr<T> picks = Csr<T>::on(Pattern::allocate(device, A.rows(), count, count));
    for_each(device, A.rows() + 1, PickField<T>{CsrView<T>(picks), size, field});
    const SystemMatrix<T> W = SystemMatrix<T>::derive({A}, decouple),
                          E = SystemMatrix<T>::make({std::move(picks), rows, nodes});
    const SystemMatrix<T> pressure = SystemMatrix<T>::derive({W, A}, [=](bool /*plans*/) {
        return DistributedCsr<T>::product(W.csr(), DistributedCsr<T>::product(A.csr(), E.csr()));
    });
    return Operator<T>(std::make_shared<Corrections<T>>(
        text("cpr\nfor field ", field, " of ", size), A,
        typename Corrections<T>::Named{{"pressure", E * stages.pressure(pressure) * W},
                                       {"smoother", stages.smoother(A)}},
        false));
}

}  // namespace

template <Scalar T>
Operator<T> make_cpr(const SystemMatrix<T>& A, int size, int field, const CprStages<T>& stages) {
    return with_whole_nodes<T>(A, size, {},
                               [&](const SystemMatrix<T>& whole, const Inputs& /*inputs*/) {
                                   return cpr_on_whole_nodes(whole, size, field, stages);
                               });
}

template <Scalar T>
Operator<T> build_cpr(const BuildContext<T>& at) {
    const auto options = at.template options<CprOptions>();
    const SystemMatrix<T> A = rows_of(at);
    const int size = consecutive_node_size("cpr", A, options.unknowns_per_node);
    const int field =
        options.field ? *options.field : NodeFinder<T>::of_size(A, size).first_elliptic();
    if (field >= size)
        refuse("cpr: field is ", field, "; expected less than the ", size, " unknowns of a node");
    // Vectors have the rows of the caller's matrix, but an operator may be meant for either child.
    Inputs operators;
    for (const auto& named : at.inputs().all()) {
        if (const auto* any = std::get_if<AnyOperator>(&named.second))
            std::visit([&](const auto& op) { operators.set(named.first, op); }, *any);
    }
    const auto stage = [&](const Config& child) {
        return [&, child](const SystemMatrix<T>& own) {
            return build_operator<T>(own, child, operators);
        };
    };
    return make_cpr<T>(A, size, field,
                       {stage(at.config().child("pressure")),
                        stage(with_key_throughout(at.config().child("smoother"), "block_size",
                                                  Index{size}, false))});
}

Effort effort_of_cpr(const Sizes& A, const Config& config) {
    Sizes pressure = A;
    pressure.rows /= A.node_size;
    pressure.entries /= A.node_size * A.node_size;
    pressure.node_size = pressure.near_null_vectors = 1;
    const Effort first = effort_of_amg(pressure, config), second = effort_of_block_ilu(A, config);
    return {.set_up = first.set_up + second.set_up * 2,
            .step = first.step + second.step + A.product(),
            .refresh = first.refresh + second.set_up * 2};
}

#define KRYLITH_INSTANTIATE(T)                                                            \
    template Operator<T> make_cpr(const SystemMatrix<T>&, int, int, const CprStages<T>&); \
    template Operator<T> build_cpr(const BuildContext<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
